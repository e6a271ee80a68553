"""The streams that a packet may simply extend, and the quickest way from a frame to each."""

from collections.abc import Callable, Iterator, Sequence

from physio_stream import wire
from physio_stream.engine.streams.frame_table import SAMPLE_BYTES, FrameTable, join
from physio_stream.engine.streams.sampled import Stream, StreamKey
from physio_stream.errors import PacketError

LEAST_STREAMS = 64  # fewer send too few frames in a batch to repay a call of the kernel
_TRIAL_FRAMES = 3  # a stream that is closed again sooner would not repay its row


class OpenStreams:
    """Holds streams by their `key`.

    Attributes:
        table: Where the samples of evenly spaced streams gather. Such a stream lags behind its row
            until it is drained, but it is never past its `report_at_s` unnoticed.
        may_gather: Whether streams may be given rows. A hub says no until it has the kernel.
    """

    def __init__(self) -> None:
        self.table = FrameTable(0)
        self.may_gather: Callable[[], bool] = lambda: True
        self._streams: dict[StreamKey, Stream] = {}

    def open(self, stream: Stream, report_at_s: float) -> None:
        """Let packets extend `stream`, unreported until it has passed `report_at_s`."""
        self._streams[stream.key], stream.report_at_s, stream.decoded = stream, report_at_s, 0

    def close(self, stream: Stream) -> None:
        """Bring `stream` up to date, and let no further packet extend it."""
        if self.find(stream.key):
            del self._streams[stream.key]

    def find(self, key: StreamKey) -> Stream | None:
        """The open stream with `key`, up to date and ready for `extend`."""
        stream = self._streams.get(key)
        if stream is not None and stream.row:
            self.table.remove(stream)
        return stream

    def extend(
        self, frames: Sequence[bytes], arrival_s: float
    ) -> Iterator[tuple[int, Stream | None]]:
        """Extend streams by `frames`, in order, and yield the index of each that needs more.

        With it comes the stream that it took past `report_at_s`, or None if it extends none.
        """
        from_msgpack, from_json = wire.decode_plain_msgpack, wire.decode_plain_json
        find, least_msgpack = self.find, wire.LEAST_MSGPACK
        gathers = len(self._streams) >= LEAST_STREAMS and self.may_gather()
        first, joined = 0, None
        while first < len(frames):
            if (table := self.table).is_used:
                joined = joined or join(frames)
                first, row, stop = table.take(joined, first, arrival_s)
                if stream := table.streams[row]:
                    table.drain(stream)
                    yield first - 1, stream
                    continue
            else:
                stop = len(frames)
            for index in range(first, stop):
                frame = frames[index]
                try:
                    p = from_msgpack(frame) if frame >= least_msgpack else from_json(frame)
                    stream = find((p.wearer, p.device, p.signal, p.rate, p.unit, p.replay))
                except (ValueError, PacketError):  # `feed` takes it, or says what is wrong
                    stream = None
                if stream is None or not stream.extend(p.values, p.t, arrival_s):
                    yield index, None
                    continue
                if gathers and frame >= least_msgpack:
                    stream.decoded += 1
                    if stream.decoded == _TRIAL_FRAMES:
                        self._add_row(stream, frame)
                if stream.passed_s > stream.report_at_s:
                    yield index, stream
            first = stop

    def _add_row(self, stream: Stream, frame: bytes) -> None:
        if not stream.is_even or len(frame) > SAMPLE_BYTES // 2:
            return
        if not (table := self.table).free:
            # The others get a row again after their next frames.
            for each in filter(None, table.streams):
                table.remove(each)
            self.table = FrameTable(max(len(table.free) * 5 // 4 + 1, len(self._streams)))
        self.table.add(stream, frame)
