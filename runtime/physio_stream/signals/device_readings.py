"""Stages for values that a device has already computed, such as RR intervals and SpO2."""

import numpy as np

from physio_stream.signals import stage
from physio_stream.signals.stage import AT, KNOWN, Rows, Samples, State, kernel

READING = RATE_BPM = 2
RATE_COLUMNS = 3
REAL_BPM = (20.0, 250.0)
REAL_STEPS = (0.0, 600.0)  # more is a total, or the count of too long a time to be of use
REAL_CELSIUS = (1.0, 50.0)
REAL_OXYGEN_PERCENT = (50.0, 100.0)


class ReportedBeats:
    """Turns RR intervals into beats. It counts in ms, not samples, and a break takes no time."""

    def __init__(self) -> None:
        self._states = np.zeros(1, [("elapsed_ms", "f8"), ("running", "?")])

    def process(self, samples: Samples) -> Rows:
        """Take the next intervals in ms, and return a detection row for each beat."""
        rows = np.empty((2 * len(samples), stage.DETECTION_COLUMNS))
        return rows[: _sum_intervals(self._states, samples, rows)]


@kernel
def _sum_intervals(states: State, intervals_ms: Samples, rows: Rows) -> int:
    state = states[0]
    count = 0
    for interval_ms in intervals_ms:
        if not 0 < interval_ms < np.inf:
            state.running = False
            continue
        # A run's first interval gives two beats: the one that starts it too.
        for ends_interval in range(1 if state.running else 0, 2):
            state.elapsed_ms += ends_interval * np.float64(interval_ms)
            at_ms = state.elapsed_ms
            stage.write_detection(rows, count, at_ms, at_ms, 1.0, not ends_interval)
            count += 1
        state.running = True
    return count


class Readings:
    """Keeps the readings within the range `real`. Devices send 0 or 127 when they have none."""

    def __init__(self, real: tuple[float, float]) -> None:
        self._lowest, self._highest = real
        self._count = 0

    def process(self, samples: Samples) -> Rows:
        """Take the next readings, and return a row for each plausible one."""
        rows, first = np.empty((len(samples), RATE_COLUMNS)), self._count
        self._count += len(samples)
        return rows[: _keep_real(samples, first, self._lowest, self._highest, rows)]


@kernel
def _keep_real(samples: Samples, first: int, lowest: float, highest: float, rows: Rows) -> int:
    count = 0
    for index in range(len(samples)):
        if lowest <= samples[index] <= highest:
            rows[count, AT] = rows[count, KNOWN] = first + index
            rows[count, READING] = samples[index]
            count += 1
    return count
