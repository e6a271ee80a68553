"""Pulse beats from a photoplethysmogram (PPG).

A beat is the steepest upstroke in its neighbourhood. It is timed at the centre of that upstroke,
which moves less than the rounded peak does, and reported one typical rise time later. Its clarity
says how closely its shape and size repeat those of the beats before it.

The first rows come after 2 s, once the polarity is known; later ones 0.36 s after the upstroke.
"""

import math

import numpy as np

from physio_stream.signals.filters import BUTTERWORTH_Q, low_pass, step
from physio_stream.signals.stage import (
    AFTER_BREAK,
    AT,
    CLARITY,
    CLEAR_BEAT,
    DETECTION_COLUMNS,
    KNOWN,
    Floats,
    Rows,
    Samples,
    State,
    kernel,
)

# Samples are averaged into frames, 25 to 60 a second, and only the frames' slope is kept.
FRAME_RATE_HZ = 30.0
SMOOTHING_HZ = 5.0
TREND_HZ = 0.25
RING = 256  # frames; a power of two, and over 4 s
FLAT_S = 2.0  # a signal that stands still for this long is a break
STALE_TREND = 4.0  # times a block's largest change: such a trend is left over from a spike

POLARITY_BLOCK_S = 2.0  # holds a whole beat at 30 bpm
POLARITY_MEMORY_BLOCKS = 20
POLARITY_MARGIN = 0.1
POLARITY_EARLY_MARGIN = 0.4
HEIGHT_SKEW_WEIGHT = 0.3
DISTURBED_VOTE = 0.1  # a spell of movement must not turn a proven pulse over

LOOK_AHEAD_S = 0.36
LAST_LOOK_AHEAD_S = 0.12  # before a break there is no more to wait for, but an upstroke must end
REFRACTORY_S = 0.22
LONGEST_PERIOD_S = 2.2
SHORTEST_PATIENCE_S = 1.2
DICROTIC_REACH_S = 0.9
# The slope that a beat needs, as a share of the usual one, falls as the next beat comes due.
EARLY_PHASE, EARLY_SHARE = 0.42, 0.7
DUE_PHASE, DUE_SHARE = 0.7, 0.12
FORERUNNER_SHARE = 0.65  # a bump this much smaller than what follows it is no beat
MAIN_WAVE_SHARE = 0.7  # weaker beats may be dicrotic waves, and must not teach the period
UPSTROKE_FLOOR = 0.3
RISE_MEMORY_BEATS = 32

SHAPE_POINTS = 16
SHAPE_STEP_S = 0.04
SHAPE_BEFORE_S = 0.28
TEMPLATE_WEIGHT = 0.15
STRANGER_SHARE = 0.25  # of that weight, for a beat that is nothing like the template
TWIN_WEIGHT = 0.5
TWIN_LIKENESS = 0.97  # two beats this alike are no accident, whatever the template says
LIKENESS_MEMORY = 0.3
# An odd size counts against a beat the more, the less exact its shape: breathing changes only size.
LEAST_SIZE_PENALTY, MOST_SIZE_PENALTY = 0.04, 0.3
SIZE_PENALTY_PER_MISMATCH = 3.0
MISMATCH_TOLERATED = 0.4  # clarity falls from 1 at a perfect match to 0 here
CLEAR_LIKENESS = 1 - MISMATCH_TOLERATED * CLEAR_BEAT

# A pulse that has proved itself earns its blurred beats more tolerance, most of all on time.
# More tolerance than this counts noise as beats once a pulse has gone.
PROVING_LIKENESS = 0.88
PROVING_RUN = 6  # beats in a row that are alike and evenly spaced
REPROVING_RUN = 3
PROVING_WEIGHT = 0.3
EVEN_SHARE = 0.15
TRUSTED = 0.25
TRUST_MEMORY_S = 600.0
TRUSTED_TOLERANCE = 0.5
PUNCTUAL_TOLERANCE = 3.0
PUNCTUAL_SHARE = 0.15  # of the period


