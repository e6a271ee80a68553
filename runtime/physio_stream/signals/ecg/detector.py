"""Detect heartbeats in a stream of ECG samples.

This module filters the samples and finds the peaks of their envelope. `morphology` describes each
peak, `beat_selection` decides which are beats, and `quality` gives each its signal quality index.
"""

import math

import numpy as np

from physio_stream.signals import filters
from physio_stream.signals.ecg.beat_selection import REFRACTORY_S, consider_peak, decide
from physio_stream.signals.ecg.matched_filter import set_waveform_grid
from physio_stream.signals.ecg.state import DETECTOR, MAX_CANDIDATES, NEVER, RING, RING_MASK
from physio_stream.signals.hints import prefetch, times_plus
from physio_stream.signals.stage import ODD_SHAPE, Rows, Samples, State, kernel

MAX_WORKING_RATE_HZ = 250.0
MAINS_HZ = (50.0, 60.0)
HUM_TAPS = 5
LOW_PASS_HZ = 25.0
HIGH_PASS_HZ = 8.0
ENVELOPE_TIME_S = 0.03
PEAK_HOLD_S = 0.1  # a peak of the envelope is one that nothing exceeds for this long
LEARNING_S = 2.3  # holds a beat even at 30 bpm
ROUNDING_SHARE = 1e-9  # a peak this small beside the signal's level is the filters' rounding
# Samples are kept relative to a run's first, partly in float32. If that one lies this far out,
# beside the signal and beside its peaks, it costs them their precision.
OUTLIER_TO_SAMPLE, OUTLIER_TO_PEAK = 16.0, 1e6
DENORMAL_GUARD = 1e-60  # filter states are cut off here, since denormal numbers are slow


class EcgBeats:
    """Finds R peaks in one ECG lead of any polarity, scale and offset, as the samples arrive.

    The outline is that of Pan and Tompkins (1985): a band-pass filter, a smoothed envelope,
    adaptive signal and noise levels, a refractory period of 0.2 s, and a test for T waves. It
    departs from their method in these ways:

    - The band is 8 to 25 Hz, not 5 to 15 Hz, and mains hum is removed at 50 and 60 Hz.
    - The envelope is the rectified signal, not the squared derivative.
    - No threshold decides a peak alone. Peaks are scored by size, by correlation with four running
      QRS templates and by rhythm, and a fixed-lag Viterbi search picks the best sequence.
    - In noise, a matched filter looks for the beats that were learnt while the signal was clear.
    - Beats are timed between samples, by a parabola through the dominant deflection.
    - Each beat has a signal quality index (SQI). Like that of Orphanidou et al. (2015) it uses
      template correlation, but it also weighs how far beats stand above the noise.

    The first 2.3 s set the scale, and their beats are returned together. After that, a beat is
    returned within 0.45 s on a clean signal and within 0.95 s on any. The beats do not depend on
    how the samples are split between calls.

    Args:
        rate_hz: The sampling rate, from 100 to 2048 Hz.

    References:
        Pan and Tompkins (1985). A real-time QRS detection algorithm. IEEE Transactions on
        Biomedical Engineering 32(3), 230-236.

        Orphanidou et al. (2015). Signal-quality indices for the electrocardiogram and
        photoplethysmogram: derivation and applications to wireless monitoring. IEEE Journal of
        Biomedical and Health Informatics 19(3), 832-838.
    """

    def __init__(self, rate_hz: float) -> None:
        decimation = math.ceil(rate_hz / MAX_WORKING_RATE_HZ)
        working_hz = rate_hz / decimation
        low_pass = filters.low_pass(LOW_PASS_HZ, working_hz)
        self._shortest_interval = int(REFRACTORY_S * rate_hz)
        self._states: State = np.zeros(1, DETECTOR)
        state = self._states[0]
        state["rate_hz"] = working_hz
        state["last_at"] = -working_hz
        state["decimation"] = decimation
        state["hum_taps"] = _hum_taps(working_hz)
        state["low_pass"] = low_pass
        state["high_pass"] = filters.high_pass(HIGH_PASS_HZ, working_hz)
        state["envelope_gain"] = 1 - math.exp(-1 / (ENVELOPE_TIME_S * working_hz))
        state["smooth_delay"] = HUM_TAPS // 2 + filters.delay_samples(low_pass)
        set_waveform_grid(state)

    def process(self, samples: Samples) -> Rows:
        """Take the next samples, and return the beats that they made final.

        Args:
            samples: A contiguous, one-dimensional float32 array of any length, in any unit. A NaN
                marks a break in the signal. Send one after the last sample to get the beats that
                are still waiting for a decision.

        Returns:
            A float64 array with a row for each beat and five columns, whose indexes are named in
            `physio_stream.signals.stage`. `AT` (0) is the R peak's position, in samples since the
            first one that the detector was given; divide it by the rate for seconds. `KNOWN` (1) is
            the index of the sample that made the beat final. `SQI` (2) is the beat's quality from 0
            to 1, where 0.5 or more is good enough to measure intervals. `AFTER_BREAK` (3) is 1 if a
            break lies between this beat and the one before, and otherwise 0. `ODD_SHAPE` (4) is
            near 0 for a beat of the commonest shape and size, and up to 1 for any other.
        """
        most = len(samples) // self._shortest_interval + MAX_CANDIDATES
        rows = np.empty((most, ODD_SHAPE + 1))
        return rows[: _detect(self._states, samples, rows)]


def _hum_taps(rate_hz: float) -> tuple[float, float, float]:
    """The first three of five symmetric taps with zeros at both mains frequencies, aliased or not.

    Unlike a narrow notch, they neither ring nor need the mains to be exactly on frequency.
    """
    first, second = (-2 * math.cos(math.tau * hz / rate_hz) for hz in MAINS_HZ)
    gain = (2 + first) * (2 + second)
    return 1 / gain, (first + second) / gain, (2 + first * second) / gain


