"""Which peaks of the ECG's envelope are heartbeats, and how clear each one is.

Every peak earns evidence from its size and shape, and every interval from the rhythm so far. The
beats are the sequence of waiting peaks with the most of both (a Viterbi search with a fixed lag).
"""

import math

from physio_stream.signals.ecg_shapes import (
    compare,
    learn_shape,
    locate,
    measure_prominence,
    trace_shape,
)
from physio_stream.signals.ecg_state import MAX_CANDIDATES, NEVER, RECENT_BEATS
from physio_stream.signals.stage import AFTER_BREAK, AT, CLARITY, KNOWN, Rows, State, kernel

# A peak is decided at the first delay if it is plainly a beat, and otherwise at the second.
PROMPT_DELAY_S = 0.41
LATEST_DELAY_S = 0.91
PLAIN_EVIDENCE = 3.0
QUIET_NOISE = 0.3

# Heights, as shares of the usual beat's.
NEGLIGIBLE_HEIGHT = 0.1
NOISE_FLOOR = 0.15
HEIGHT_CEILING = 1.2
NOISE_GAIN = 0.15
LOST_AFTER_S = 2.1

# Evidence, in log odds.
NOISE_MARGIN = 2.0
HEIGHT_WEIGHT = 3.0
FAMILIAR_FROM = 0.6
FAMILIAR_WEIGHT = 10.0
RHYTHM_WEIGHT = 2.5
EARLY_BELOW = 0.7
EARLY_WEIGHT = 6.0
T_WAVE_WEIGHT = 4.0

REFRACTORY_S = 0.2
T_WAVE_UNTIL_S = 0.42
LONGEST_INTERVAL_S = 2.4
INTERVAL_GAIN = 0.2
IRREGULARITY_GAIN = 0.1
LEAST_IRREGULARITY = 0.06

HABIT_GAIN = 0.1


@kernel
def consider_peak(state: State, peak: int, height: float) -> None:
    """Describe the envelope's peak at position `peak`, and queue it unless it is negligible."""
    lost = state.now - state.last_at > LOST_AFTER_S * state.rate_hz
    negligible = height < NEGLIGIBLE_HEIGHT * state.beat_height and not lost
    if negligible or state.waiting == MAX_CANDIDATES:
        _learn_noise(state, height)
        return
    candidate = state.candidates[state.waiting]
    candidate.height, candidate.deferred = height, False
    locate(state, candidate, peak)
    if candidate.at < state.smooth_delay:
        return
    measure_prominence(state, candidate)
    trace_shape(state, candidate)
    compare(state, candidate)
    state.waiting += 1
    due = max(int(candidate.at + PROMPT_DELAY_S * state.rate_hz), state.learning_until)
    state.decision_due = min(state.decision_due, due)


@kernel
def decide(state: State, rows: Rows, ending: bool) -> None:
    """Settle the peaks whose time has come, or all of them when the run is `ending`."""
    candidates = state.candidates
    if state.beats_seen == 0 or state.now - state.last_at > LATEST_DELAY_S * state.rate_hz:
        _find_scale(state)
    _choose_sequence(state)
    quiet = state.noise_height < QUIET_NOISE * state.beat_height
    settled = 0
    for i in range(state.waiting):
        candidate = candidates[i]
        if ending or state.now >= int(candidate.at + LATEST_DELAY_S * state.rate_hz):
            settled = i + 1
        elif state.now >= int(candidate.at + PROMPT_DELAY_S * state.rate_hz):
            candidate.deferred = True
            if candidate.chosen and (quiet or candidate.evidence > PLAIN_EVIDENCE):
                settled = i + 1
    for i in range(settled):
        if candidates[i].chosen:
            _accept(state, candidates[i], rows)
        else:
            _learn_noise(state, candidates[i].height)
    state.waiting -= settled
    state.decision_due = NEVER
    for i in range(state.waiting):
        candidates[i] = candidates[i + settled]
        delay_s = LATEST_DELAY_S if candidates[i].deferred else PROMPT_DELAY_S
        due = int(candidates[i].at + delay_s * state.rate_hz)
        state.decision_due = min(state.decision_due, due)


@kernel
def _find_scale(state: State) -> None:
    """Take the size of beats from the waiting peaks: at the start, or when it has changed."""
    tallest = 0.0
    for i in range(state.waiting):
        tallest = max(tallest, state.candidates[i].height)
    lost = state.now - state.last_at > (LOST_AFTER_S + LATEST_DELAY_S) * state.rate_hz
    if state.beats_seen == 0 or lost:
        state.beat_height = tallest
        state.noise_height = min(state.noise_height, QUIET_NOISE * tallest)
        for i in range(RECENT_BEATS):
            state.recent_heights[i] = tallest


