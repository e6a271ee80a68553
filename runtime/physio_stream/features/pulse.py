"""Whether a pulse rate can be trusted, and whether the wearer is exercising.

For a heart rate from PPG call `pulse_rate`, and where that gives NaN, `spectral_rate`, which reads
a log of `signals.pulse_wave.PulseWave` rows. In every log `AT` and `KNOWN` are in seconds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from physio_stream.signals.intervals import BEAT_CLARITY, ECTOPIC, GRADE, INTERVAL
from physio_stream.signals.motion import CADENCE_HZ, INTENSITY, RHYTHM
from physio_stream.signals.pulse_wave import WAVE, WAVE_HZ
from physio_stream.signals.stage import AT, Rows, kernel, window_of

WINDOW_S = 10

LEAST_COVERAGE = 0.6
LEAST_CLARITY = 0.55
CERTAIN_CLARITY = 0.82  # beats this clear need neither be regular nor have an accelerometer
MOST_JITTER = 0.1  # the mean step between intervals, as a share of one

MOVING_G = 0.02
STRIDING_G = 0.1  # walking or harder: every harmonic of the stride shows in the PPG
CADENCE_REACH_BPM = 7.0
HARMONIC_REACH_BPM = 4.0
FASTEST_STRIDE_BPM = 110.0
MOST_LOCKED = 0.4  # share of the rhythmic seconds in which a rate may sit on a harmonic
LEAST_RHYTHMIC_S = 3
MASK_EVERY_S = 3  # the cadence is a running estimate, so neighbouring seconds add little

LOWEST_BPM = 40.0
BIN_BPM = 2.0
BINS = 96
SPECTRA = 4
SPECTRUM_STEP_S = 6
SPECTRAL_HISTORY_S = (SPECTRA - 1) * SPECTRUM_STEP_S + WINDOW_S + 1
LONGEST_HOLE_S = 0.25
DRIFT_BINS = 2  # how far the rate may move from one spectrum to the next
LINE_BINS = 4  # the half width of a spectral line
RIVAL_BINS = 6  # nearer lines are the same pulse, changing its rate
CLIP = 2.0  # times the mean size of the wave: a jolt must not drown ten seconds of pulse
LEAST_POWER_SHARE = 0.1
LEAST_CONTRAST = 5.5  # over the spectrum around the line; noise seldom reaches it
BACKGROUND_BINS = 15
LEAST_LEAD = 1.3  # over the best other line
SLOWEST_EXERCISE_BPM = 65.0
FUNDAMENTAL_SHARE = 0.25
SPECTRAL_QUALITY = 0.6  # at best: no single beat was seen

EXERCISE_G = 0.025
EXERCISE_RHYTHM = 0.15
EXERCISE_SHARE = 0.38
HARD_EXERCISE_G = 0.8  # counts even without a rhythm

_FRAMES = WINDOW_S * WAVE_HZ
_BIN_ANGLES = math.tau * (LOWEST_BPM + BIN_BPM * np.arange(BINS)) / 60 / WAVE_HZ
_RESONANCES = (2 * np.cos(_BIN_ANGLES)).astype(np.float32)
# Flat but for 2 s at each end, so that the line's centre is close to the window's mean rate.
_EDGE_S = np.minimum(np.arange(_FRAMES) + 0.5, _FRAMES - 0.5 - np.arange(_FRAMES)) / WAVE_HZ
_TAPER = np.sin(np.minimum(_EDGE_S / 2, 1.0) * math.pi / 2) ** 2
_SINE_GAIN = float(_TAPER.sum() ** 2 / (2 * (_TAPER**2).sum()))

Spectra = NDArray[np.float32]


@kernel
def pulse_rate(beats: Rows, motion: Rows, end_s: float, known_s: float) -> tuple[float, float]:
    """The rate in bpm (or NaN) over the 10 s before `end_s`, and its quality from 0 to 1."""
    window = window_of(beats, end_s - WINDOW_S, end_s, known_s)
    count = 0
    span_s = clarity = steps_s = last_s = 0.0
    for row in range(len(window)):
        if window[row, GRADE] >= ECTOPIC:
            interval_s = window[row, INTERVAL]
            steps_s += abs(interval_s - last_s) if count else 0.0
            span_s += interval_s
            last_s = interval_s
            count += 1
            clarity += (window[row, BEAT_CLARITY] - clarity) / count
    coverage = min(span_s / WINDOW_S, 1.0)
    seconds = window_of(motion, end_s - WINDOW_S, end_s, known_s)
    # Steps can pass for a blurred, regular pulse, and only an accelerometer tells them apart.
    vouched_for = steps_s <= MOST_JITTER * span_s and len(seconds) >= WINDOW_S // 2
    if coverage < LEAST_COVERAGE or clarity < (LEAST_CLARITY if vouched_for else CERTAIN_CLARITY):
        return math.nan, 0.0
    rate_bpm = 60 * count / span_s
    if _locked_share(seconds, rate_bpm) > MOST_LOCKED:
        return math.nan, 0.0
    return rate_bpm, coverage * clarity


@kernel
def spectral_rate(waves: Rows, motion: Rows, end_s: float, known_s: float) -> tuple[float, float]:
    """As `pulse_rate`, from the last 29 s of `PulseWave` rows, during rhythmic movement only.

    The rate is a spectral line that lasts, stands out, and does not follow the cadence.
    """
    if not _is_rhythmic(window_of(motion, end_s - WINDOW_S, end_s, known_s)):
        return math.nan, 0.0
    spectra = np.empty((SPECTRA + 2, BINS), np.float32)  # the last two rows are scratch
    for age in range(SPECTRA):
        until_s = end_s - age * SPECTRUM_STEP_S
        wave = window_of(waves, until_s - WINDOW_S - 1, until_s, known_s)
        seconds = window_of(motion, until_s - WINDOW_S, until_s, known_s)
        if not (_is_whole(wave) and len(seconds)):
            return math.nan, 0.0
        _take_spectrum(wave[len(wave) - WINDOW_S :], spectra, age)
        _mask_cadence(seconds, spectra, age)
    peak, power_share = _lasting_line(spectra)
    if power_share < max(LEAST_POWER_SHARE, LEAST_CONTRAST * _background(spectra, peak)):
        return math.nan, 0.0
    locked = 0.0
    for age in range(SPECTRA):
        until_s = end_s - age * SPECTRUM_STEP_S
        line = _strongest(spectra, age, peak, age * DRIFT_BINS)
        seconds = window_of(motion, until_s - WINDOW_S, until_s, known_s)
        locked += _locked_share(seconds, LOWEST_BPM + BIN_BPM * line) / SPECTRA
    rate_bpm = _line_centre_bpm(spectra, peak)
    if locked > MOST_LOCKED or _may_be_overtone(spectra, peak):
        return math.nan, 0.0
    return rate_bpm, SPECTRAL_QUALITY * math.sqrt(min(power_share, 1.0))


@kernel
def is_exercising(motion: Rows, start_s: float, end_s: float, known_s: float) -> bool:
    """Whether much of the window holds movement that repeats; gestures do not repeat."""
    seconds = window_of(motion, start_s, end_s, known_s)
    active = 0
    for row in range(len(seconds)):
        rhythmic = seconds[row, RHYTHM] > EXERCISE_RHYTHM
        active += seconds[row, INTENSITY] > (EXERCISE_G if rhythmic else HARD_EXERCISE_G)
    return active > EXERCISE_SHARE * len(seconds)


@kernel
def _cadence_bpm(seconds: Rows, row: int) -> float:
    """0 unless the movement is rhythmic and more than the tremor that the pulse itself causes."""
    cadence_hz: float = seconds[row, CADENCE_HZ]
    return 60 * cadence_hz if seconds[row, INTENSITY] > MOVING_G else 0.0


@kernel
def _is_rhythmic(seconds: Rows) -> bool:
    rhythmic = 0
    for row in range(len(seconds)):
        rhythmic += _cadence_bpm(seconds, row) > 0
    return rhythmic >= LEAST_RHYTHMIC_S


@kernel
def _stride_bpm(cadence_bpm: float) -> float:
    """A cadence too fast for strides counts steps, and the arm swings once in two of those."""
    return cadence_bpm / 2 if cadence_bpm > FASTEST_STRIDE_BPM else cadence_bpm


@kernel
def _locked_share(seconds: Rows, rate_bpm: float) -> float:
    """The share of the rhythmic seconds in which a rate is a multiple of the stride's."""
    rhythmic = locked = 0
    for row in range(len(seconds)):
        stride_bpm = _stride_bpm(_cadence_bpm(seconds, row))
        if stride_bpm:
            harmonic_bpm = stride_bpm * math.floor(rate_bpm / stride_bpm + 0.5)
            rhythmic += 1
            locked += abs(rate_bpm - harmonic_bpm) < HARMONIC_REACH_BPM
    return locked / max(rhythmic, LEAST_RHYTHMIC_S)


