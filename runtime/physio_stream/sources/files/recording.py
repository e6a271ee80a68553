"""A recording as the file readers return it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Hints:
    """What the user says of a file: `--signal`, `--rate` and `--unit`."""

    signal: str | None = None
    rate_hz: float | None = None
    unit: str | None = None


@dataclass(frozen=True)
class Track:
    """An unbroken stretch of one signal, in its default unit; NaN is a missing sample.

    `values` has the shape (samples,), or (samples, 3) for `acc`. `offset_s` runs from the
    recording's start to the first sample; for `rr`, to the beat that *starts* the first interval.
    `origin` says, for a person, what in the file was taken as this signal.
    """

    signal: str
    values: NDArray[np.float32]
    rate_hz: float | None
    offset_s: float = 0.0
    origin: str = ""


@dataclass(frozen=True)
class Recording:
    """Tracks of one signal do not overlap. `start_s` is Unix time, or None if the file has none."""

    tracks: list[Track]
    start_s: float | None = None
