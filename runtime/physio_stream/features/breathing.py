"""The breathing rate of a window, from a log of breaths."""

import math

from physio_stream.signals.stage import AFTER_BREAK, AT, CLARITY, KNOWN, Rows, kernel

# 50 and 4 breaths a minute, with room for the error of timing.
MIN_PERIOD_S = 60 / 52
MAX_PERIOD_S = 60 / 3.8
MAX_SILENCE_S = 19.0  # the slowest breath, and the time it takes to recognise its peak
MAX_OVERDUE_S = 8.0
MIN_CLARITY_OF_LAST = 0.25  # a belt that comes to rest leaves one more peak, unlike the others
MIN_COVERED_SHARE = 0.45
MAX_PERIOD_VARIATION = 0.5  # beyond this, as around a long pause, no one rate describes the window

# Drift can look regular for a few peaks, so the fewer the breaths, the clearer they must be.
MIN_MEAN_CLARITY = 0.53
CLARITY_BY_CHANCE = 0.4


@kernel
def breathing_rate(breaths: Rows, start_s: float, end_s: float, known_s: float) -> float:
    """Breaths a minute in a window of about 60 s, or NaN without steady breathing up to its end.

    `breaths` holds the rows of `Breaths`, with AT and KNOWN in seconds.
    """
    last = _last_breath(breaths, end_s, known_s)
    if last < 0:
        return math.nan
    silence_s = end_s - breaths[last, AT]
    count, total_s, total_squares, total_clarity = 0, 0.0, 0.0, 0.0
    while last > 0 and breaths[last - 1, AT] > start_s:
        if not breaths[last, AFTER_BREAK]:
            period_s = breaths[last, AT] - breaths[last - 1, AT]
            count += 1
            total_s += period_s
            total_squares += period_s * period_s
            total_clarity += breaths[last, CLARITY]
        last -= 1
    if count < 2 or total_s < MIN_COVERED_SHARE * (end_s - start_s):
        return math.nan
    mean_s = total_s / count
    is_steady = (
        MIN_PERIOD_S <= mean_s <= MAX_PERIOD_S
        and silence_s <= min(mean_s + MAX_OVERDUE_S, MAX_SILENCE_S)
        and total_squares / count - mean_s**2 <= (MAX_PERIOD_VARIATION * mean_s) ** 2
        and total_clarity / count >= MIN_MEAN_CLARITY + CLARITY_BY_CHANCE / math.sqrt(count)
    )
    return 60 / mean_s if is_steady else math.nan


@kernel
def _last_breath(breaths: Rows, end_s: float, known_s: float) -> int:
    """The index of the last row that is known, recent and fairly clear, or -1."""
    low, high = 0, len(breaths)
    while low < high:
        middle = (low + high) // 2
        if breaths[middle, AT] <= end_s and breaths[middle, KNOWN] <= known_s:
            low = middle + 1
        else:
            high = middle
    for last in range(low - 1, -1, -1):
        if end_s - breaths[last, AT] > MAX_SILENCE_S:
            break
        if breaths[last, CLARITY] >= MIN_CLARITY_OF_LAST:
            return last
    return -1
