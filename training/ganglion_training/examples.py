"""The one shape that every training and evaluation example takes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """Text that follows an example's stem, and the option that should come next."""

    task: str
    text: str
    options: tuple[str, ...]
    answer: int


@dataclass(frozen=True)
class Example:
    """Questions that share a stem. Each sees the stem and none sees another."""

    stem: str
    questions: tuple[Question, ...]
