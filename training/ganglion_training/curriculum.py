"""Which examples each stage of training sees, and in what order."""

import random
from collections.abc import Iterator
from itertools import count, islice
from typing import TypeVar

from .examples import Batch, Example
from .notes import Note, note_example
from .variation import Variation

NOTES_PER_STEP = 8
_Item = TypeVar("_Item")


def shuffled_rounds(items: list[_Item], seed: str) -> Iterator[_Item]:
    for number in count():
        yield from random.Random(f"{seed} {number}").sample(items, len(items))


class Curriculum:
    """Deals notes and incidents in shuffled rounds, so that none is seen twice before the rest."""

    def __init__(self, notes: list[Note], incidents: list[Example], seed: int) -> None:
        self._rng = random.Random(seed)
        self._vary = Variation(notes)
        self._notes = shuffled_rounds(notes, f"notes {seed}")
        self._incidents = shuffled_rounds(incidents, f"cases {seed}")
        self._steps_per_round = len(notes) / NOTES_PER_STEP

    def deal(self, rounds: float, incidents_per_step: int) -> list[Batch]:
        return [
            [
                *(
                    note_example(self._vary(note, self._rng), self._rng)
                    for note in islice(self._notes, NOTES_PER_STEP)
                ),
                *islice(self._incidents, incidents_per_step),
            ]
            for _ in range(max(1, round(rounds * self._steps_per_round)))
        ]
