"""Describe a peak of the ECG's envelope: its R peak, prominence and match to QRS templates."""

import math

from physio_stream.signals.ecg.state import RING_MASK, SHAPE_POINTS, TEMPLATES
from physio_stream.signals.stage import Samples, State, kernel

# The R peak is sought this far before the envelope's peak, which lags it.
SEARCH_S = 0.09
DEFLECTION_REACH_S = 0.04
POLARITY_HYSTERESIS = 0.3  # a deflection against the usual direction must be about twice as large
POLARITY_SWITCH = 0.15  # the average lean the other way that changes the usual direction
TWO_SIDED = 0.5  # below this lean, either deflection may time the beat
DECISIVE_SIMILARITY = 0.8  # the similarity that settles which one does

QRS_REACH_S = 0.07
SETTLING_S = 0.15  # of the filters, at the start of a run

SHAPE_STEP_S = 0.008
SHAPE_LEAD_S = 0.088
SHAPE_LIMIT = 1e6  # keeps a shape beside a huge spike within float32
BACKGROUND_POINTS = 16
BACKGROUND_STEP_S = 0.035
MAX_PROMINENCE = 12.0

TINY = 1e-12  # keeps divisors above zero
SAME_SHAPE = 0.85  # correlation
TEMPLATE_GAIN = 0.1
SHARE_GAIN = 0.025
COMMON_SHARE = 0.1  # of recent beats; a rarer template counts for less
REJECTION_WEIGHT = 0.4
SIZE_TOLERANCE = 0.5
PROOF_WORTH = 0.008  # as a share of recent beats, for each of the first few clear ones
COUNTED_PROOFS = 4


@kernel
def describe(state: State, candidate: State, peak: int) -> None:
    """Fill in a candidate from the signal around the envelope's `peak`."""
    candidate.matched, candidate.fit = False, 0.0
    _locate(state, candidate, peak)
    _sample_shape(state, candidate)
    compare(state, candidate)
    tall = candidate.height > state.beat_height / 2
    # Where R and S are alike in size, the templates keep the choice the same from beat to beat.
    if tall and abs(candidate.lean) < TWO_SIDED and candidate.similarity < DECISIVE_SIMILARITY:
        for _ in range(2):  # the second turn undoes the first
            candidate.at, candidate.other_at = candidate.other_at, candidate.at
            _sample_shape(state, candidate)
            compare(state, candidate)
            if candidate.similarity > DECISIVE_SIMILARITY:
                break
    _measure_prominence(state, candidate)
    unfinished = peak == state.now or state.now - candidate.at < QRS_REACH_S * state.rate_hz
    candidate.cut_short = candidate.at < SETTLING_S * state.rate_hz or unfinished
    if tall or candidate.prominence > MAX_PROMINENCE / 2:
        _measure_return(state, candidate)
        _measure_abruptness(state, candidate)
    else:  # only averages over beats are used, and small peaks of low prominence are seldom beats
        candidate.returning, candidate.abruptness = state.returning, state.abruptness
        candidate.swings, candidate.in_band = state.swings, state.in_band


@kernel
def describe_match(state: State, candidate: State, slot: int, gain: float) -> None:
    """Fill in a candidate where the waveform of template `slot` fits, at `gain` times its size."""
    candidate.matched, candidate.cut_short, candidate.deferred = True, False, False
    candidate.template = slot
    candidate.height = max(gain, TINY) * state.template_heights[slot]
    _sample_shape(state, candidate)
    candidate.frequency_hz = _frequency_hz(state.templates[slot])  # noise would spoil its own


@kernel
def _locate(state: State, candidate: State, peak: int) -> None:
    """Time the dominant deflection before the envelope's `peak`, finer than one sample."""
    smooth = state.smooth
    reach = int(DEFLECTION_REACH_S * state.rate_hz + 0.5)
    last = min(peak, state.now - reach)
    up = down = 0.0
    up_at = down_at = last
    for i in range(peak - int(SEARCH_S * state.rate_hz), last + 1):
        over_left = smooth[i & RING_MASK] - smooth[(i - reach) & RING_MASK]
        over_right = smooth[i & RING_MASK] - smooth[(i + reach) & RING_MASK]
        if min(over_left, over_right) > up:
            up, up_at = min(over_left, over_right), i
        if -max(over_left, over_right) > down:
            down, down_at = -max(over_left, over_right), i
    candidate.lean = (up - down) / (up + down) if up + down > 0 else 0.0
    if state.beats_seen == 0 and candidate.height > 2 * state.beat_height:
        # Until there are beats, the tallest peak stands in, so that all are timed alike.
        state.polarity, state.beat_height = math.copysign(1.0, candidate.lean), candidate.height
    upward = candidate.lean + POLARITY_HYSTERESIS * state.polarity > 0
    crest, trough = _vertex(state, up_at, 1.0), _vertex(state, down_at, -1.0)
    candidate.at, candidate.other_at = (crest, trough) if upward else (trough, crest)


