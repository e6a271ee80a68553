"""The recent rows of one stage, in seconds."""

import numpy as np

from physio_stream.signals import intervals
from physio_stream.signals.stage import AT, KNOWN, Rows, TickMap, kernel, time_at


class Log:
    """`rows` is in time order. Old rows leave only when their room is needed."""

    __slots__ = ("_buffer", "rows")

    def __init__(self, columns: int) -> None:
        self._buffer = np.empty((0, columns))
        self.rows: Rows = self._buffer

    def append(self, new: Rows, ticks: TickMap, keep_from_s: float) -> None:
        count = len(self.rows)
        if count + len(new) >= len(self._buffer):
            count = self._make_room(len(new), keep_from_s)
        self.rows = self._buffer[: self._write(new, ticks, count)]

    def _write(self, new: Rows, ticks: TickMap, count: int) -> int:
        return _log_rows(new, ticks, self._buffer, count)

    def _make_room(self, wanted: int, keep_from_s: float) -> int:
        kept = self.rows[self.rows[:, AT].searchsorted(keep_from_s) :]
        self._buffer = np.empty(((len(kept) + wanted) * 9 // 8 + 64, kept.shape[1]))
        self._buffer[: len(kept)] = kept
        return len(kept)


class BeatLog(Log):
    """Takes a detector's rows, and holds graded intervals."""

    __slots__ = ("_states",)

    def __init__(self) -> None:
        super().__init__(intervals.COLUMNS)
        self._states = intervals.new_state()

    def _write(self, new: Rows, ticks: TickMap, count: int) -> int:
        return intervals.log_beats(self._states, new, ticks, self._buffer, count)


@kernel
def _log_rows(new: Rows, ticks: TickMap, log: Rows, count: int) -> int:
    for row in range(len(new)):
        for column in range(new.shape[1]):
            value = new[row, column]
            log[count + row, column] = time_at(ticks, value) if column in (AT, KNOWN) else value
    return count + len(new)