_STATE = np.dtype(
    [
        ("frame_samples", "i8"),
        ("frame_hz", "f8"),
        ("smoothing", "f8", 5),
        ("delay_samples", "f8"),
        ("samples", "i8"),
        ("filled", "i8"),  # samples in the unfinished frame
        ("total", "f8"),
        ("ramp", "f8"),
        ("carry", "f8"),
        ("height", "f8"),
        ("z1", "f8"),
        ("z2", "f8"),
        ("trend", "f8"),
        ("largest_change", "f8"),  # in this block
        ("flat_frames", "i8"),
        ("origin", "i8"),  # the first sample since the last break; frames count from it
        ("frames", "i8"),
        ("cursor", "i8"),  # the next frame to examine
        ("block_frames", "i8"),
        ("blocks", "i8"),
        ("skew", "f8"),
        ("polarity", "f8"),
        ("beats", "i8"),
        ("last_beat", "f8"),
        ("last_main_wave", "f8"),
        ("last_at", "f8"),
        ("period", "f8"),
        ("rise", "f8"),
        ("likeness", "f8"),
        ("even_run", "i8"),
        ("trust", "f8"),
        ("proven_period", "f8"),
        ("proven_strength", "f8"),
        ("after_break", "f8"),
        ("periods", "f8", 3),
        ("strengths", "f8", 3),
        ("shape", "f8", SHAPE_POINTS),
        ("last_shape", "f8", SHAPE_POINTS),
        ("template", "f8", SHAPE_POINTS),
        ("slopes", "f8", RING),
    ]
)


class PulseBeats:
    """Finds beats in PPG of any scale and either polarity; rows have `DETECTION_COLUMNS`."""

    def __init__(self, rate_hz: float) -> None:
        frame_samples = max(1, int(rate_hz / FRAME_RATE_HZ))
        frame_hz = rate_hz / frame_samples
        smoothing_delay_s = 1 / (BUTTERWORTH_Q * math.tau * SMOOTHING_HZ)
        self._states = np.zeros(1, _STATE)
        state = self._states[0]
        state["frame_samples"] = frame_samples
        state["frame_hz"] = frame_hz
        state["smoothing"] = low_pass(SMOOTHING_HZ, frame_hz)
        # A slope lies between two frames, and a frame is centred on its own first sample.
        state["delay_samples"] = smoothing_delay_s * rate_hz + frame_samples / 2
        state["last_beat"] = state["last_main_wave"] = -math.inf
        state["period"] = state["periods"] = state["proven_period"] = LONGEST_PERIOD_S * frame_hz
        # Beats lie closest together when breaks part them.
        self._beat_samples = int(LAST_LOOK_AHEAD_S * frame_hz) * frame_samples
        self._waiting_beats = RING * frame_samples // self._beat_samples + 1

    def process(self, samples: Samples) -> Rows:
        room = len(samples) // self._beat_samples + self._waiting_beats
        rows = np.empty((room, DETECTION_COLUMNS))
        return rows[: _detect(self._states, samples, rows)]


@kernel
def _detect(states: State, samples: Samples, rows: Rows) -> int:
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
                if _is_crest(state, state.cursor):
                    break
                state.cursor += 1
    state.samples += index - start
    return index, broken


@kernel
def _close_frame(state: State) -> None:
    # A triangular mean over two frames: a plain mean lets mains hum alias into the pulse band.
    height = state.carry + state.ramp
    state.carry = state.frame_samples * state.total - state.ramp
    state.total = state.ramp = 0.0
    state.filled = 0
    change = height - state.height if state.frames >= 2 else 0.0
    state.height = height
    state.largest_change = max(state.largest_change, abs(change))
    state.flat_frames = state.flat_frames + 1 if change == 0 else 0
    taps = state.smoothing
    section = (taps[0], taps[1], taps[2], taps[3], taps[4])
    slope, state.z1, state.z2 = step(section, change, state.z1, state.z2)
    slope -= state.trend
    state.trend += slope * (math.tau * TREND_HZ / state.frame_hz)
    state.slopes[state.frames & (RING - 1)] = slope
    state.frames += 1
    state.block_frames += 1


@kernel
def _restart(state: State) -> None:
    """Forget the signal, but not what this wearer's pulse looks like."""
    if state.flat_frames > FLAT_S * state.frame_hz:
        state.polarity = state.skew = state.trust = 0.0  # the sensor may come back anywhere
        state.blocks = 0
    state.origin = state.samples
    state.filled = state.frames = state.cursor = state.block_frames = state.flat_frames = 0
    state.total = state.ramp = state.carry = state.z1 = state.z2 = state.trend = 0.0
    state.last_beat = state.last_main_wave = -math.inf
    state.after_break = 1.0


@kernel
def _skew(state: State, size: int) -> float:
    """Positive for an upright pulse, which rises faster than it falls and has narrow peaks."""
    mean = 0.0
    for frame in range(state.frames - size, state.frames):
        mean += state.slopes[frame & (RING - 1)]
    mean /= size
    squares = cubes = height = heights = height_squares = height_cubes = 0.0
    for frame in range(state.frames - size, state.frames):
        slope = state.slopes[frame & (RING - 1)] - mean
        squares += slope * slope
        cubes += slope * slope * slope
        height += slope
        heights += height
        height_squares += height * height
        height_cubes += height * height * height
    centre = heights / size
    height_cubes += centre * (2 * centre * heights - 3 * height_squares)
    height_squares -= centre * heights
    slope_skew = math.sqrt(size / squares) * cubes / squares
    height_skew = math.sqrt(size / height_squares) * height_cubes / height_squares
    return slope_skew + HEIGHT_SKEW_WEIGHT * height_skew


