"""Long work as a generator of short steps, so that a hub can serve packets in between."""

from collections.abc import Generator
from typing import TypeAlias, TypeVar

_Result = TypeVar("_Result")
Steps: TypeAlias = Generator[None, None, _Result]


def finished(steps: Steps[_Result]) -> _Result:
    """Take all of `steps` now, and return their result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: _Result = end.value
            return result
