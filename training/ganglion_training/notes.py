"""Turns the model-labelled site notes into examples."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from .examples import Example, Question
from .subjects import OTHER_SERVICES, SUBJECTS, TRAINED_SERVICES, Subject

MEANINGS = ("none", "allow", "ask", "limit", "drop")
OPTIONS = (" nothing", " allow", " ask", " limit", " drop")
TOPICS = frozenset().union(*(subject.topics for subject in SUBJECTS))
# In these incidents the machine that a note describes is often the sender.
_SENDER_TOPICS = frozenset({"scan", "login", "tunnel", "dhcp", "arp"})


@dataclass(frozen=True)
class Note:
    meaning: str
    topic: str
    otherwise: str
    text: str


def read_notes(folder: Path) -> list[Note]:
    notes = []
    for path in sorted(folder.glob("*.tsv")):
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            fields = line.split("\t")
            if len(fields) != 4:
                raise ValueError(f"{path}:{number}: expected 4 tab-separated fields")
            note = Note(*fields)
            if not {note.meaning, note.otherwise} <= set(MEANINGS) or note.topic not in TOPICS:
                raise ValueError(f"{path}:{number}: unknown meaning or topic")
            notes.append(note)
    if not notes:
        raise ValueError(f"{folder} holds no notes")
    return notes


def _with_other_service(note: Note, rng: random.Random) -> Note:
    """Renaming the service teaches the model to compare names, not to memorise six of them."""
    name = TRAINED_SERVICES.get(note.topic)
    if name is None or not re.search(rf"\b{name}\b", note.text, re.IGNORECASE):
        return note
    topic, other = rng.choice([*TRAINED_SERVICES.items(), *((s, s) for s in OTHER_SERVICES)])
    if re.search(rf"\b{other}\b", note.text, re.IGNORECASE):
        return note
    return replace(note, topic=topic, text=re.sub(rf"(?i)\b{name}\b", other, note.text))


def _with_typo(text: str, rng: random.Random) -> str:
    """Drops a letter or swaps two, inside a word long enough to stay readable."""
    places = [match.start() + 2 for match in re.finditer(r"(?<![{\w])[a-z]{6,}", text)]
    if not places:
        return text
    at = rng.choice(places) + rng.randrange(2)
    return text[:at] + text[at + 1] + rng.choice(("", text[at])) + text[at + 2 :]


def vary(note: Note, rng: random.Random) -> Note:
    """The same note as another operator might have typed it."""
    if rng.random() < 0.2:
        note = _with_other_service(note, rng)
    text = note.text
    if note.topic in _SENDER_TOPICS and "{source}" not in text and rng.random() < 0.25:
        text = text.replace("{host}", "{source}")
    if rng.random() < 0.08:
        text = _with_typo(text, rng)
    if rng.random() < 0.15:
        text = text.lower()
    if rng.random() < 0.3:
        text = text.rstrip(".") if text.endswith(".") else f"{text}."
    return replace(note, text=text)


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
    text = note.text.replace("{host}", "this host").replace("{source}", "this sender")
    return Example(
        f"Note: {text}",
        tuple(Question("note", f"\nOn {s.name}:", OPTIONS, MEANINGS.index(m)) for s, m in asked),
    )