@kernel
def _vertex(state: State, near: int, sign: float) -> float:
    """The vertex of a parabola through the smooth signal's extreme at or beside `near`."""
    smooth = state.smooth
    for _ in range(3):
        top = sign * smooth[near & RING_MASK]
        rise = top - sign * smooth[(near - 1) & RING_MASK]
        fall = top - sign * smooth[(near + 1) & RING_MASK]
        if rise >= 0 and fall >= 0 and rise + fall > 0:
            return float(near + 0.5 * (rise - fall) / (rise + fall))
        near += 1 if rise > fall else -1
    return float(near)


@kernel
def _measure_return(state: State, candidate: State) -> None:
    """A QRS complex falls away on both sides of its peak, and a step on only one."""
    smooth = state.smooth
    centre, reach = int(candidate.at + 0.5), int(QRS_REACH_S * state.rate_hz)
    top = smooth[centre & RING_MASK]
    before = after = 0.0
    for i in range(1, reach + 1):
        before = max(before, abs(top - smooth[max(centre - i, 0) & RING_MASK]))
        after = max(after, abs(top - smooth[min(centre + i, state.now) & RING_MASK]))
    candidate.returning = min(before, after) / max(before, after) if before > 0 else 0.0


@kernel
def _measure_abruptness(state: State, candidate: State) -> None:
    """Look at the unfiltered samples, where a heart takes several to cover its range."""
    raw, reach = state.raw, int(QRS_REACH_S * state.rate_hz)
    centre = int(candidate.at - state.smooth_delay + 0.5)
    lowest = highest = previous = raw[(centre - reach) & RING_MASK]
    jump, travel, repeats = 0.0, 0.0, 0
    for i in range(centre - reach + 1, min(centre + reach, state.now) + 1):
        value = raw[i & RING_MASK]
        lowest, highest = min(lowest, value), max(highest, value)
        repeats += value == previous
        travel += abs(value - previous)
        jump, previous = max(jump, abs(value - previous)), value
    abruptness = jump / (highest - lowest)
    three_levels = repeats > reach and abruptness >= 0.5  # a last bit that flickers both ways
    candidate.abruptness = abruptness if abruptness <= 1 and not three_levels else 1.0
    measurable = abruptness <= 1 and travel < math.inf  # the samples may be flat, or overflow
    candidate.swings = travel / (highest - lowest) if measurable else 0.0
    candidate.in_band = min(1.0, candidate.height / (highest - lowest)) if measurable else 0.0


