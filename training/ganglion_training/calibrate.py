"""Fits the temperature that makes a model's confidence mean what it says."""

import math
from collections.abc import Callable, Sequence

from .examples import Batch, Example, Question, in_batches, questions_of

Logits = Sequence[float]
Score = Callable[[Batch], list[Logits]]
Scored = list[tuple[Question, Logits]]
# The agent's own weights name nearly every cause, and a model that does worse is not asked.
LEAST_ACCURACY = {"cause": 0.99}


def probabilities(logits: Logits, temperature: float) -> tuple[float, ...]:
    weights = [math.exp((logit - max(logits)) / temperature) for logit in logits]
    return tuple(weight / sum(weights) for weight in weights)


def score_all(score: Score, examples: list[Example]) -> Scored:
    return [
        pair
        for batch in in_batches(examples)
        for pair in zip(questions_of(batch), score(batch), strict=True)
    ]


def fit_temperature(scored: Scored) -> float:
    def loss(temperature: float) -> float:
        return -sum(math.log(probabilities(s, temperature)[q.answer] + 1e-12) for q, s in scored)

    return min((step / 20 for step in range(10, 201)), key=loss)


def accuracy(scored: Scored) -> float:
    return sum(logits[q.answer] == max(logits) for q, logits in scored) / len(scored)


def _fit_and_report(name: str, scored: Scored) -> float:
    temperature = fit_temperature(scored)
    print(
        f"{name}: {accuracy(scored):.1%} of {len(scored)} validation readings right;"
        f" temperature {temperature}",
        flush=True,
    )
    return temperature


def calibrate(name: str, score: Score, validation: list[Example]) -> float:
    return _fit_and_report(name, score_all(score, validation))


def calibrate_each(name: str, score: Score, validation: list[Example]) -> dict[str, float]:
    """A temperature for each task. The agent puts a recipe only the tasks that have one."""
    by_task: dict[str, Scored] = {}
    for question, logits in score_all(score, validation):
        by_task.setdefault(question.task, []).append((question, logits))
    fitted = {task: _fit_and_report(f"{name}, {task}", scored) for task, scored in by_task.items()}
    return {
        task: temperature
        for task, temperature in fitted.items()
        if accuracy(by_task[task]) >= LEAST_ACCURACY.get(task, 0)
    }
