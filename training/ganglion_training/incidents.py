"""Reads labelled incidents, as `ganglion cases` and `ganglion episodes --export` write them."""

import json
from pathlib import Path

from .episodes import examples_of
from .examples import Example, example_of


def _parse(line: str) -> list[tuple[str, Example]]:
    case = json.loads(line)
    return examples_of(case) if "cases" in case else [(case["kind"], example_of(case))]


def read_incidents(path: Path, fewest_of_a_kind: int = 30) -> list[Example]:
    """A kind that comes in few forms is repeated, so that it is not drowned out."""
    by_kind: dict[str, list[Example]] = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        if not line.strip():
            continue
        try:
            for kind, example in _parse(line):
                by_kind.setdefault(kind, []).append(example)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{path}:{number}: not a labelled incident: {error}") from error
    if not by_kind:
        raise ValueError(f"{path} holds no incidents, nor episodes that helped or had feedback")
    return [e for kind in by_kind.values() for e in kind * -(-fewest_of_a_kind // len(kind))]
