"""How hard and how rhythmically the wearer moves, from a three-axis accelerometer.

Every measure sums over the axes, so none depends on how the sensor is turned.
"""

import math

import numpy as np

from physio_stream.signals.hints import prefetch
from physio_stream.signals.stage import AT, KNOWN, Rows, Samples, State, kernel

INTENSITY = 2  # RMS of this second's acceleration without gravity, in g
CADENCE_HZ = 3  # how often the movement repeats (steps, strides or pedal turns), or 0
RHYTHM = 4  # 0 to 1: how exactly the last few seconds repeat
COLUMNS = 5

AXES = 3
FRAME_RATE_HZ = 16.0  # samples are averaged into frames, at most this many a second
GRAVITY_HZ = 0.3
LAGS = 32  # frames: 2 s or more, which holds a slow stride
MOST_FRAMES = 18  # in one second
RHYTHM_MEMORY = 0.8  # per second
RHYTHMIC = 0.25  # the least `RHYTHM` that has a cadence
SHORTER_PERIOD_SHARE = 0.8  # a movement repeats at multiples of its period too; prefer the first
STILL_G = 0.004  # sensor noise; weaker movement counts for less in the rhythm
LARGEST_G = 64.0  # no wearable measures more, so more is a break

_STATE = np.dtype(
    [
        ("rate_hz", "f8"),
        ("frame_samples", "i8"),
        ("samples", "i8"),
        ("second_end", "f8"),  # in samples
        ("filled", "i8"),  # samples in the unfinished frame
        ("frames", "i8"),  # in this second
        ("settled", "i8"),
        ("totals", "f8", AXES),
        ("gravity", "f8", AXES),
        ("correlation", "f8", LAGS),
        ("products", "f4", LAGS),
        ("history", "f4", (AXES, MOST_FRAMES + LAGS)),  # newest first
    ]
)


class Motion:
    """Measures movement once a second, in unbroken signal. `AT` and `KNOWN` count triples."""

    def __init__(self, rate_hz: float) -> None:
        self._states = np.zeros(1, _STATE)
        state = self._states[0]
        state["rate_hz"] = state["second_end"] = rate_hz
        state["frame_samples"] = math.ceil(rate_hz / (FRAME_RATE_HZ + 0.5))
        self._second_values = AXES * int(rate_hz)

    def process(self, samples: Samples) -> Rows:
        """Take x, y and z interleaved, in g and in whole triples; return rows of `COLUMNS`."""
        rows = np.empty((len(samples) // self._second_values + 1, COLUMNS))
        return rows[: _measure(self._states, samples, rows)]


@kernel
def _measure(states: State, samples: Samples, rows: Rows) -> int:
    prefetch(states)
    state = states[0]
    count = 0
    for index in range(0, len(samples) - AXES + 1, AXES):
        x, y, z = samples[index], samples[index + 1], samples[index + 2]
        state.samples += 1
        if not x * x + y * y + z * z < LARGEST_G * LARGEST_G:
            _restart(state)
            continue
        state.totals[0] += x
        state.totals[1] += y
        state.totals[2] += z
        state.filled += 1
        if state.filled == state.frame_samples:
            _close_frame(state)
        if state.samples >= state.second_end:
            rows[count, AT] = rows[count, KNOWN] = state.samples - 1
            rows[count, INTENSITY] = _close_second(state)
            rows[count, CADENCE_HZ], rows[count, RHYTHM] = _rhythm(state)
            count += 1
    return count


@kernel
def _restart(state: State) -> None:
    state.second_end = state.samples + state.rate_hz
    state.totals[0] = state.totals[1] = state.totals[2] = 0.0
    state.filled = state.frames = 0
    if state.settled:
        state.settled = 0
        for lag in range(LAGS):
            state.correlation[lag] = 0.0
            for axis in range(AXES):
                state.history[axis, MOST_FRAMES + lag] = 0.0


@kernel
def _close_frame(state: State) -> None:
    weight = math.tau * GRAVITY_HZ * state.frame_samples / state.rate_hz
    scale = 1 / state.frame_samples
    state.frames += 1
    for axis in range(AXES):
        mean = state.totals[axis] * scale
        state.totals[axis] = 0.0
        gravity = state.gravity[axis] if state.settled else mean
        # Half the step is taken first, which makes the gain 1 well above the corner.
        movement = (mean - gravity) * (1 - weight / 2)
        state.gravity[axis] = gravity + weight * movement
        # Rounding away what no sensor resolves keeps slow subnormal numbers out of the products.
        state.history[axis, MOST_FRAMES - state.frames] = (movement + 1e3) - 1e3
    state.filled = 0
    state.settled = 1


@kernel
def _close_second(state: State) -> float:
    """Add this second to the running autocorrelation; return its intensity."""
    newest = MOST_FRAMES - state.frames
    history, products = state.history, state.products
    for lag in range(LAGS):
        products[lag] = 0.0
    for frame in range(newest, MOST_FRAMES):
        at = max(frame, 0)  # shows the compiler that no index is negative, so it can vectorise
        x, y, z = history[0, at], history[1, at], history[2, at]
        for lag in range(LAGS):
            then = at + lag
            products[lag] += x * history[0, then] + y * history[1, then] + z * history[2, then]
    # Scaled by its largest product, each second has one vote and a jolt cannot outweigh the rest.
    largest = state.frames * STILL_G * STILL_G
    for lag in range(LAGS):
        largest = max(largest, abs(products[lag]))
    scale = (1 - RHYTHM_MEMORY) / largest
    for lag in range(LAGS):
        state.correlation[lag] = RHYTHM_MEMORY * state.correlation[lag] + scale * products[lag]
    for axis in range(AXES):
        for lag in range(LAGS - 1, -1, -1):
            history[axis, MOST_FRAMES + lag] = history[axis, max(newest, 0) + lag]
    intensity = math.sqrt(products[0] / state.frames)
    state.frames = 0
    state.second_end += state.rate_hz
    return intensity


@kernel
def _rhythm(state: State) -> tuple[float, float]:
    """The cadence in Hz, and the height of the autocorrelation's peak above its earlier trough."""
    correlation = state.correlation
    best = period = trough = 0.0
    for lag in range(2, LAGS - 1):
        before, here, after = correlation[lag - 1], correlation[lag], correlation[lag + 1]
        trough = min(trough, before)
        if trough < 0 and here > before and here >= after:
            shift = (after - before) / (2 * (2 * here - before - after))
            height = here + shift * (after - before) / 4
            if SHORTER_PERIOD_SHARE * height > best:
                best, period = height, lag + shift
    cadence_hz = state.rate_hz / (state.frame_samples * period) if best >= RHYTHMIC else 0.0
    return cadence_hz, min(best, 1.0)