@kernel
def _detect(states: State, samples: Samples, rows: Rows) -> int:
    prefetch(states)
    state = states[0]
    state.rows_written = 0
    first = state.samples_seen
    while state.samples_seen - first < len(samples):
        position = state.samples_seen - first
        broken = not math.isfinite(samples[position])
        if broken:
            state.samples_seen += 1
            if not state.running:
                continue
        else:
            if not state.running:
                _start_run(state, samples[position])
            stop = _filter_until_due(state, samples, position)
            state.samples_seen += stop - position
            broken = state.now >= state.peak_due and _began_on_outlier(state, samples[stop - 1])
        if broken or state.now >= state.peak_due:
            _take_peak(state)
        if state.waiting > 0 and (broken or state.now >= state.decision_due):
            decide(state, rows, broken)
        if broken:
            state.running, state.after_break = False, True
    return int(state.rows_written)


@kernel
def _start_run(state: State, first_value: float) -> None:
    """Clear the filters. What was learnt about the beats is kept across a break."""
    state.running = True
    state.run_first_sample = state.samples_seen
    state.origin = first_value
    state.block_sum, state.block_count = 0.0, 0
    for i in range(len(state.filter_state)):
        state.filter_state[i] = 0.0
    for i in range(RING):
        state.raw[i] = state.smooth[i] = state.band[i] = state.envelope[i] = 0.0
    # The break may be short, so the last beat still rules out its own T wave.
    state.last_at -= state.now + 1
    state.now, state.scanned = -1, 0
    state.peak_height, state.peak_due, state.decision_due = 0.0, int(state.rate_hz), NEVER
    state.learning_until = int(LEARNING_S * state.rate_hz) - state.samples_seen // state.decimation


@kernel
def _began_on_outlier(state: State, sample: float) -> bool:
    """Whether the run began on an outlier, and must begin again. A zero sample is no evidence."""
    distance = abs(state.origin)
    return bool(
        0 < OUTLIER_TO_SAMPLE * abs(sample) < distance
        and OUTLIER_TO_PEAK * state.peak_height < distance
    )


@kernel
def _filter_until_due(state: State, samples: Samples, position: int) -> int:
    """Filter until a peak or decision is due or the finite samples end; return where that is."""
    filter_state = state.filter_state  # copied into locals, which can stay in registers
    low_pass, high_pass = filters.stored(state.low_pass), filters.stored(state.high_pass)
    outer, inner, centre = state.hum_taps[0], state.hum_taps[1], state.hum_taps[2]
    x1, x2, x3, x4 = filter_state[0], filter_state[1], filter_state[2], filter_state[3]
    low1, low2, high1, high2 = filter_state[4], filter_state[5], filter_state[6], filter_state[7]
    power, envelope = filter_state[8], filter_state[9]
    gain, keep = state.envelope_gain, 1 - state.envelope_gain
    origin, decimation = state.origin, state.decimation
    block_sum, block_count, now = state.block_sum, state.block_count, state.now
    peak_height, peak_due, decision_due = state.peak_height, state.peak_due, state.decision_due
    hold = int(PEAK_HOLD_S * state.rate_hz)

    while position < len(samples) and now < min(peak_due, decision_due):
        sample = samples[np.uint64(position)]
        if not abs(sample) < np.float32(np.inf):
            break
        block_sum += sample - origin
        block_count += 1
        position += 1
        if block_count < decimation:
            continue
        x, block_sum, block_count = block_sum, 0.0, 0
        notched = times_plus(outer, x + x4, times_plus(inner, x1 + x3, centre * x2))
        x1, x2, x3, x4 = x, x1, x2, x3
        if now < HUM_TAPS - 1:  # hum gets through until every tap holds a sample
            _, low1, low2 = filters.settle(low_pass, notched)
            _, high1, high2 = filters.settle(high_pass, notched)
        smooth, low1, low2 = filters.step(low_pass, notched, low1, low2)
        band, high1, high2 = filters.step(high_pass, smooth, high1, high2)
        power = times_plus(keep, power, gain * abs(band))
        before, envelope = envelope, times_plus(keep, envelope, gain * power)
        now += 1
        slot = now & RING_MASK
        state.raw[slot], state.smooth[slot] = x, smooth
        state.band[slot], state.envelope[slot] = band, envelope
        if envelope > max(peak_height, before):
            peak_height, peak_due = envelope, now + hold

    filter_state[0], filter_state[1], filter_state[2], filter_state[3] = x1, x2, x3, x4
    filter_state[4], filter_state[5], filter_state[6], filter_state[7] = low1, low2, high1, high2
    filter_state[8], filter_state[9] = power, envelope
    state.block_sum, state.block_count, state.now = block_sum, block_count, now
    state.peak_height, state.peak_due = peak_height, peak_due
    return position


@kernel
def _take_peak(state: State) -> None:
    """Pass on the peak that has held, if any, and look for the next."""
    hold = int(PEAK_HOLD_S * state.rate_hz)
    level = abs(state.smooth[state.now & RING_MASK])
    if state.peak_height > ROUNDING_SHARE * level + DENORMAL_GUARD and state.now > hold:
        consider_peak(state, state.peak_due - hold, state.peak_height)
    if state.peak_height == 0:
        for i in range(len(state.filter_state)):
            if abs(state.filter_state[i]) < DENORMAL_GUARD:
                state.filter_state[i] = 0.0
    state.peak_height, state.peak_due = 0.0, state.now + int(state.rate_hz)
