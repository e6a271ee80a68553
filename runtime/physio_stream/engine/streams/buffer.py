"""The recent rows of one stage, in seconds."""

import numpy as np

from physio_stream.features.series import expanded
from physio_stream.signals import rr_cleaning
from physio_stream.signals.rr_cleaning import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, KNOWN, Floats, Rows, TickMap, kernel, time_at


class RowBuffer:
    """Holds `rows` of so many `columns`, in time order. Old rows leave when room is needed."""

    __slots__ = ("_buffer", "rows")

    def __init__(self, columns: int) -> None:
        self._buffer = np.empty((0, columns))
        self.rows: Rows = self._buffer

    def append(self, new: Rows, ticks: TickMap, keep_from_s: float) -> None:
        """Add `new` rows, timed by `ticks`. Rows before `keep_from_s` are no longer needed."""
        count = len(self.rows)
        if count + len(new) >= len(self._buffer):
            self._buffer, count = _with_room(self._buffer, count, len(new), keep_from_s)
        self.rows = self._buffer[: _log_rows(new, ticks, self._buffer, count)]

    def for_series(self) -> Rows:
        """Rows that reach back far enough for a series."""
        return self.rows


class BeatBuffer(RowBuffer):
    """Takes a detector's rows, and holds graded intervals.

    A series may read `longer_s` further back than anything else. Of those beats it needs only the
    normal ones' time and length.
    """

    __slots__ = ("_earlier", "_earlier_count", "_longer_s", "_states")

    def __init__(self, longer_s: float, from_pulse: bool) -> None:
        super().__init__(rr_cleaning.COLUMNS)
        self._states = rr_cleaning.new_state(from_pulse)
        self._longer_s, self._earlier, self._earlier_count = longer_s, np.empty((0, 2)), 0

    def append(self, new: Rows, ticks: TickMap, keep_from_s: float) -> None:
        """Grade and add the `new` detections, as `RowBuffer.append` adds rows."""
        count = len(self.rows)
        if count + len(new) >= len(self._buffer):
            if self._longer_s > 0:
                self._keep_normal(keep_from_s)
            self._buffer, count = _with_room(self._buffer, count, len(new), keep_from_s)
        count = rr_cleaning.grade_beats(self._states, new, ticks, self._buffer, count)
        self.rows = self._buffer[:count]

    def for_series(self) -> Rows:
        """The rows, after the normal beats that are kept from before them."""
        return expanded(self._earlier[: self._earlier_count], self.rows)

    def _keep_normal(self, before_s: float) -> None:
        count, leaving = self._earlier_count, _count_before(self.rows, before_s)
        if count + leaving > len(self._earlier):
            from_s = before_s - self._longer_s
            self._earlier, count = _with_room(self._earlier, count, leaving, from_s)
        self._earlier_count = _log_normal(self.rows[:leaving], self._earlier, count)


def _with_room(buffer: Rows, count: int, wanted: int, keep_from_s: float) -> tuple[Rows, int]:
    """A buffer with those of `count` rows that are kept and room for more, and their number."""
    first = _count_before(buffer[:count], keep_from_s)
    kept, room = count - first, buffer
    least = (kept + wanted) * 17 // 16 + 12
    # A buffer that fits is used again, or the heap would fill with holes of every size.
    if not least <= len(buffer) <= least * 9 // 8 + 16:
        room = np.empty((least * 33 // 32 + 8, buffer.shape[1]))
    room[:kept] = buffer[first:count]
    return room, kept


@kernel
def _count_before(rows: Rows, time_s: float) -> int:
    count = 0
    while count < len(rows) and rows[count, AT] < time_s:
        count += 1
    return count


@kernel
def _log_rows(new: Rows, ticks: TickMap, buffer: Rows, count: int) -> int:
    for row in range(len(new)):
        for column in range(new.shape[1]):
            value = new[row, column]
            buffer[count + row, column] = time_at(ticks, value) if column in (AT, KNOWN) else value
    return count + len(new)


@kernel
def _log_normal(beats: Rows, normal: Floats, count: int) -> int:
    for row in range(len(beats)):
        if beats[row, GRADE] == NORMAL:
            normal[count, 0], normal[count, 1] = beats[row, AT], beats[row, INTERVAL]
            count += 1
    return count
