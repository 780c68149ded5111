"""Turns the model-labelled site notes into examples."""

import random
from dataclasses import dataclass
from pathlib import Path

from .examples import Example, Question
from .subjects import SUBJECTS, Subject

MEANINGS = ("none", "allow", "ask", "limit", "drop")
OPTIONS = (" nothing", " allow", " ask", " limit", " drop")
TOPICS = frozenset().union(*(subject.topics for subject in SUBJECTS))
# The agent's words for the addresses in a note.
_PLACEHOLDERS = {"{host}": "this host", "{source}": "this sender", "{other}": "another host"}


@dataclass(frozen=True)
class Note:
    meaning: str
    topic: str
    otherwise: str
    text: str


def read_notes(source: Path) -> list[Note]:
    """Reads one file, or every .tsv file of a folder."""
    notes = []
    for path in sorted(source.glob("*.tsv")) if source.is_dir() else [source]:
        for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
            if not line.strip() or line.startswith("#"):
                continue
            fields = line.split("\t")
            if len(fields) != 4:
                raise ValueError(f"{path}:{number}: expected 4 tab-separated fields")
            meaning, topic, otherwise = (field.strip().lower() for field in fields[:3])
            note = Note(meaning, topic, otherwise, fields[3])
            if not {note.meaning, note.otherwise} <= set(MEANINGS) or note.topic not in TOPICS:
                raise ValueError(f"{path}:{number}: unknown meaning or topic")
            notes.append(note)
    if not notes:
        raise ValueError(f"{source} holds no notes")
    return notes


def _draw(subjects: list[Subject], count: int, rng: random.Random) -> list[Subject]:
    order = sorted(subjects, key=lambda subject: rng.expovariate(subject.weight))
    return order[:count]


def note_example(note: Note, rng: random.Random) -> Example:
    """Asks about traffic inside and outside the note's topic, so the two stand side by side."""
    inside = [s for s in SUBJECTS if note.topic in s.topics]
    outside = [s for s in SUBJECTS if note.topic not in s.topics | s.unclear]
    topic_matters = note.meaning != note.otherwise and bool(outside)
    asked = [(s, note.meaning) for s in _draw(inside, 2 if topic_matters else 1, rng)]
    if topic_matters:
        asked += [(s, note.otherwise) for s in _draw(outside, 1, rng)]
    text = note.text
    for placeholder, words in _PLACEHOLDERS.items():
        text = text.replace(placeholder, words)
    return Example(
        f"Note: {text}",
        tuple(Question("note", f"\nOn {s.name}:", OPTIONS, MEANINGS.index(m)) for s, m in asked),
    )