@kernel
def _review_block(state: State) -> None:
    """Vote on the polarity, and drop a stale trend."""
    vote = _skew(state, state.block_frames)
    state.block_frames = 0
    if math.isfinite(vote):
        state.blocks = min(state.blocks + 1, POLARITY_MEMORY_BLOCKS)
        disturbed = state.trust > TRUSTED and state.likeness < CLEAR_LIKENESS
        weight = DISTURBED_VOTE if disturbed else 1.0
        state.skew += weight * (max(-1.0, min(vote, 1.0)) - state.skew) / state.blocks
        margin = POLARITY_MARGIN + POLARITY_EARLY_MARGIN / state.blocks
        if state.polarity == 0 or state.polarity * state.skew < -margin:
            state.polarity = math.copysign(1.0, state.skew)
            state.beats = 0
    if state.polarity == 0:
        state.cursor = state.frames
    if abs(state.trend) > STALE_TREND * state.largest_change:
        state.trend = 0.0
    state.largest_change = 0.0


@kernel
def _slope(state: State, frame: int) -> float:
    """The upright slope at a frame; 0 outside what has been seen since the last break."""
    if frame < 0 or frame >= state.frames:
        return 0.0
    slope: float = state.polarity * state.slopes[frame & (RING - 1)]
    return slope


@kernel
def _steepest(state: State, first: int, last: int) -> float:
    steepest = 0.0
    for frame in range(max(first, 0), min(last + 1, state.frames)):
        steepest = max(steepest, state.polarity * state.slopes[frame & (RING - 1)])
    return steepest


@kernel
def _median(three: Floats) -> float:
    median: float = max(min(three[0], three[1]), min(max(three[0], three[1]), three[2]))
    return median


@kernel
def _is_crest(state: State, frame: int) -> bool:
    slope = _slope(state, frame)
    return slope > 0 and slope > _slope(state, frame - 1) and slope >= _slope(state, frame + 1)


@kernel
def _is_beat(state: State, frame: int) -> bool:
    refractory = int(REFRACTORY_S * state.frame_hz)
    waited = frame - state.last_beat
    if waited <= refractory or not _is_crest(state, frame):
        return False
    strength = _slope(state, frame)
    patience = max(SHORTEST_PATIENCE_S * state.frame_hz, 2 * state.period)
    if waited > min(patience, LONGEST_PERIOD_S * state.frame_hz) or state.beats == 0:
        # The usual size is unknown or out of date, so the neighbourhood stands in for it.
        reach = int(DICROTIC_REACH_S * state.frame_hz)
        usual = _steepest(state, frame - reach, state.frames)
        if frame < reach and state.beats > 0:  # a break may have hidden this wave's main wave
            usual = max(usual, _median(state.strengths))
        needed = MAIN_WAVE_SHARE * usual
    else:
        steady = state.trust > TRUSTED and state.likeness >= CLEAR_LIKENESS
        period = state.proven_period if steady else state.period
        due = (waited / period - EARLY_PHASE) / (DUE_PHASE - EARLY_PHASE)
        share = EARLY_SHARE + (DUE_SHARE - EARLY_SHARE) * max(0.0, min(due, 1.0))
        needed = share * _median(state.strengths)
    look_ahead = int(LOOK_AHEAD_S * state.frame_hz)
    return (
        strength >= needed
        and strength >= _steepest(state, frame - refractory, frame + refractory)
        and strength >= FORERUNNER_SHARE * _steepest(state, frame, frame + look_ahead)
    )


@kernel
def _write_beat(state: State, frame: int, rows: Rows, row: int) -> None:
    strength = _slope(state, frame)
    centre = _upstroke_centre(state, frame)
    if state.beats == 0:
        state.strengths[0] = state.strengths[1] = state.strengths[2] = strength
    _cut_shape(state, centre)
    rows[row, CLARITY] = _clarity(state, _match_template(state), frame - state.last_beat, strength)
    _learn_rhythm(state, frame, strength)
    state.beats += 1
    state.rise += (_peak(state, frame) - centre - state.rise) / min(state.beats, RISE_MEMORY_BEATS)
    known = state.samples - 1
    at = state.origin + (centre + state.rise) * state.frame_samples - state.delay_samples
    state.last_at = min(max(at, state.last_at, state.origin), known)
    rows[row, AT] = state.last_at
    rows[row, KNOWN] = known
    rows[row, AFTER_BREAK] = state.after_break
    state.after_break = 0.0