@kernel
def _is_whole(wave: Rows) -> bool:
    """Whether the last rows fill a window with no sizeable break."""
    if len(wave) < WINDOW_S:
        return False
    span_s: float = wave[len(wave) - 1, AT] - wave[len(wave) - WINDOW_S, AT]
    return span_s < WINDOW_S - 1 + LONGEST_HOLE_S


@kernel
def _take_spectrum(wave: Rows, spectra: Spectra, age: int) -> None:
    """Goertzel's recurrence for all bins at once, as shares of the wave's power."""
    mean = size = power = 0.0
    for second in range(WINDOW_S):
        for frame in range(WAVE_HZ):
            mean += wave[second, WAVE + frame] * (1 / _FRAMES)
            size += abs(wave[second, WAVE + frame]) * (1 / _FRAMES)
    newer, older = spectra[SPECTRA], spectra[SPECTRA + 1]
    for line in range(BINS):
        newer[line] = older[line] = 0.0
    scale = 1 / size if size > 0 else 0.0
    for second in range(WINDOW_S):
        for frame in range(0, WAVE_HZ, 2):
            at = second * WAVE_HZ + frame
            first = _clipped((wave[second, WAVE + frame] - mean) * scale, at)
            then = _clipped((wave[second, WAVE + frame + 1] - mean) * scale, at + 1)
            power += float(first * first + then * then)
            for line in range(BINS):
                older[line] = first + _RESONANCES[line] * newer[line] - older[line]
                newer[line] = then + _RESONANCES[line] * older[line] - newer[line]
    scale = 1 / (_SINE_GAIN * power) if power > 0 else 0.0
    for line in range(BINS):
        a, b = newer[line], older[line]
        spectra[age, line] = scale * (a * a + b * b - _RESONANCES[line] * a * b)


