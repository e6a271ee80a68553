"""Whether a band is on the skin, by the signs that its own sensors give.

No sign is sure. Skin can be cold or dry, a sleeper lies as still as a desk, and a pulse can be too
faint to read. So a clear pulse settles it, and otherwise the signs are added up.
"""

import numpy as np

from physio_stream.features.ppg_rate import MOVING_G
from physio_stream.features.statistics import middle_of, range_of
from physio_stream.signals.device_readings import READING
from physio_stream.signals.eda import CONDUCTANCE, RESPONSE
from physio_stream.signals.motion import INTENSITY
from physio_stream.signals.rr_cleaning import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import Floats, Rows, kernel, window_of

CONTACT_WINDOW_S = 30

_CLEAR_PULSE, _NO_PULSE = 0.3, 0.1  # shares of the time that normal intervals cover
_OPEN_CIRCUIT_US = 0.025  # electrodes in the air read 0 to 0.02
_STILL_G = 0.01  # an accelerometer with steps of 1/64 g flickers by less
_COLD_C, _WARM_C = 24.0, 27.0
_STRONG, _WEAK = 2, 1


@kernel
def shows_pulse(beats: Rows, end_s: float, present_s: float) -> bool:
    """Whether a PPG that has `present_s` of samples in the window up to `end_s` has a pulse."""
    return _normal_s(beats, end_s) > _CLEAR_PULSE * present_s


@kernel
def is_off_skin(
    beats: Rows,
    eda: Rows,
    motion: Rows,
    temperature: Rows,
    end_s: float,
    ppg_s: float,
    eda_s: float,
) -> bool:
    """Whether the window up to `end_s` shows a band off the skin, given that it has no clear pulse.

    Any of the rows may be empty. `ppg_s` and `eda_s` are the seconds that those signals have
    samples for, or 0 if they are too few to go by.
    """
    span = end_s - CONTACT_WINDOW_S, end_s, end_s
    intensities_g = window_of(motion, *span)[:, INTENSITY]
    most_g = range_of(intensities_g)[1]
    is_moving = most_g > MOVING_G and _median(intensities_g) > MOVING_G
    has_beats = _normal_s(beats, end_s) > _NO_PULSE * ppg_s
    conductances = window_of(eda, *span)
    # The stage gives no rows at all for a conductance of about 0.
    is_open = eda_s > 0 and not range_of(conductances[:, CONDUCTANCE])[1] >= _OPEN_CIRCUIT_US
    readings_c = window_of(temperature, *span)[:, READING]
    celsius = readings_c[-1] if len(readings_c) else np.nan
    # Cold skin is told from a cold desk by any other sign of life.
    is_cold = celsius < _COLD_C and (is_open or not (has_beats or most_g > MOVING_G))

    signs = _STRONG * is_open + _STRONG * is_cold + _WEAK * (most_g < _STILL_G)
    signs += _WEAK * (ppg_s > 0 and not has_beats and not is_moving)
    signs -= _STRONG * (celsius > _WARM_C) + _WEAK * is_moving
    signs -= _STRONG * (range_of(conductances[:, RESPONSE])[1] > 0)
    return bool(signs >= _STRONG)


@kernel
def _median(values: Floats) -> float:
    copied = np.empty(len(values))
    for index in range(len(values)):
        copied[index] = values[index]
    lower, upper = middle_of(copied)
    return (lower + upper) / 2


@kernel
def _normal_s(beats: Rows, end_s: float) -> float:
    window = window_of(beats, end_s - CONTACT_WINDOW_S, end_s, end_s)
    normal_s = 0.0
    for row in range(len(window)):
        normal_s += window[row, INTERVAL] * (window[row, GRADE] == NORMAL)
    return normal_s
