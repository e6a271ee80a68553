"""Scoring detected beats against reference beats."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Matches(NamedTuple):
    hits: int
    missed: int
    extra: int

    @property
    def errors(self) -> int:
        return self.missed + self.extra

    @property
    def f1(self) -> float:
        """1 when there was nothing to find and nothing was found."""
        return 2 * self.hits / (2 * self.hits + self.errors) if any(self) else 1.0


def count_matches(
    reference_s: ArrayLike, detected_s: ArrayLike, tolerance_s: float = 0.15
) -> Matches:
    """Pair beats one to one, in time order, which gives the most pairs possible."""
    reference = np.sort(np.asarray(reference_s, dtype=float)).tolist()
    detected = np.sort(np.asarray(detected_s, dtype=float)).tolist()
    hits = next_reference = next_detected = 0
    while next_reference < len(reference) and next_detected < len(detected):
        lag_s = detected[next_detected] - reference[next_reference]
        hits += abs(lag_s) <= tolerance_s
        next_reference += lag_s >= -tolerance_s
        next_detected += lag_s <= tolerance_s
    return Matches(hits, len(reference) - hits, len(detected) - hits)


def total(matches: Iterable[Matches]) -> Matches:
    return Matches(*(sum(column) for column in zip(Matches(0, 0, 0), *matches, strict=True)))
