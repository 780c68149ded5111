"""Turns the model-labelled site notes into examples."""

import random
from dataclasses import dataclass
from pathlib import Path

from .examples import Example, Question
from .subjects import SUBJECTS, Subject

MEANINGS = ("none", "allow", "ask", "limit", "drop")
OPTIONS = (" nothing", " allow", " ask", " limit", " drop")
TOPICS = frozenset().union(*(subject.topics for subject in SUBJECTS))
# Questions of the other jobs, in the words of src/agent/reason/prompt.cpp.
MOVES = ("prioritize this host", "slow this host", "move this host onto this link")
MOVE_OPTIONS = (" yes", " nothing", " ask", " never")
FAULTS = ("packet loss", "MTU black hole", "dead service", "link flapping", "stalled receiver")
FAULT_OPTIONS = (" nothing", " fix", " ask", " tell", " allow")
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


def with_other_jobs(example: Example, note: Note, rng: random.Random) -> Example:
    """A note on one kind of attack asks nothing about congestion or a fault."""
    speaks_of_all = note.otherwise != "none" or (note.topic == "any" and note.meaning != "none")
    if speaks_of_all or rng.random() < 0.5:
        return example
    task, text, options = rng.choice(
        (
            ("move", f"\nMay we {rng.choice(MOVES)}?", MOVE_OPTIONS),
            ("fault", f"\nFault, {rng.choice(FAULTS)}:", FAULT_OPTIONS),
        )
    )
    question = Question(task, text, options, options.index(" nothing"))
    return Example(example.stem, (*example.questions, question))
