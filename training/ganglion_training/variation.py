"""Rewrites a note as another operator might have typed it, keeping its meaning."""

import random
import re
from dataclasses import replace

from .notes import Note
from .subjects import OTHER_SERVICES, TRAINED_SERVICES

# In these incidents the machine that a note describes is often the sender.
_SENDER_TOPICS = frozenset({"scan", "login", "tunnel", "dhcp", "arp"})
_HOST_FORMS = (
    "{host} and {other}",
    "{other}, {host}",
    "host {host}",
    "the {host} subnet",
    "server {host}",
    "node7 ({host})",
    "{host} (prod)",
)
_DESCRIPTION = re.compile(r"\{host\} (is (our|the|a)|hosts|runs|serves|provides) [\w -]{3,40}\.?")
_INSTRUCTIVE = re.compile(r"\b(not?|longer|again|now|production|normal|ordinary|regular|real)\b")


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


def retyped(text: str, rng: random.Random) -> str:
    """Now and then with typos, in lower case, or with its full stop changed."""
    for _ in range(rng.choices((0, 1, 3), (85, 11, 4))[0]):
        text = _with_typo(text, rng)
    if rng.random() < 0.15:
        text = text.lower()
    if rng.random() < 0.3:
        text = text.rstrip(".") if text.endswith(".") else f"{text}."
    return text


def _with_time(text: str, rng: random.Random) -> str:
    """Code decides whether the time fits, so the model must learn to read past it."""
    first, last = sorted(rng.sample(range(24), 2))
    date = f"{rng.randrange(2026, 2031)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
    time = rng.choice(
        (
            f"between {first:02}:00 and {last:02}:30",
            f"{first:02}:00-{last:02}:00 UTC",
            f"from {first % 12 + 1}am to {last % 12 + 1}pm",
            f"until {date}",
            f"on {date}",
            rng.choice(("on weekdays", "at night", "today", "this week", "on Sundays", "Mon-Fri")),
        )
    )
    bare = text.rstrip(".")
    return rng.choice((f"{bare} {time}", f"{bare} ({time})", f"{time.capitalize()}: {text}"))


def _joined(first: str, second: str, rng: random.Random) -> str:
    return first.rstrip(".") + rng.choice((". ", "; ", ". ", " - ")) + second


class Variation:
    """Draws the extra sentences that it adds from `notes`."""

    def __init__(self, notes: list[Note]) -> None:
        self._descriptions = [
            note.text
            for note in notes
            if (note.meaning, note.topic, note.otherwise) == ("none", "any", "none")
            and _DESCRIPTION.fullmatch(note.text)
            and not _INSTRUCTIVE.search(note.text)
        ]
        self._about_others = [
            note.text.replace("{host}", "{other}")
            for note in notes
            if re.findall(r"\{\w+\}", note.text) == ["{host}"]
            and len(note.text) < 60
            and not re.search(r"[.;] ", note.text)
        ]

    def _with_company(self, text: str, rng: random.Random) -> str:
        draw = rng.random()
        if draw < 0.05 and self._descriptions:
            return _joined(rng.choice(self._descriptions), text, rng)
        if draw < 0.09 and self._about_others:
            first, second = rng.sample([text, rng.choice(self._about_others)], 2)
            return _joined(first, second, rng)
        if draw < 0.15:
            return text.replace("{host}", rng.choice(_HOST_FORMS), 1)
        return text

    def __call__(self, note: Note, rng: random.Random) -> Note:
        if rng.random() < 0.2:
            note = _with_other_service(note, rng)
        text = note.text
        if rng.random() < 0.1 and not re.search(r"\d", text):
            text = _with_time(text, rng)
        if "{host}" in text and "{other}" not in text:
            text = self._with_company(text, rng)
        if note.topic in _SENDER_TOPICS and "{source}" not in text and rng.random() < 0.25:
            text = text.replace("{host}", "{source}")
        return replace(note, text=retyped(text, rng))
