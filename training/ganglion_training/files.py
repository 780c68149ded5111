"""Writes files so that an interruption leaves the old one or the new, never a part."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` if nothing is raised."""
    draft = path.with_suffix(".partial")
    yield draft
    draft.replace(path)
