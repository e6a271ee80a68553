"""The context of an epoch: means and SDs of the epoch summaries over spans around it."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.features.epochs.summaries import MISSING, STEPS_PER_UNIT, SUMMARIES, SummaryTable
from physio_stream.signals.stage import Samples, kernel

# The last two are of the scored epoch, in every span: hours from the table's start, and to its end.
NAMES = (*SUMMARIES, "elapsed_h", "remaining_h")
_COUNT = len(SUMMARIES)
# [3, summary]: how many values some rows have, their sum, and that of their squares.
Sums: TypeAlias = NDArray[np.int64]


def new_sums() -> Sums:
    """Return the sums of no rows."""
    return np.zeros((3, _COUNT), np.int64)


@kernel
def over_spans(
    table: SummaryTable,
    rows: NDArray[np.int64],
    spans: NDArray[np.int64],
    columns: NDArray[np.int64],
    earlier_rows: int,
    earlier: Sums,
) -> Samples:
    """Return the mean and SD of summaries over spans of epochs around each of `rows`.

    The sums are integers, so the result does not depend on how rows are batched.

    Args:
        table: The summaries of consecutive epochs.
        rows: The rows of `table` to describe, in ascending order.
        spans: [span, 2]: each span's first and last epoch, relative to the row.
        columns: Indexes into `NAMES`.
        earlier_rows: How many epochs came before the table.
        earlier: The sums of those epochs. A span that starts before the table takes them all.

    Returns:
        [row, mean or SD, span, column], with NaN where a span has no values.
    """
    found = np.empty((len(rows), 2, len(spans), len(columns)), np.float32)
    sums = np.empty((3, _COUNT), np.int64)
    for span in range(len(spans)):
        low = high = 0
        for index in range(len(rows)):
            row = rows[index]
            first = min(max(row + spans[span, 0], 0), len(table))
            stop = max(min(row + spans[span, 1] + 1, len(table)), first)
            if first >= high:
                _start_sums(sums, earlier, row + spans[span, 0] < 0)
                low = high = first
            add_rows(table[high:stop], 1, sums)
            add_rows(table[low:first], -1, sums)
            low, high = first, stop
            for place in range(len(columns)):
                if columns[place] < _COUNT:
                    mean, deviation = _mean_and_deviation(sums, columns[place])
                else:
                    epochs = (
                        earlier_rows + row if columns[place] == _COUNT else len(table) - 1 - row
                    )
                    mean = deviation = epochs * EPOCH_S / 3600
                found[index, 0, span, place], found[index, 1, span, place] = mean, deviation
    return found


@kernel
def _start_sums(sums: Sums, earlier: Sums, takes_earlier: bool) -> None:
    for power in range(3):
        for column in range(_COUNT):
            sums[power, column] = earlier[power, column] if takes_earlier else 0


@kernel
def _mean_and_deviation(sums: Sums, column: int) -> tuple[float, float]:
    if not sums[0, column]:
        return math.nan, math.nan
    mean = sums[1, column] / sums[0, column]
    variance = max(sums[2, column] / sums[0, column] - mean * mean, 0.0)
    return mean / STEPS_PER_UNIT, math.sqrt(variance) / STEPS_PER_UNIT


@kernel
def add_rows(table: SummaryTable, sign: int, sums: Sums) -> None:
    """Add the rows of `table` to `sums` if `sign` is 1, or take them away if it is -1."""
    for row in range(len(table)):
        for column in range(_COUNT):
            value = np.int64(table[row, column])
            weight = sign if value != MISSING else 0
            sums[0, column] += weight
            sums[1, column] += weight * value
            sums[2, column] += weight * value * value
