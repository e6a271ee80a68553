"""Turn the detector's probabilities into evidence for the night, and that into its bounds."""

import numpy as np
from numpy.typing import NDArray

from physio_stream.engine.sleep.reader import Reader
from physio_stream.features.pages import Page
from physio_stream.features.summaries import LEVEL, MISSING, MOVING, STEPS_PER_UNIT
from physio_stream.signals.stage import Floats, Samples, kernel

BLOCK = 10  # epochs from one live judgement to the next
_MOST_LOG_ODDS = 2.5  # so that no few minutes decide alone
_LEAST_HEARD = 3  # of a block's epochs
_RESTLESS = 0.3  # share of a block's seconds that hold movement
_BOUND_EPOCHS = 2
# In hindsight, doubt counts for more than trust: a quiet evening is not yet the night.
_BOUND_BIAS = 0.0


def evidence(detector: Reader, table: Page, rows: NDArray[np.int64]) -> Floats:
    """Log odds that it is night, for the block that ends at each row; 0 without a signal.

    Movement speaks against the night. Stillness says nothing, for people sit still too.
    """
    return _weigh(detector.predict(table, rows), table, rows, detector.card.hindsight)


@kernel
def _weigh(probabilities: Samples, table: Page, rows: NDArray[np.int64], centred: bool) -> Floats:
    found = np.zeros(len(rows))
    for index, row in enumerate(rows):
        stop = row + 1 + centred * (BLOCK // 2)
        heard = moving = 0
        for epoch in range(max(stop - BLOCK, 0), min(stop, len(table))):
            heard += table[epoch, LEVEL] != MISSING
            moving += table[epoch, MOVING]
        log_odds = np.log((probabilities[index, 1] + 1e-6) / (probabilities[index, 0] + 1e-6))
        if moving > _RESTLESS * BLOCK * STEPS_PER_UNIT:
            found[index] = -_MOST_LOG_ODDS
        elif heard >= _LEAST_HEARD and np.isfinite(log_odds):
            found[index] = min(max(log_odds, -_MOST_LOG_ODDS), _MOST_LOG_ODDS)
    return found


def bounds(detector: Reader, table: Page, from_row: int) -> tuple[int, int]:
    """The first and stop row of the stretch, from `from_row` on, with the most evidence."""
    rows = np.arange(from_row, len(table), _BOUND_EPOCHS)
    if not len(rows):
        return from_row, from_row
    found = evidence(detector, table, rows)
    sums = np.append(0.0, np.cumsum(found - _BOUND_BIAS * (found != 0)))
    last = int(np.argmax(sums - np.minimum.accumulate(sums)))
    first = last - int(np.argmin(sums[last::-1]))
    return from_row + _BOUND_EPOCHS * first, min(from_row + _BOUND_EPOCHS * last, len(table))
