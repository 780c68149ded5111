"""Reads labelled incidents, as `ganglion cases` writes them."""

import json
from pathlib import Path

from .examples import Example, Question


def _parse(line: str) -> tuple[str, Example]:
    case = json.loads(line)
    questions = tuple(
        Question(q["task"], q["text"], tuple(q["options"]), q["answer"]) for q in case["questions"]
    )
    if not questions or any(q.answer not in range(len(q.options)) for q in questions):
        raise ValueError("each question needs an answer that is the index of one of its options")
    return case["kind"], Example(case["stem"], questions)


def read_incidents(path: Path, fewest_of_a_kind: int = 30) -> list[Example]:
    """A kind that comes in few forms is repeated, so that it is not drowned out."""
    by_kind: dict[str, list[Example]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, example = _parse(line)
        except (ValueError, LookupError, TypeError) as error:
            raise ValueError(f"{path}:{number}: not a labelled incident: {error}") from error
        by_kind.setdefault(kind, []).append(example)
    if not by_kind:
        raise ValueError(f"{path} holds no incidents")
    return [e for kind in by_kind.values() for e in kind * -(-fewest_of_a_kind // len(kind))]
