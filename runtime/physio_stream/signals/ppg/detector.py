"""Detect pulse beats in a photoplethysmogram (PPG).

Like the slope-sum detector of Zong et al. (2003), it finds beats by their upstroke, against an
adaptive threshold and with a refractory period. It departs from that method in these ways:

- A beat is the steepest point of the smoothed slope in its neighbourhood; no slopes are summed.
- The threshold falls as the next beat comes due, which rejects dicrotic waves.
- A beat is timed at the centre of its upstroke, not at its onset, and reported one typical rise
  time later, near the peak. The centre moves less than the rounded peak does.
- The polarity is found from the waveform's skew.

The signal quality index (SQI) is a template correlation, as in Orphanidou et al. (2015), but with a
running template of the slope, and with terms for the beat's size and timing.

The first rows come after 2 s, once the polarity is known; later ones 0.36 s after the upstroke.

References:
    Zong, Heldt, Moody and Mark (2003). An open-source algorithm to detect onset of arterial blood
    pressure pulses. Computers in Cardiology, 259-262.

    Orphanidou et al. (2015). Signal-quality indices for the electrocardiogram and
    photoplethysmogram: derivation and applications to wireless monitoring. IEEE Journal of
    Biomedical and Health Informatics 19(3), 832-838.
"""

import math

import numpy as np

from physio_stream.signals import stage
from physio_stream.signals.filters import low_pass, low_pass_delay_s, step, stored
from physio_stream.signals.hints import prefetch
from physio_stream.signals.ppg import quality
from physio_stream.signals.ppg.impostors import is_impostor, mains_aliases_hz
from physio_stream.signals.ppg.polarity import vote_on_polarity
from physio_stream.signals.ppg.state import RING, STATE, is_crest, median_of, slope_at
from physio_stream.signals.stage import Rows, Samples, State, kernel

# Samples are averaged into frames, 25 to 60 a second, and only the frames' slope is kept.
FRAME_RATE_HZ = 30.0
SMOOTHING_HZ = 5.0
TREND_HZ = 0.25
FLAT_S = 2.0  # a signal that stands still for this long is a break
STALE_TREND = 4.0  # times a block's largest change: such a trend is left over from a spike

POLARITY_BLOCK_S = 2.0  # each block votes on the polarity; it holds a whole beat at 30 bpm

LOOK_AHEAD_S = 0.36
LAST_LOOK_AHEAD_S = 0.12  # before a break there is no more to wait for, but an upstroke must end
REFRACTORY_S = 0.22
LONGEST_PERIOD_S = 2.2
SHORTEST_TIMEOUT_S = 1.2
DICROTIC_REACH_S = 0.9
# The slope that a beat needs, as a share of the usual one, falls as the next beat comes due.
EARLY_PHASE, EARLY_SHARE = 0.42, 0.7
DUE_PHASE, DUE_SHARE = 0.7, 0.12
PRECURSOR_SHARE = 0.65  # a bump this much smaller than what follows it is no beat
MAIN_WAVE_SHARE = 0.7  # weaker beats may be dicrotic waves, and must not update the period
UPSTROKE_FLOOR = 0.3
RISE_MEMORY_BEATS = 32
FAST_POWER_GAIN = 0.05  # per frame


class PulseBeats:
    """Finds beats in a PPG of any scale and either polarity, sampled at `rate_hz`."""

    def __init__(self, rate_hz: float) -> None:
        frame_samples = max(1, int(rate_hz / FRAME_RATE_HZ))
        frame_hz = rate_hz / frame_samples
        self._states = np.zeros(1, STATE)
        state = self._states[0]
        state["frame_samples"] = frame_samples
        state["frame_hz"] = frame_hz
        state["aliases_hz"] = mains_aliases_hz(rate_hz)
        state["smoothing"] = low_pass(SMOOTHING_HZ, frame_hz)
        # A slope lies between two frames, and a frame is centred on its own first sample.
        state["delay_samples"] = low_pass_delay_s(SMOOTHING_HZ) * rate_hz + frame_samples / 2
        state["last_beat"] = state["last_main_wave"] = -math.inf
        state["centres"] = -math.inf
        state["period"] = state["periods"] = state["confirmed_period"] = LONGEST_PERIOD_S * frame_hz
        # Beats lie closest together when breaks part them.
        self._beat_samples = int(LAST_LOOK_AHEAD_S * frame_hz) * frame_samples
        self._waiting_beats = RING * frame_samples // self._beat_samples + 1

    def process(self, samples: Samples) -> Rows:
        """Take the next samples, and return a detection row for each beat that they made final."""
        room = len(samples) // self._beat_samples + self._waiting_beats
        rows = np.empty((room, stage.DETECTION_COLUMNS))
        return rows[: _detect(self._states, samples, rows)]