@kernel
def _choose_sequence(state: State) -> None:
    """Mark the waiting peaks that best continue the beats so far."""
    candidates = state.candidates
    best_score, best = 0.0, -1
    for i in range(state.waiting):
        candidate = candidates[i]
        candidate.evidence = _evidence(state, candidate)
        score, previous = _link(state, state.last_at, state.last_height, candidate), -1
        for j in range(i):
            earlier = candidates[j]
            linked = earlier.score + _link(state, earlier.at, earlier.height, candidate)
            if linked > score:
                score, previous = linked, j
        candidate.score, candidate.previous = score + candidate.evidence, previous
        candidate.chosen = False
        if candidate.score > best_score:
            best_score, best = candidate.score, i
    while best >= 0:
        candidates[best].chosen = True
        best = candidates[best].previous


@kernel
def _evidence(state: State, candidate: State) -> float:
    noise = max(state.noise_height, NOISE_FLOOR * state.beat_height)
    height = min(candidate.height, HEIGHT_CEILING * state.beat_height)
    size = HEIGHT_WEIGHT * math.log(height / (NOISE_MARGIN * noise))
    return float(size + FAMILIAR_WEIGHT * max(0.0, candidate.familiarity - FAMILIAR_FROM))


@kernel
def _link(state: State, earlier_at: float, earlier_height: float, candidate: State) -> float:
    """Log odds that the candidate is the next beat after an earlier one."""
    interval_s = (candidate.at - earlier_at) / state.rate_hz
    if interval_s < REFRACTORY_S:
        return -math.inf
    odds = 0.0
    if interval_s < T_WAVE_UNTIL_S:
        odds -= T_WAVE_WEIGHT * max(0.0, 1 - candidate.height / earlier_height)
    if state.interval_s > 0:
        ratio = interval_s / state.interval_s
        surprise = (ratio - 1) / (state.irregularity + LEAST_IRREGULARITY)
        odds += RHYTHM_WEIGHT / (1 + surprise * surprise)
        odds -= EARLY_WEIGHT * max(0.0, EARLY_BELOW - ratio)
    return odds


@kernel
def _learn_noise(state: State, height: float) -> None:
    height = min(height, state.beat_height)
    state.noise_height += NOISE_GAIN * (height - state.noise_height)


@kernel
def _accept(state: State, beat: State, rows: Rows) -> None:
    compare(state, beat)
    gain = max(HABIT_GAIN, 1 / (state.beats_seen + 1))
    state.consistency += gain * (beat.match - state.consistency)
    state.prominence += gain * (beat.prominence - state.prominence)
    clarity = _clarity(state, beat)
    if clarity > 0:
        row = state.rows_written
        within_run = (beat.at - state.smooth_delay + 0.5) * state.decimation - 0.5
        rows[row, AT] = state.run_first_sample + within_run
        rows[row, KNOWN] = state.samples_seen - 1
        rows[row, CLARITY] = clarity
        rows[row, AFTER_BREAK] = 1.0 if state.after_break else 0.0
        state.rows_written += 1
        state.after_break = False
    learn_shape(state, beat)
    _learn_rhythm(state, (beat.at - state.last_at) / state.rate_hz)
    _learn_height(state, beat.height)
    state.last_at, state.last_height = beat.at, beat.height
    state.beats_seen += 1


@kernel
def _clarity(state: State, beat: State) -> float:
    return float(min(1.0, (state.prominence - 3) / 4))


@kernel
def _learn_rhythm(state: State, interval_s: float) -> None:
    if interval_s > LONGEST_INTERVAL_S:
        return
    if state.interval_s == 0:
        state.interval_s = interval_s
    change = max(-0.3, min(0.3, interval_s / state.interval_s - 1))
    state.interval_s *= 1 + INTERVAL_GAIN * change
    state.irregularity += IRREGULARITY_GAIN * (abs(change) - state.irregularity)


@kernel
def _learn_height(state: State, height: float) -> None:
    """The usual height is the median of the last few, so that one artefact cannot move it."""
    heights = state.recent_heights
    heights[state.beats_seen % RECENT_BEATS] = height
    for i in range(RECENT_BEATS):
        below = above = 0
        for j in range(RECENT_BEATS):
            below += heights[j] < heights[i]
            above += heights[j] > heights[i]
        if max(below, above) <= RECENT_BEATS // 2:
            state.beat_height = heights[i]
