"""Reads the generated incidents that `ganglion cases` writes."""

import json
from pathlib import Path

from .examples import Example, Question

FEWEST_OF_A_KIND = 30


def read_incidents(path: Path) -> list[Example]:
    """A kind that comes in few forms is repeated, so that it is not drowned out."""
    by_kind: dict[str, list[Example]] = {}
    for line in path.read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        questions = tuple(
            Question(q["task"], q["text"], tuple(q["options"]), q["answer"])
            for q in case["questions"]
        )
        by_kind.setdefault(case["kind"], []).append(Example(case["stem"], questions))
    if not by_kind:
        raise ValueError(f"{path} holds no incidents")
    return [e for kind in by_kind.values() for e in kind * -(-FEWEST_OF_A_KIND // len(kind))]
