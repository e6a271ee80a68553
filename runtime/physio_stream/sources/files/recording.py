"""A recording as the file readers return it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
    `origin` says, for a person, what in the file was taken as this signal, and `unit` what it was
    in there, if the file or the user said.
    """

    signal: str
    values: NDArray[np.float32]
    rate_hz: float | None
    offset_s: float = 0.0
    origin: str = ""
    unit: str | None = None

    @property
    def duration_s(self) -> float:
        if self.signal == "rr":
            return float(np.nansum(self.values, dtype=float)) / 1e3
        return len(self.values) / self.rate_hz if self.rate_hz else 0.0


class Marker(NamedTuple):
    """A named moment. `offset_s` runs from the recording's start, and may lie outside it."""

    offset_s: float
    name: str


@dataclass(frozen=True)
class Recording:
    """Tracks of one signal do not overlap. `start_s` is Unix time, or None if the file has none.

    `start_is_naive` says that the file gave a clock time with no zone, which was taken as UTC.
    """

    tracks: list[Track]
    start_s: float | None = None
    markers: list[Marker] = field(default_factory=list)
    start_is_naive: bool = False

    @property
    def duration_s(self) -> float:
        return max((track.offset_s + track.duration_s for track in self.tracks), default=0.0)

    def counted_from(self, origin_s: float) -> "Recording":
        """The same recording, with its start `origin_s` later and all offsets that much less."""
        return replace(
            self,
            tracks=[replace(track, offset_s=track.offset_s - origin_s) for track in self.tracks],
            start_s=None if self.start_s is None else self.start_s + origin_s,
            markers=[Marker(offset_s - origin_s, name) for offset_s, name in self.markers],
        )
