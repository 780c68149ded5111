"""Adds a teacher's calibrated probabilities to the questions about notes."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

from .calibrate import Logits, Score, calibrate, probabilities
from .examples import Batch, Example
from .files import replacing


class RememberedTeacher:
    """Keeps every answer in a file, and wakes the teacher only for a question not yet in it."""

    def __init__(self, wake: Callable[[], Score], path: Path) -> None:
        self._teacher = cache(wake)
        self._path = path
        self._answers: dict[str, Logits] = json.loads(path.read_text()) if path.exists() else {}

    def __call__(self, examples: Batch) -> list[Logits]:
        prompts = [e.stem + question.text for e in examples for question in e.questions]
        if any(prompt not in self._answers for prompt in prompts):
            self._answers.update(zip(prompts, self._teacher()(examples), strict=True))
            with replacing(self._path) as draft:
                draft.write_text(json.dumps(self._answers))
        return [self._answers[prompt] for prompt in prompts]


def with_teacher(batches: list[Batch], teacher: Score, validation: list[Example]) -> list[Batch]:
    temperature = calibrate("teacher", teacher, validation)

    def taught(batch: Batch) -> Batch:
        notes = [example for example in batch if example.questions[0].task == "note"]
        answers = (probabilities(logits, temperature) for logits in teacher(notes))
        return [
            replace(e, questions=tuple(replace(q, teacher=next(answers)) for q in e.questions))
            if e in notes
            else e
            for e in batch
        ]

    return [taught(batch) for batch in batches]
