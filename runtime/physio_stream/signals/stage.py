"""What all streaming stages have in common.

A stage turns samples into rows of float64. It counts in samples and knows no clock:

- Column `AT` is where the row's event lies, in samples (fractions allowed) since the stage's first.
- Column `KNOWN` is the index of the sample that made the row final. Both columns never decrease.
- A sample that is not finite is a break of unknown length. It takes one index like any other; the
  stage gives out what it still can of the signal before it, and measures nothing across it.
- Any chunking of the same samples gives the same rows, bit for bit. Work per sample is bounded.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Samples: TypeAlias = NDArray[np.float32]
Floats: TypeAlias = NDArray[np.float64]
Rows: TypeAlias = NDArray[np.float64]
# A record array of length one: a kernel reads `state = states[0]` and then named fields.
State: TypeAlias = Any

AT = 0
KNOWN = 1

# Further columns of the rows that beat detectors give.
CLARITY = 2  # 0 to 1: how surely this is a heartbeat, and well timed
AFTER_BREAK = 3  # 1 when a break lies between this beat and the one before
DETECTION_COLUMNS = 4
CLEAR_BEAT = 0.5  # intervals are measured only between beats of at least this clarity

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile with numba on first use, and keep the result on disk."""
    return cast(_Function, numba.njit(cache=True, error_model="numpy")(function))


class Stage(Protocol):
    """Built with the signal's rate in Hz, then fed its samples in order."""

    def process(self, samples: Samples) -> Rows:
        """Take the next samples (contiguous, read-only, perhaps none); return the new rows."""
        ...
