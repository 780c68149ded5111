"""The one shape that every training and evaluation example takes."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Question:
    """Text that follows an example's stem, and the option that should come next."""

    task: str
    text: str
    options: tuple[str, ...]
    answer: int
    teacher: tuple[float, ...] = ()  # A probability for each option, if a teacher was asked.


@dataclass(frozen=True)
class Example:
    """Questions that share a stem. Each sees the stem and none sees another."""

    stem: str
    questions: tuple[Question, ...]


Batch = list[Example]


def example_of(case: dict[str, Any]) -> Example:
    """From an object as `ganglion cases` writes it."""
    questions = tuple(
        Question(q["task"], q["text"], tuple(q["options"]), q["answer"]) for q in case["questions"]
    )
    if not questions or any(q.answer not in range(len(q.options)) for q in questions):
        raise ValueError("each question needs an answer that is the index of one of its options")
    return Example(case["stem"], questions)


def questions_of(examples: Batch) -> list[Question]:
    return [question for example in examples for question in example.questions]


def in_batches(examples: list[Example], size: int = 8) -> list[Batch]:
    return [examples[start : start + size] for start in range(0, len(examples), size)]
