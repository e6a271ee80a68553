"""Gather samples from MessagePack frames without decoding each one.

A sender's frames differ only in their stamp and samples. The rest of a frame is its envelope. Once
one frame has been decoded and checked, a kernel takes those with the same envelope, and gathers
their samples in the stream's row of a table.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.engine.streams.sampled import Stream
from physio_stream.signals.stage import State, kernel

Bytes: TypeAlias = NDArray[np.uint8]
Joined: TypeAlias = tuple[Bytes, NDArray[np.int64]]  # frames end to end, and their bounds

SAMPLE_BYTES = 2944  # in a row: over a tick of a chest strap's ECG
_ENVELOPE_BYTES = 144
_PLACES_PER_ROW, _PROBES = 8, 4  # in the index from an envelope's hash to its row
_ROW = np.dtype(
    [
        *((name, "i8") for name in ("filled", "packets", "last_from")),
        *(
            (name, "f8")
            for name in ("earlier_s", "stamp_s", "arrival_s", "report_at_s", "origin_s")
        ),
        *((name, "f8") for name in ("exact_s", "passed_s", "ticks", "first_s", "tick_s")),
        *((name, "i8") for name in ("tick_bytes", "place", "envelope_bytes")),
        ("envelope", "u1", _ENVELOPE_BYTES),
        ("samples", "u1", SAMPLE_BYTES),
    ]
)
_ROW_BYTES = _ROW.itemsize
_REPORT_AT, _PLACE_AT, _SAMPLES_AT = (
    _ROW.fields[name][1]  # type: ignore[index]
    for name in ("report_at_s", "place", "samples")
)
_read_gathered = struct.Struct("3q3d").unpack_from
_read_envelope_place = struct.Struct("2q").unpack_from
_write_counts = struct.Struct("2q").pack_into
_write_time = struct.Struct("d").pack_into
_write_start = struct.Struct("7d2q").pack_into

_FIXSTR, _BIN8, _BIN16, _FLOAT64, _UINT32, _STR8 = 0xA0, 0xC4, 0xC5, 0xCB, 0xCE, 0xD9
# By its first byte, the size of an item without any data that it counts. Others are left to Python.
_ITEM_BYTES = np.zeros(256, np.int64)
_ITEM_BYTES[[*range(0x80), 0xC0, 0xC2, 0xC3]] = 1
_ITEM_BYTES[_FIXSTR : _FIXSTR + 32] = range(1, 33)
_ITEM_BYTES[[_BIN8, _BIN16, 0xCA, _FLOAT64, 0xCC, 0xCD, _UINT32, _STR8]] = 2, 3, 5, 9, 2, 3, 5, 2


class FrameTable:
    """Has room for so many `rows` of streams. A stream's `row` is 0 while it has none.

    What a row gathers reaches its stream with `drain`. Nothing else may move that stream on.

    Attributes:
        streams: The stream of each row, or None.
        free: The rows without a stream.
    """

    def __init__(self, rows: int) -> None:
        self._rows: State = np.zeros(rows + 1, _ROW)  # the first holds the envelope that was read
        self._memory = self._rows.view(np.uint8).data
        self._places = np.zeros(rows * _PLACES_PER_ROW + _PROBES, np.int32)
        self.streams: list[Stream | None] = [None] * (rows + 1)
        self.free = list(range(rows, 0, -1))

    @property
    def is_used(self) -> bool:
        """Whether any stream has a row."""
        return len(self.free) + 1 < len(self.streams)

    def add(self, stream: Stream, frame: bytes) -> None:
        """Give a free row to `stream`, which `frame` has just extended, if the kernel reads it."""
        memory, clock = self._memory, stream.sample_clock
        self.take(join([frame]), 0, 0.0)
        place, envelope_bytes = _read_envelope_place(memory, _PLACE_AT)
        taken = self._places[place : place + _PROBES].tolist()
        if envelope_bytes and 0 in taken:
            place += taken.index(0)
            self._places[place] = stream.row = self.free.pop()
            self.streams[stream.row], at = stream, stream.row * _ROW_BYTES
            memory[at + _PLACE_AT : at + _SAMPLES_AT] = memory[_PLACE_AT:_SAMPLES_AT]
            first_tick, first_s, tick_s, _ = clock.map
            times_s = stream.report_at_s, stream.origin_s, clock.exact_s, stream.passed_s
            ticks = clock.ticks - first_tick, first_s, tick_s, stream.tick_bytes
            _write_start(memory, at + _REPORT_AT, *times_s, *ticks, place)

    def remove(self, stream: Stream) -> None:
        """Drain the row of `stream`, and free it."""
        self.drain(stream)
        row, stream.row, stream.decoded = stream.row, 0, 0
        place, _ = _read_envelope_place(self._memory, row * _ROW_BYTES + _PLACE_AT)
        self._places[place], self.streams[row] = 0, None
        self.free.append(row)

    def take(self, frames: Joined, first: int, arrival_s: float) -> tuple[int, int, int]:
        """Take `frames` from the `first` on, until one brings its stream past `report_at_s`.

        Returns:
            The first frame that was not taken; that stream's row, or else 0; and the frame up to
            which the next ones must be decoded.
        """
        return _take(self._rows, self._places, frames[0], frames[1], first, arrival_s)

    def drain(self, stream: Stream) -> None:
        """Hand `stream` what its row has gathered."""
        memory, at = self._memory, stream.row * _ROW_BYTES
        head = _read_gathered(memory, at)
        if filled := head[0]:
            _write_counts(memory, at, 0, 0)
            data = memory[at + _SAMPLES_AT : at + _SAMPLES_AT + filled].tobytes()
            stream.take_exact(data, head[1:])

    def report_at(self, stream: Stream, time_s: float) -> None:
        """Set the `report_at_s` of `stream`, which need not have a row."""
        stream.report_at_s = time_s
        _write_time(self._memory, stream.row * _ROW_BYTES + _REPORT_AT, time_s)


def join(frames: Sequence[bytes]) -> Joined:
    """The `frames` as `FrameTable.take` reads them."""
    bounds = np.fromiter(accumulate(map(len, frames), initial=0), np.int64, len(frames) + 1)
    return np.frombuffer(b"".join(frames), np.uint8), bounds


@kernel
def _take(
    rows: State,
    places: NDArray[np.int32],
    frames: Bytes,
    bounds: NDArray[np.int64],
    first: int,
    arrival_s: float,
) -> tuple[int, int, int]:
    read = rows[0]
    for index in range(first, len(bounds) - 1):
        data_from, data_to = _read_frame(frames, bounds[index], bounds[index + 1], read)
        read.place %= len(places) - _PROBES + 1
        found = _find(rows, places, read)
        if not found:
            continue
        if index > first:
            return first, 0, index
        row, size = rows[found], data_to - data_from
        # The rule of `Stream.extend`.
        is_exact = abs(read.stamp_s - row.origin_s - row.passed_s) < row.exact_s
        if not (is_exact and 0 < size <= SAMPLE_BYTES - row.filled and size % row.tick_bytes == 0):
            return first, 0, first + 1
        source, target = frames[data_from:data_to], row.samples[row.filled :]
        for at in range(size):
            target[at] = source[at]
        row.packets, row.last_from, row.filled = row.packets + 1, row.filled, row.filled + size
        row.earlier_s, row.stamp_s, row.arrival_s = row.stamp_s, read.stamp_s, arrival_s
        row.ticks += size // row.tick_bytes
        row.passed_s = row.first_s + row.ticks * row.tick_s
        first += 1
        if row.passed_s > row.report_at_s:
            return first, found, first
    return first, 0, len(bounds) - 1


@kernel
def _find(rows: State, places: NDArray[np.int32], read: State) -> int:
    for place in range(read.place, read.place + _PROBES):
        row = rows[places[place]]
        if places[place] and row.envelope_bytes == read.envelope_bytes:
            differences = 0
            for at in range(_ENVELOPE_BYTES):
                differences |= row.envelope[at] ^ read.envelope[at]
            if not differences:
                return int(places[place])
    return 0


@kernel
def _read_frame(frames: Bytes, at: int, stop: int, read: State) -> tuple[int, int]:
    """Put the stamp, envelope and hash of a flat map in `read`, and return its samples' bounds.

    Of a frame that is anything else, the envelope has no bytes.
    """
    envelope, size, hashed, data_from, data_to = read.envelope, 0, 0, 0, 0
    for index in range(_ENVELOPE_BYTES):
        envelope[index] = 0
    read.envelope_bytes, is_key, is_stamp = 0, False, False
    while at < stop:
        head = frames[at]
        end = at + (_ITEM_BYTES[head] if size else head >> 4 == 8)
        if not at < end <= stop or (is_key and head >> 5 != _FIXSTR >> 5):
            return 0, 0
        number, kept_to = 0, end
        if is_stamp or head in (_BIN8, _BIN16, _STR8):
            for index in range(at + 1, end):
                number = number << 8 | frames[index]
            if is_stamp and head in (_FLOAT64, _UINT32):
                read.stamp_s = np.int64(number).view(np.float64) if head == _FLOAT64 else number
                kept_to = at
            elif is_stamp:
                return 0, 0
            elif head == _STR8:
                end = kept_to = end + number
            else:
                data_from, data_to, end, kept_to = end, end + number, end + number, at
        if end > stop or size + kept_to - at >= _ENVELOPE_BYTES:
            return 0, 0
        for index in range(at, kept_to):
            envelope[size] = frames[index]
            size, hashed = size + 1, hashed * 33 + frames[index]
        if kept_to == at:
            envelope[size], size = _BIN8, size + 1  # in the place of what was left out
        is_stamp = is_key and head == _FIXSTR + 1 and frames[at + 1] == 0x74  # "t"
        at, is_key = end, not is_key
    read.envelope_bytes, read.place = size, hashed * 0x2545F4914F6CDD1D >> 32 & 0x7FFFFFFF
    return data_from, data_to
