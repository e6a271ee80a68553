"""Turn the detector's probabilities into evidence for the night, and that into its bounds."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR
from physio_stream.engine.night.model_inputs import EpochModel
from physio_stream.engine.night.scoring import SHORTEST_NIGHT
from physio_stream.engine.state.night import Span, Word
from physio_stream.features.epochs import summaries
from physio_stream.features.epochs.summaries import (
    LEAST_OXIMETRY,
    LEVEL,
    MISSING,
    STEPS_PER_UNIT,
    SummaryTable,
)
from physio_stream.features.statistics import filled, mean_of, variance_of
from physio_stream.signals.stage import Floats, Samples, kernel

BLOCK = 10  # epochs from one live judgement to the next
WORD_EPOCHS = EPOCHS_PER_HOUR  # for which going to bed, or getting up, overrules the detector
SHORTEST_FOUND = 2 * EPOCHS_PER_HOUR  # the heart cannot tell a shorter sleep from a rest
_MOST_LOG_ODDS = 2.5  # so that no few minutes decide alone
_GAP_LOG_ODDS = -0.4  # so that a quiet moment after a long gap does not join the night
_LEAST_VALID_EPOCHS = 3  # of a block's epochs
_RESTLESS = 0.3  # share of a block's seconds that hold movement
_FASTEST_BPM = 105.0  # beyond this, it is steady exercise
_LEAST_WANDER = 0.003  # SD of a block's log rates; below this, it is a pacemaker or a simulator
_OXIMETER_LOG_ODDS = 2.0
_BOUND_EPOCHS = 2
_USUAL_ROWS = 9 * EPOCHS_PER_HOUR // _BOUND_EPOCHS
_FIRM_LOG_ODDS = 1.5


def evidence(detector: EpochModel, table: SummaryTable, rows: NDArray[np.int64]) -> Floats:
    """Log odds that it is night, for the block that ends at each of `rows` of `table`.

    They are 0 without a signal. Movement overrules `detector`, since it speaks against the night.
    Stillness says nothing, for people sit still too. An oximeter that runs without a break is
    seldom worn but in bed, so it speaks for the night where no beats tell more.
    """
    return _weigh(detector.predict(table, rows), table, rows, detector.card.hindsight)


@kernel
def _weigh(
    probabilities: Samples, table: SummaryTable, rows: NDArray[np.int64], centred: bool
) -> Floats:
    found, all_levels = filled(len(rows), 0.0), filled(BLOCK, 0.0)
    for index in range(len(rows)):
        stop = rows[index] + 1 + centred * (BLOCK // 2)
        block = table[max(stop - BLOCK, 0) : stop]
        valid = with_oximetry = with_beats = moving = 0
        for epoch in range(len(block)):
            if block[epoch, summaries.OSCILLATION] != MISSING:
                all_levels[valid] = block[epoch, LEVEL] / STEPS_PER_UNIT
                valid += 1
            with_oximetry += block[epoch, summaries.OXIMETRY] >= LEAST_OXIMETRY
            with_beats += block[epoch, summaries.SPREAD] != MISSING
            moving += block[epoch, summaries.MOVING]
        log_odds = math.log((probabilities[index, 1] + 1e-6) / (probabilities[index, 0] + 1e-6))
        has_oximetry = 0 < len(block) <= 2 * with_oximetry
        if has_oximetry and not with_beats:
            log_odds += _OXIMETER_LOG_ODDS
        if moving > _RESTLESS * BLOCK * STEPS_PER_UNIT:
            found[index] = -_MOST_LOG_ODDS
        elif valid >= _LEAST_VALID_EPOCHS and math.isfinite(log_odds):
            # The detector takes a steady heart for a sleeping one, and has seen neither of these.
            levels = all_levels[:valid]
            level = mean_of(levels)
            is_steady = math.sqrt(variance_of(levels, level)) < _LEAST_WANDER
            most = 0.0 if is_steady else _MOST_LOG_ODDS
            if 60 / math.exp(level) > _FASTEST_BPM:
                most = -_MOST_LOG_ODDS
            found[index] = min(max(log_odds, -_MOST_LOG_ODDS), most)
        elif has_oximetry:
            found[index] = _OXIMETER_LOG_ODDS
    return found


def sleeps(
    detector: EpochModel, table: SummaryTable, from_row: int, words: Sequence[Word] = ()
) -> list[Span]:
    """The stretches of `table`, from `from_row` on, that are time in bed, in order.

    Each has the greatest sum of evidence that it can. So it reaches across a spell out of bed if
    the sleep on each side outweighs that, and more readily across a gap. The wearer's `words`,
    dated in rows, overrule the detector.
    """
    rows = np.arange(from_row, len(table), _BOUND_EPOCHS)
    if not len(rows):
        return []
    log_odds = evidence(detector, table, rows)
    log_odds[log_odds == 0] = _GAP_LOG_ODDS
    declared = _heed(words, rows, log_odds)
    found = []
    for start, end in _greatest_sums(log_odds, 0, len(rows)):
        first, stop = int(rows[start]), min(int(rows[end - 1]) + _BOUND_EPOCHS, len(table))
        if stop - first >= (SHORTEST_NIGHT if declared[start:end].any() else SHORTEST_FOUND):
            found.append((first, stop))
    return found


def _heed(words: Sequence[Word], rows: NDArray[np.int64], log_odds: Floats) -> NDArray[np.bool_]:
    """Write `words` into the `log_odds` of `rows`, and mark the rows from a `bed` to an `up`."""

    def between(first: int, stop: int) -> NDArray[np.bool_]:
        return (first <= rows) & (rows < stop)

    declared = np.zeros(len(rows), bool)
    for row, is_bed in words:
        before, after = between(row - WORD_EPOCHS, row), between(row, row + WORD_EPOCHS)
        log_odds[before if is_bed else after] = -_MOST_LOG_ODDS
    for (row, is_bed), following in zip_longest(words, words[1:]):
        if is_bed and following and not following[1]:
            declared |= between(row, following[0])
        elif is_bed:
            log_odds[between(row, row + WORD_EPOCHS)] = _MOST_LOG_ODDS
        else:
            log_odds[between(row - WORD_EPOCHS // 2, row)] = _MOST_LOG_ODDS
    log_odds[declared] = _MOST_LOG_ODDS
    return declared


def _greatest_sums(log_odds: Floats, start: int, end: int) -> Iterator[Span]:
    """The stretch from `start` to `end` with the greatest sum, and likewise those to each side."""
    sums = np.append(0.0, np.cumsum(log_odds[start:end]))
    last = int(np.argmax(sums - np.minimum.accumulate(sums)))
    first = last - int(np.argmin(sums[last::-1]))
    if _BOUND_EPOCHS * (last - first) >= SHORTEST_NIGHT:
        yield from _greatest_sums(log_odds, start, start + first)
        low, high = _trimmed(sums[first : last + 1])
        yield start + first + low, start + first + high
        yield from _greatest_sums(log_odds, start + last, end)


def _trimmed(sums: Floats) -> Span:
    """Few nights last over nine hours, so a longer one needs firm evidence at its ends."""
    if len(sums) <= _USUAL_ROWS:
        return 0, len(sums) - 1
    rows = np.arange(len(sums))
    beyond = np.maximum(rows - rows[:, None] - _USUAL_ROWS, 0)
    return divmod(int(np.argmax(sums - sums[:, None] - _FIRM_LOG_ODDS * beyond)), len(sums))
