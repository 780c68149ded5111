"""Fits the temperature that makes the model's confidence mean what it says."""

from collections.abc import Sequence

import torch

from .examples import Example, Question
from .student import Student

Scored = list[tuple[Question, torch.Tensor]]


def score_all(student: Student, examples: Sequence[Example]) -> Scored:
    scored: Scored = []
    with torch.no_grad():
        for start in range(0, len(examples), 8):
            batch = examples[start : start + 8]
            questions = [question for example in batch for question in example.questions]
            scored += zip(questions, student.score(batch), strict=True)
    return scored


def fit_temperature(scored: Scored) -> float:
    def loss(temperature: float) -> float:
        return -sum(float((s / temperature).log_softmax(0)[q.answer]) for q, s in scored)

    return min((step / 20 for step in range(10, 61)), key=loss)


def accuracy(scored: Scored) -> float:
    return sum(int(logits.argmax()) == q.answer for q, logits in scored) / len(scored)