@kernel
def _detect(states: State, samples: Samples, rows: Rows) -> int:
    prefetch(states)
    state = states[0]
    count = 0
    index = 0
    while index < len(samples):
        index, broken = _take_frames(state, samples, index)
        if state.block_frames >= POLARITY_BLOCK_S * state.frame_hz:
            _review_block(state)
        wait = int((LAST_LOOK_AHEAD_S if broken else LOOK_AHEAD_S) * state.frame_hz)
        while state.polarity != 0 and state.cursor < state.frames - wait:
            if _is_beat(state, state.cursor):
                _write_beat(state, state.cursor, rows, count)
                count += 1
            state.cursor += 1
        if broken:
            _restart(state)
    return count


@kernel
def _take_frames(state: State, samples: Samples, index: int) -> tuple[int, bool]:
    """Read on until there is something to decide; return the next index, and whether at a break."""
    look_ahead = int(LOOK_AHEAD_S * state.frame_hz)
    start = index
    broken = False
    while index < len(samples):
        state.total += samples[index]
        state.ramp += state.total
        state.squares += np.float64(samples[index]) ** 2
        state.filled += 1
        index += 1
        broken = not math.isfinite(state.total)
        if broken:
            break
        if state.filled == state.frame_samples:
            _close_frame(state)
            broken = state.flat_frames > FLAT_S * state.frame_hz
            if broken or state.block_frames >= POLARITY_BLOCK_S * state.frame_hz:
                break
            if state.polarity != 0 and state.cursor < state.frames - look_ahead:
                if is_crest(state, state.cursor):
                    break
                state.cursor += 1
    state.samples += index - start
    return index, broken


@kernel
def _close_frame(state: State) -> None:
    # A triangular mean over two frames: a plain mean lets mains hum alias into the pulse band.
    height = state.carry + state.ramp
    state.carry = state.frame_samples * state.total - state.ramp
    variance = state.squares / state.frame_samples - (state.total / state.frame_samples) ** 2
    state.fast_power += FAST_POWER_GAIN * (variance - state.fast_power)
    state.total = state.ramp = state.squares = 0.0
    state.filled = 0
    change = height - state.height if state.frames >= 2 else 0.0
    state.height = height
    state.largest_change = max(state.largest_change, abs(change))
    state.flat_frames = state.flat_frames + 1 if change == 0 else 0
    slope, state.z1, state.z2 = step(stored(state.smoothing), change, state.z1, state.z2)
    slope -= state.trend
    state.trend += slope * (math.tau * TREND_HZ / state.frame_hz)
    state.slopes[state.frames & (RING - 1)] = slope
    state.frames += 1
    state.block_frames += 1


@kernel
def _restart(state: State) -> None:
    """Forget the signal, but not what this wearer's pulse looks like."""
    if state.flat_frames > FLAT_S * state.frame_hz:
        state.polarity = state.skew = state.confidence = 0.0  # the sensor may come back anywhere
        state.blocks = 0
    state.origin = state.samples
    state.filled = state.frames = state.cursor = state.block_frames = state.flat_frames = 0
    state.total = state.ramp = state.carry = state.z1 = state.z2 = state.trend = 0.0
    state.squares = state.fast_power = 0.0
    state.last_beat = state.last_main_wave = -math.inf
    state.after_break = True


@kernel
def _review_block(state: State) -> None:
    """Vote on the polarity, and drop what is left over from a spike."""
    vote_on_polarity(state)
    state.block_frames = 0
    if state.polarity == 0:
        state.cursor = state.frames
    if abs(state.trend) > STALE_TREND * state.largest_change:
        state.trend = state.fast_power = 0.0
    state.largest_change = 0.0


@kernel
def _steepest(state: State, first: int, last: int) -> float:
    steepest = 0.0
    for frame in range(max(first, 0), min(last + 1, state.frames)):
        steepest = max(steepest, state.polarity * state.slopes[frame & (RING - 1)])
    return steepest