@kernel
def _clipped(value: float, frame: int) -> np.float32:
    return np.float32(max(-CLIP, min(value, CLIP)) * _TAPER[frame])


@kernel
def _mask_cadence(seconds: Rows, spectra: Spectra, age: int) -> None:
    """Negate the bins that the movement explains; their power stays there to be read."""
    for row in range(len(seconds) - 1, -1, -MASK_EVERY_S):
        cadence_bpm = _cadence_bpm(seconds, row)
        if not cadence_bpm:
            continue
        _mask(spectra, age, cadence_bpm, CADENCE_REACH_BPM)
        if seconds[row, INTENSITY] > STRIDING_G:
            stride_bpm = _stride_bpm(cadence_bpm)
            for harmonic in range(1, int((LOWEST_BPM + BIN_BPM * BINS) / stride_bpm) + 1):
                _mask(spectra, age, harmonic * stride_bpm, HARMONIC_REACH_BPM)


@kernel
def _mask(spectra: Spectra, age: int, centre_bpm: float, reach_bpm: float) -> None:
    first = math.ceil((centre_bpm - reach_bpm - LOWEST_BPM) / BIN_BPM)
    last = math.floor((centre_bpm + reach_bpm - LOWEST_BPM) / BIN_BPM)
    for line in range(max(first, 0), min(last + 1, BINS)):
        spectra[age, line] = -abs(spectra[age, line])


@kernel
def _strongest(spectra: Spectra, age: int, centre: int, reach: int) -> int:
    best = centre
    for line in range(max(centre - reach, 0), min(centre + reach + 1, BINS)):
        if spectra[age, line] > spectra[age, best]:
            best = line
    return best


@kernel
def _lasting_line(spectra: Spectra) -> tuple[int, float]:
    """The bin that is strongest through all spectra, and its power share; 0 if it has a rival."""
    lasting = spectra[SPECTRA]
    for line in range(BINS):
        lasting[line] = 0.0
    peak = 0
    for line in range(1, BINS - 1):
        if spectra[0, line] >= max(abs(spectra[0, line - 1]), abs(spectra[0, line + 1])):
            lasting[line] = spectra[0, line]
            for age in range(1, SPECTRA):
                earlier = _strongest(spectra, age, line, age * DRIFT_BINS)
                lasting[line] *= max(spectra[age, earlier], 0.0)
            if lasting[line] > lasting[peak]:
                peak = line
    overtone = 2 * peak + LOWEST_BPM / BIN_BPM
    for line in range(BINS):
        apart = min(abs(line - peak), abs(line - overtone)) > RIVAL_BINS
        if apart and lasting[line] * LEAST_LEAD**SPECTRA > lasting[peak]:
            return peak, 0.0
    return peak, min(lasting[peak] ** (1 / SPECTRA), spectra[0, peak])


@kernel
def _background(spectra: Spectra, peak: int) -> float:
    """The mean power share beside a line, on the stronger side, without the cadence."""
    background = 0.0
    for side in (-1, 1):
        count, total = 0, 0.0
        for age in range(SPECTRA):
            centre = _strongest(spectra, age, peak, age * DRIFT_BINS)
            for distance in range(LINE_BINS + 1, BACKGROUND_BINS + 1):
                line = centre + side * distance
                if 0 <= line < BINS and spectra[age, line] > 0:
                    count += 1
                    total += spectra[age, line]
        background = max(background, total / max(count, 1))
    return background


@kernel
def _line_centre_bpm(spectra: Spectra, peak: int) -> float:
    """The centre of gravity, not the top: a rate that changes within the window spreads out."""
    mass = moment = 0.0
    for line in range(max(peak - LINE_BINS, 0), min(peak + LINE_BINS + 1, BINS)):
        mass += abs(spectra[0, line])
        moment += abs(spectra[0, line]) * line
    return LOWEST_BPM + BIN_BPM * moment / mass


@kernel
def _may_be_overtone(spectra: Spectra, peak: int) -> bool:
    """Whether a pulse at half the rate, perhaps hidden under the cadence, explains the line."""
    half_bpm = (LOWEST_BPM + BIN_BPM * peak) / 2
    half = int((half_bpm - LOWEST_BPM) / BIN_BPM + 0.5)
    if half_bpm < SLOWEST_EXERCISE_BPM:
        return False
    return bool(abs(spectra[0, half]) > FUNDAMENTAL_SHARE * spectra[0, peak])
