"""The breathing rate of a window, from a log of breaths."""

import math

from physio_stream.signals.stage import AFTER_BREAK, AT, CLARITY, KNOWN, Rows, kernel

# 50 and 4 breaths a minute, with room for the error of timing.
MIN_PERIOD_S = 60 / 52
MAX_PERIOD_S = 60 / 3.8
MIN_CLARITY = 0.6
MIN_COVERED_SHARE = 0.45
MAX_SILENCE_S = 19.0


@kernel
def breathing_rate(breaths: Rows, start_s: float, end_s: float, known_s: float) -> float:
    """Breaths a minute in a window of about 60 s, or NaN."""
    last = len(breaths) - 1
    while last >= 0 and (breaths[last, AT] > end_s or breaths[last, KNOWN] > known_s):
        last -= 1
    if last < 0 or end_s - breaths[last, AT] > MAX_SILENCE_S:
        return math.nan
    count, total_s, clarity = 0, 0.0, 0.0
    while last > 0 and breaths[last - 1, AT] > start_s:
        if not breaths[last, AFTER_BREAK]:
            count += 1
            total_s += breaths[last, AT] - breaths[last - 1, AT]
            clarity += breaths[last, CLARITY]
        last -= 1
    if total_s < MIN_COVERED_SHARE * (end_s - start_s) or clarity < MIN_CLARITY * count:
        return math.nan
    return 60 * count / total_s if MIN_PERIOD_S <= total_s / count <= MAX_PERIOD_S else math.nan
