"""All of one wearer's streams, ranked by how far each is trusted."""

import numpy as np

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.streams.contact import Contact
from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.features.series import by_second
from physio_stream.signals import motion
from physio_stream.signals.stage import Floats, Rows

HEART_RANK = {"ecg": 0, "rr": 1, "ppg": 2, "hr": 3}
_NO_MOTION = np.empty((0, motion.COLUMNS))


class StreamSet:
    """A wearer's streams.

    Attributes:
        streams: Each stream, by its device and signal.
        by_output: The streams that give each stage output, best first. It is replaced, and not
            changed, when a stream is added.
        cardiac: The streams that give a heart rate, best first.
        logged: Those, and the oximeters: the streams that can show a night.
        contact: When each band was last off the skin.
    """

    def __init__(self) -> None:
        self.streams: dict[tuple[str, str | None], Stream] = {}
        self.by_output: dict[StageOutput, list[Stream]] = {}
        self.cardiac: list[Stream] = []
        self.logged: list[Stream] = []
        self.contact = Contact(self.streams)

    def add(self, stream: Stream) -> None:
        """Add `stream`, in place of any with the same device and signal."""
        self.streams[stream.device, stream.signal] = stream
        self.contact.add(stream)
        # By name too, so that the order of arrival decides nothing.
        ranked = sorted(
            self.streams.values(), key=lambda s: (HEART_RANK.get(s.signal, 4), s.device)
        )
        self.cardiac = [stream for stream in ranked if stream.signal in HEART_RANK]
        self.logged = self.cardiac + [stream for stream in ranked if stream.signal == "spo2"]
        self.by_output = {}
        for each in ranked:
            for output in each.buffers:
                self.by_output.setdefault(output, []).append(each)

    def advance(self) -> None:
        """Run every stream's stages over the samples that wait."""
        for stream in self.streams.values():
            stream.advance()

    def is_off(self) -> bool:
        """Whether every heart sensor and oximeter says that it is off the skin."""
        return all(stream.sensor_fault for stream in self.logged) and bool(self.logged)

    def oxygen(self, start_s: float, seconds: int) -> Floats:
        """The SpO2 of so many `seconds` from `start_s`, from the first oximeter that has any."""
        for stream in self.by_output.get("oxygen", ()):
            rows, known_s = stream.buffers["oxygen"].rows, start_s + seconds + LOOKAHEAD_S
            percent: Floats = by_second(rows, start_s, seconds, known_s)
            if not stream.fault and np.isfinite(percent).any():
                return percent
        return np.full(seconds, np.nan)

    def motion(self, start_s: float, end_s: float, device: str = "") -> Rows:
        """The motion rows for `start_s` to `end_s`: those of `device`, or else of another one."""
        rows = _NO_MOTION
        for stream in self.by_output.get("motion", ()):
            if (rows is _NO_MOTION or stream.device == device) and stream.present_s(start_s, end_s):
                rows = stream.buffers["motion"].rows
        return rows


def absence(streams: list[Stream], start_s: float, end_s: float) -> str | None:
    """The reason why none of `streams` has samples from `start_s` to `end_s`, if none has."""
    for stream in streams:
        if stream.present_s(start_s, end_s):
            return None
    if not any(stream.first_s < end_s for stream in streams):
        return "no_signal"
    return next((stream.fault for stream in streams if stream.fault), "gap")