@kernel
def _is_beat(state: State, frame: int) -> bool:
    refractory = int(REFRACTORY_S * state.frame_hz)
    waited = frame - state.last_beat
    if waited <= refractory or not is_crest(state, frame):
        return False
    strength = slope_at(state, frame)
    timeout = max(SHORTEST_TIMEOUT_S * state.frame_hz, 2 * state.period)
    if waited > min(timeout, LONGEST_PERIOD_S * state.frame_hz) or state.beats == 0:
        # The usual size is unknown or out of date, so the neighbourhood stands in for it.
        reach = int(DICROTIC_REACH_S * state.frame_hz)
        usual = _steepest(state, frame - reach, state.frames)
        if frame < reach and state.beats > 0:  # a break may have hidden this wave's main wave
            usual = max(usual, median_of(state.strengths))
        needed = MAIN_WAVE_SHARE * usual
    else:
        steady = state.confidence > quality.CONFIDENT and state.match >= quality.CLEAR_MATCH
        period = state.confirmed_period if steady else state.period
        due = (waited / period - EARLY_PHASE) / (DUE_PHASE - EARLY_PHASE)
        share = EARLY_SHARE + (DUE_SHARE - EARLY_SHARE) * max(0.0, min(due, 1.0))
        needed = share * median_of(state.strengths)
    look_ahead = int(LOOK_AHEAD_S * state.frame_hz)
    return (
        strength >= needed
        and strength >= _steepest(state, frame - refractory, frame + refractory)
        and strength >= PRECURSOR_SHARE * _steepest(state, frame, frame + look_ahead)
    )


@kernel
def _write_beat(state: State, frame: int, rows: Rows, row: int) -> None:
    strength = slope_at(state, frame)
    centre = _upstroke_centre(state, frame)
    if state.beats == 0:
        state.strengths[0] = state.strengths[1] = state.strengths[2] = strength
    quality.sample_shape(state, centre)
    match = quality.match_template(state)
    is_pulse = not is_impostor(state, frame, centre, match)
    sqi = is_pulse * quality.score_sqi(state, is_pulse * match, frame - state.last_beat, strength)
    _learn_rhythm(state, frame, strength)
    state.beats += 1
    state.rise += (_peak(state, frame) - centre - state.rise) / min(state.beats, RISE_MEMORY_BEATS)
    known = state.samples - 1
    at = state.origin + (centre + state.rise) * state.frame_samples - state.delay_samples
    state.last_at = min(max(at, state.last_at, state.origin), known)
    stage.write_detection(rows, row, state.last_at, known, sqi, state.after_break)
    state.after_break = False


@kernel
def _upstroke_centre(state: State, frame: int) -> float:
    """The centre of gravity of the steep part of the upstroke, in frames."""
    floor = UPSTROKE_FLOOR * slope_at(state, frame)
    reach = int(LOOK_AHEAD_S * state.frame_hz)
    first = frame
    while first > frame - reach and slope_at(state, first - 1) > floor:
        first -= 1
    mass = moment = 0.0
    for other in range(first, frame + reach + 1):
        excess = slope_at(state, other) - floor
        if excess <= 0:
            break
        mass += excess * excess
        moment += excess * excess * (other - frame)
    return frame + moment / mass if mass > 0 else float(frame)


@kernel
def _peak(state: State, frame: int) -> float:
    """Where the upstroke ends, in frames."""
    last = frame + int(LOOK_AHEAD_S * state.frame_hz)
    for other in range(frame, last):
        before, after = slope_at(state, other), slope_at(state, other + 1)
        if after <= 0:
            return other + before / (before - after)
    return float(last)


@kernel
def _learn_rhythm(state: State, frame: int, strength: float) -> None:
    state.last_beat = frame
    state.strengths[state.beats % 3] = strength
    reach = int(DICROTIC_REACH_S * state.frame_hz)
    if strength >= MAIN_WAVE_SHARE * _steepest(state, frame - reach, frame):
        period = frame - state.last_main_wave
        state.last_main_wave = frame
        if period < LONGEST_PERIOD_S * state.frame_hz:
            state.periods[0], state.periods[1] = state.periods[1], state.periods[2]
            state.periods[2] = period
            state.period = median_of(state.periods)
