"""Which of a wearer's bands are off the skin, as their own signals show."""

import math
from collections.abc import Mapping

import numpy as np

from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.features.contact import CONTACT_WINDOW_S, is_off_skin, shows_pulse
from physio_stream.signals.stage import Rows

CONTACT_HISTORY_S: dict[StageOutput, int] = dict.fromkeys(
    ("beats", "eda", "motion", "temperature"), CONTACT_WINDOW_S
)
CONTACT_PERIOD_S = 10
_LEAST_PRESENT_S = 9.0
# A band goes on sending these from a desk. An ECG or intervals vouch for themselves.
_SILENCED = ("ppg", "eda", "hr")
_NO_ROWS = np.empty((0, 8))


class Contact:
    """Judges each device among `streams` that has a PPG or EDA. Only those are `bands`."""

    def __init__(self, streams: Mapping[tuple[str, str | None], Stream]) -> None:
        self._streams = streams
        self._off_s: dict[str, float] = {}
        self.bands: tuple[str, ...] = ()

    def add(self, stream: Stream) -> None:
        """Take note of a new one of the streams."""
        if stream.signal in ("ppg", "eda") and stream.device not in self.bands:
            self.bands += (stream.device,)

    def judge_if_due(self, tick_s: float) -> None:
        """Judge the window that ends at `tick_s`, once the stages have run up to it."""
        if tick_s % CONTACT_PERIOD_S == 0:
            for device in self.bands:
                if self._is_off(device, tick_s):
                    self._off_s[device] = tick_s

    def was_off(self, stream: Stream, since_s: float) -> bool:
        """Whether `stream` is of a band that was off the skin at some time after `since_s`."""
        return stream.signal in _SILENCED and self._off_s.get(stream.device, -math.inf) > since_s

    def _is_off(self, device: str, end_s: float) -> bool:
        beats, ppg_s = self._rows(device, "ppg", "beats"), self._present_s(device, "ppg", end_s)
        if ppg_s and shows_pulse(beats, end_s, ppg_s):
            return False
        eda, eda_s = self._rows(device, "eda", "eda"), self._present_s(device, "eda", end_s)
        motion = self._rows(device, "acc", "motion")
        temperature = self._rows(device, "temp", "temperature")
        return bool(ppg_s or eda_s) and is_off_skin(
            beats, eda, motion, temperature, end_s, ppg_s, eda_s
        )

    def _rows(self, device: str, signal: str, output: StageOutput) -> Rows:
        stream = self._streams.get((device, signal))
        return stream.buffers[output].rows if stream else _NO_ROWS

    def _present_s(self, device: str, signal: str, end_s: float) -> float:
        stream = self._streams.get((device, signal))
        present_s = stream.present_s(end_s - CONTACT_WINDOW_S, end_s) if stream else 0.0
        return present_s if present_s >= _LEAST_PRESENT_S else 0.0
