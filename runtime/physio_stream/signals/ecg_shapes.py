"""What a peak of the ECG's envelope looks like: its R peak, prominence and likeness to beats."""

import math

from physio_stream.signals.ecg_state import RING_MASK, SHAPE_POINTS, TEMPLATES
from physio_stream.signals.stage import State, kernel

# The R peak is sought this far before the envelope's peak, which lags it.
SEARCH_FROM_S = 0.11
SEARCH_TO_S = 0.0
DEFLECTION_REACH_S = 0.04
POLARITY_LOYALTY = 0.3  # a deflection against the usual direction must be about twice as large
POLARITY_SWITCH = 0.15

SHAPE_STEP_S = 0.008
SHAPE_LEAD_S = 0.088
BACKGROUND_POINTS = 16
BACKGROUND_STEP_S = 0.035
MAX_PROMINENCE = 30.0

SAME_SHAPE = 0.85
TEMPLATE_GAIN = 0.1
SHARE_GAIN = 0.03
COMMON_SHARE = 0.15
SIZE_TOLERANCE = 0.5


@kernel
def locate(state: State, candidate: State, peak: int) -> None:
    """Time the dominant deflection before the envelope's `peak`, finer than one sample."""
    smooth = state.smooth
    reach = int(DEFLECTION_REACH_S * state.rate_hz + 0.5)
    last = min(peak - int(SEARCH_TO_S * state.rate_hz), state.now - reach)
    up = down = 0.0
    up_at = down_at = last
    for i in range(peak - int(SEARCH_FROM_S * state.rate_hz), last + 1):
        sides = smooth[(i - reach) & RING_MASK] + smooth[(i + reach) & RING_MASK]
        deflection = 2 * smooth[i & RING_MASK] - sides
        if deflection > up:
            up, up_at = deflection, i
        if -deflection > down:
            down, down_at = -deflection, i
    candidate.lean = (up - down) / (up + down) if up + down > 0 else 0.0
    upward = candidate.lean + POLARITY_LOYALTY * state.polarity > 0
    candidate.at = _summit(state, up_at if upward else down_at, 1.0 if upward else -1.0)


@kernel
def _summit(state: State, near: int, sign: float) -> float:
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
def measure_prominence(state: State, candidate: State) -> None:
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
def trace_shape(state: State, candidate: State) -> None:
    """Sample the band-passed signal around the R peak, on a grid that is the same at any rate."""
    band, shape = state.band, candidate.shape
    first = candidate.at - SHAPE_LEAD_S * state.rate_hz
    stride = SHAPE_STEP_S * state.rate_hz
    scale = 1 / candidate.height  # keeps any input within float32
    energy = 1e-12
    for point in range(SHAPE_POINTS):
        position = max(0.0, min(first + point * stride, state.now - 1.0))
        whole = int(position)
        left = band[whole & RING_MASK]
        value = (left + (position - whole) * (band[(whole + 1) & RING_MASK] - left)) * scale
        shape[point] = value
        energy += value * value
    scale = 1 / math.sqrt(energy)
    for point in range(SHAPE_POINTS):
        shape[point] *= scale


@kernel
def compare(state: State, candidate: State) -> None:
    """Find the template that the candidate resembles most, and how familiar it is."""
    templates, shape = state.templates, candidate.shape
    candidate.template, candidate.match, candidate.familiarity = 0, 0.0, 0.0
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
        misfit = (candidate.height - height) / (candidate.height + height)
        likeness = match - SIZE_TOLERANCE * abs(misfit)
        familiarity = likeness * min(1.0, share / COMMON_SHARE)
        candidate.familiarity = max(candidate.familiarity, familiarity)


@kernel
def learn_shape(state: State, beat: State) -> None:
    """Blend a beat into its template, or let it replace the rarest one."""
    templates, shares = state.templates, state.template_shares
    share_gain = max(SHARE_GAIN, 1 / (state.beats_seen + 1))
    slot, gain = beat.template, TEMPLATE_GAIN
    if beat.match < SAME_SHAPE:
        for other in range(TEMPLATES):
            if shares[other] < shares[slot]:
                slot = other
        shares[slot] = 0.0
    for other in range(TEMPLATES):
        shares[other] *= 1 - share_gain
    shares[slot] += share_gain
    gain = max(gain, share_gain / shares[slot])
    energy = 1e-12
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