@kernel
def _upstroke_centre(state: State, frame: int) -> float:
    """The centre of gravity of the steep part of the upstroke, in frames."""
    floor = UPSTROKE_FLOOR * _slope(state, frame)
    reach = int(LOOK_AHEAD_S * state.frame_hz)
    first = frame
    while first > frame - reach and _slope(state, first - 1) > floor:
        first -= 1
    mass = moment = 0.0
    for other in range(first, frame + reach + 1):
        excess = _slope(state, other) - floor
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
        before, after = _slope(state, other), _slope(state, other + 1)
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
            state.period = _median(state.periods)


@kernel
def _cut_shape(state: State, centre: float) -> None:
    """Resample the slope around a beat into `shape`, with mean 0 and length 1."""
    mean = 0.0
    for point in range(SHAPE_POINTS):
        position = centre + (point * SHAPE_STEP_S - SHAPE_BEFORE_S) * state.frame_hz
        frame = math.floor(position)
        before = _slope(state, frame)
        state.shape[point] = before + (position - frame) * (_slope(state, frame + 1) - before)
        mean += state.shape[point] * (1 / SHAPE_POINTS)
    power = 0.0
    for point in range(SHAPE_POINTS):
        state.shape[point] -= mean
        power += state.shape[point] * state.shape[point]
    scale = 1 / math.sqrt(power) if power > 0 else 0.0
    for point in range(SHAPE_POINTS):
        state.shape[point] *= scale


@kernel
def _match_template(state: State) -> float:
    """Correlate `shape` with the template of recent beats, and add it to the template."""
    match = power = twin = 0.0
    for point in range(SHAPE_POINTS):
        match += state.shape[point] * state.template[point]
        power += state.template[point] * state.template[point]
        twin += state.shape[point] * state.last_shape[point]
    likeness = match / math.sqrt(power) if power > 0 and state.beats > 0 else 0.0
    weight = max(
        TEMPLATE_WEIGHT * max(likeness * abs(likeness), STRANGER_SHARE), 1 / (state.beats + 1)
    )
    if twin > max(likeness, TWIN_LIKENESS):
        likeness, weight = twin, max(weight, TWIN_WEIGHT)
    for point in range(SHAPE_POINTS):
        state.template[point] += weight * (state.shape[point] - state.template[point])
        state.last_shape[point] = state.shape[point]
    return likeness


@kernel
def _misfit(strength: float, usual: float) -> float:
    return abs(strength - usual) / min(strength, usual)


@kernel
def _clarity(state: State, likeness: float, period: float, strength: float) -> float:
    """Weigh a beat's likeness with its size, its timing and the beats before it."""
    misfit = _misfit(strength, _median(state.strengths))
    if state.trust > 0:
        misfit = min(misfit, _misfit(strength, state.proven_strength))
    penalty = min(
        LEAST_SIZE_PENALTY + SIZE_PENALTY_PER_MISMATCH * (1 - likeness), MOST_SIZE_PENALTY
    )
    likeness = max(0.0, likeness - penalty * misfit)
    # Noise resembles a pulse now and then, but not several times running.
    state.likeness += (likeness - state.likeness) * (LIKENESS_MEMORY if state.beats > 2 else 1.0)
    score: float = min(likeness, (likeness + state.likeness) / 2)

    punctual = max(0.0, 1 - abs(period / state.proven_period - 1) / PUNCTUAL_SHARE)
    if period < math.inf:
        state.trust *= max(0.0, 1 - period / (TRUST_MEMORY_S * state.frame_hz))
    leniency = 1 + state.trust * (TRUSTED_TOLERANCE + PUNCTUAL_TOLERANCE * punctual)
    even = score > PROVING_LIKENESS and _misfit(period, state.period) < EVEN_SHARE
    state.even_run = state.even_run + 1 if even else 0
    if state.even_run >= (REPROVING_RUN if state.trust > TRUSTED else PROVING_RUN):
        state.trust += PROVING_WEIGHT * (1 - state.trust)
        weight = PROVING_WEIGHT / state.trust
        state.proven_period += weight * (period - state.proven_period)
        state.proven_strength += weight * (strength - state.proven_strength)
    mismatch = max(0.0, 1 - score) / MISMATCH_TOLERATED
    # Trust can make a beat just clear, but no clearer.
    lenient: float = min(1 - mismatch / leniency, CLEAR_BEAT)
    return max(0.0, 1 - mismatch, lenient)
