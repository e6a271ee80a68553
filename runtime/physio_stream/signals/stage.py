"""What all streaming stages have in common.

A stage turns samples into rows of float64. It counts in samples and knows no clock:

- Column `AT` is where the row's event lies, in samples (fractions allowed) since the stage's first.
- Column `KNOWN` is the index of the sample that made the row final. Both columns never decrease.
- A sample that is not finite is a break of unknown length. It takes one index like any other; the
  stage gives out what it still can of the signal before it, and measures nothing across it. The
  samples between two breaks are a run.
- Any chunking of the same samples gives the same rows, bit for bit. Work per sample is bounded.

The engine converts `AT` and `KNOWN` to seconds before features are computed from the rows.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from physio_stream.signals.kernel_cache import Kernel

Samples: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.float64]
# A record array of length one: a kernel reads `state = states[0]` and then named fields.
State: TypeAlias = Any
# From a stage's count to time: a count, its time, the seconds per count from there on, and the
# seconds per count to measure intervals with (free of the steering that follows the time stamps).
TickMap: TypeAlias = tuple[float, float, float, float]

AT = 0
KNOWN = 1

# Further columns of the rows that the beat and breath detectors give.
SQI = 2  # signal quality index, 0 to 1: how surely this is a real beat, and well timed
AFTER_BREAK = 3  # 1 when a break lies between this beat and the one before
DETECTION_COLUMNS = 4
# Only an ECG's rows have this one: 0 for the commonest shape and size of beat, about 1 for another.
ODD_SHAPE = 4
CLEAR_BEAT = 0.5  # a beat with at least this SQI is clear; only clear beats give intervals

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with numba on first use, and keep the result on disk.

    From other files, a kernel may use only the kernels and constants of signals/ and features/.
    """
    return cast(_Function, Kernel(function))


@kernel
def write_detection(
    rows: Rows, row: int, at: float, known: float, sqi: float, after_break: bool
) -> None:
    """Write one beat or breath into a `row` of `rows`, which has `DETECTION_COLUMNS`."""
    rows[row, AT], rows[row, KNOWN] = at, known
    rows[row, SQI], rows[row, AFTER_BREAK] = sqi, after_break


@kernel
def time_at(ticks: TickMap, tick: float) -> float:
    """Convert `tick`, a position in a stage's own count, to seconds by the map `ticks`."""
    return ticks[1] + (tick - ticks[0]) * ticks[2]


@kernel
def window_of(rows: Rows, start_s: float, end_s: float, known_s: float) -> Rows:
    """Return the `rows` that lie in (`start_s`, `end_s`] and were final by `known_s`.

    Their `AT` and `KNOWN` must be in seconds. Features take these three times in the same sense, so
    that they never use a row that a live stream would not have had yet.
    """
    stop = min(_count_up_to(rows, AT, end_s), _count_up_to(rows, KNOWN, known_s))
    return rows[min(_count_up_to(rows, AT, start_s), stop) : stop]


@kernel
def _count_up_to(rows: Rows, column: int, most: float) -> int:
    low, high = 0, len(rows)
    while low < high:
        middle = (low + high) >> 1
        if rows[middle, column] > most:
            high = middle
        else:
            low = middle + 1
    return low


class Stage(Protocol):
    """A signal stage, which is built with the sampling rate in Hz and fed samples in order."""

    def process(self, samples: Samples) -> Rows:
        """Take the next samples (contiguous, read-only, perhaps none); return the new rows."""