@kernel
def _measure_prominence(state: State, candidate: State) -> None:
    """Compare the height with the quieter part of the last half second's envelope."""
    envelope = state.envelope
    stride = int(BACKGROUND_STEP_S * state.rate_hz + 0.5)
    points = min(BACKGROUND_POINTS, state.now // stride)
    total = 0.0
    for i in range(points):
        total += envelope[(state.now - i * stride) & RING_MASK]
    mean = total / points
    quiet_total, quiet_points = 0.0, 0
    for i in range(points):
        value = envelope[(state.now - i * stride) & RING_MASK]
        quiet_total += value * (value <= mean)
        quiet_points += value <= mean
    prominence = candidate.height * quiet_points / quiet_total
    candidate.prominence = prominence if prominence < MAX_PROMINENCE else MAX_PROMINENCE


@kernel
def _sample_shape(state: State, candidate: State) -> None:
    """Sample the band-passed signal around the R peak, on a grid that is the same at any rate."""
    band, shape = state.band, candidate.shape
    first = candidate.at - SHAPE_LEAD_S * state.rate_hz
    stride = SHAPE_STEP_S * state.rate_hz
    scale = 1 / candidate.height
    energy = TINY
    for point in range(SHAPE_POINTS):
        position = max(0.0, min(first + point * stride, state.now - 1.0))
        whole = int(position)
        left = band[whole & RING_MASK]
        value = (left + (position - whole) * (band[(whole + 1) & RING_MASK] - left)) * scale
        value = max(-SHAPE_LIMIT, min(SHAPE_LIMIT, value))
        shape[point] = value
        energy += value * value
    scale = 1 / math.sqrt(energy)
    for point in range(SHAPE_POINTS):
        shape[point] *= scale
    candidate.frequency_hz = _frequency_hz(shape)


@kernel
def _frequency_hz(shape: Samples) -> float:
    slope_energy = TINY
    for point in range(1, SHAPE_POINTS):
        slope_energy += (shape[point] - shape[point - 1]) ** 2
    return math.sqrt(slope_energy) / (math.tau * SHAPE_STEP_S)


@kernel
def compare(state: State, candidate: State) -> None:
    """Find the template that the candidate resembles most, and its `similarity` to common beats."""
    templates, shape = state.templates, candidate.shape
    candidate.template, candidate.match, candidate.similarity = 0, 0.0, 0.0
    for slot in range(TEMPLATES):
        share = state.template_shares[slot]
        if share == 0:
            continue
        match = templates[slot, 0] * shape[0]
        for point in range(1, SHAPE_POINTS):
            match += templates[slot, point] * shape[point]
        if match > candidate.match:
            candidate.template, candidate.match = slot, match
        height = state.template_heights[slot]
        size_error = (candidate.height - height) / (candidate.height + height)
        sized_match = match - SIZE_TOLERANCE * abs(size_error)
        penalty = REJECTION_WEIGHT * rejected_share(state, slot)
        similarity = sized_match * min(1.0, share / COMMON_SHARE) - penalty
        candidate.similarity = max(candidate.similarity, similarity)


@kernel
def odd_shape(state: State, beat: State) -> float:
    """Return how far `beat` differs from the commonest template, from 0 (not at all) to 1."""
    slot = 0
    for other in range(TEMPLATES):
        if state.template_shares[other] > state.template_shares[slot]:
            slot = other
    if state.template_shares[slot] == 0:
        return 0.0
    match = 0.0
    for point in range(SHAPE_POINTS):
        match += state.templates[slot, point] * beat.shape[point]
    height = state.template_heights[slot]
    size_error = (beat.height - height) / (beat.height + height)
    return float(min(1.0, max(0.0, 1 - match) + 2 * size_error**2))


@kernel
def rejected_share(state: State, slot: int) -> float:
    """Return the share that was rejected, of the recent peaks that fitted template `slot`."""
    rejections = state.template_rejections[slot]
    return float(rejections / (rejections + state.template_shares[slot] + TINY))


@kernel
def learn_rejection(state: State, rejected: State) -> None:
    """Count a `rejected` peak against the template it fits, which becomes weaker evidence."""
    if (
        rejected.match > SAME_SHAPE
        and rejected.height > state.template_heights[rejected.template] / 2
    ):
        state.template_rejections[rejected.template] += SHARE_GAIN


@kernel
def count_beat(state: State, slot: int) -> float:
    """Add a beat to the share of template `slot`, and return the beat's weight in all shares."""
    gain = max(SHARE_GAIN, 1 / (state.beats_seen + 1))
    for other in range(TEMPLATES):
        state.template_shares[other] *= 1 - gain
        state.template_rejections[other] *= 1 - gain
    state.template_shares[slot] += gain
    return float(gain)


@kernel
def _worth(state: State, slot: int) -> float:
    """A proven shape, such as a rare ectopic beat's, outlasts those that noise left."""
    proofs = min(state.template_proofs[slot], COUNTED_PROOFS)
    return float(state.template_shares[slot] + PROOF_WORTH * proofs)


@kernel
def learn_shape(state: State, beat: State) -> None:
    """Blend a beat into its template, or let it replace the rarest one."""
    templates, shares = state.templates, state.template_shares
    slot, gain = beat.template, TEMPLATE_GAIN
    if beat.match < SAME_SHAPE:
        for other in range(TEMPLATES):
            if _worth(state, other) < _worth(state, slot):
                slot = other
        shares[slot] = state.template_rejections[slot] = 0.0
        state.template_proofs[slot], beat.template = 0.0, slot
    share_gain = count_beat(state, slot)
    gain = max(gain, share_gain / shares[slot])
    energy = TINY
    for point in range(SHAPE_POINTS):
        templates[slot, point] += gain * (beat.shape[point] - templates[slot, point])
        energy += templates[slot, point] ** 2
    scale = 1 / math.sqrt(energy)
    for point in range(SHAPE_POINTS):
        templates[slot, point] *= scale
    height = state.template_heights[slot]
    similar_size = gain < 1 and 0.25 * height < beat.height < 4 * height
    state.template_heights[slot] = (
        height + gain * (beat.height - height) if similar_size else beat.height
    )

    state.lean += max(TEMPLATE_GAIN, share_gain) * (beat.lean - state.lean)
    if state.polarity == 0 or state.lean * state.polarity < -POLARITY_SWITCH:
        state.polarity = math.copysign(1.0, state.lean)
