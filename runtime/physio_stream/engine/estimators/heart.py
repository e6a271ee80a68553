"""The `heart` kind: heart rate, its variability and the breathing rate."""

import math
from typing import ClassVar, TypeAlias

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.estimators.base import Estimator, as_quality
from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stream_set import StreamSet
from physio_stream.features import heart
from physio_stream.features.exertion import is_exercising
from physio_stream.features.heart import RATE_WINDOW_S, VARIABILITY_WINDOW_S
from physio_stream.features.ppg_rate import SPECTRAL_HISTORY_S, pulse_rate, spectral_rate
from physio_stream.features.respiration import breathing_rate
from physio_stream.signals.device_readings import RATE_BPM
from physio_stream.signals.stage import window_of

_Reading: TypeAlias = tuple[dict[str, float], float]  # the values and their quality


class HeartEstimator(Estimator):
    """Publishes from the best source that gives a rate; all of a message is from that source."""

    history_s: ClassVar = {
        **dict.fromkeys(("beats", "rates", "breaths", "motion"), VARIABILITY_WINDOW_S),
        "pulse_wave": SPECTRAL_HISTORY_S,
    }
    window_s = VARIABILITY_WINDOW_S

    def estimate(self, end_s: float) -> None:
        """Publish the heart's values for the minute up to `end_s`, or the reason for none."""
        streams = self.stream_set.cardiac
        reason = None
        for stream in streams:
            reading = read_heart(stream, self.stream_set, end_s)
            if isinstance(reading, str):
                if reason in (None, "gap"):
                    reason = reading
                continue
            values, quality = reading
            if "breaths" in self.stream_set.by_output:
                self._add_breathing(values, end_s)
            estimate = self.publish(end_s - self.window_s, end_s, values)
            estimate.quality, estimate.source = quality, stream.signal
            return
        if not self.report_absence(streams, end_s):
            self.publish_unavailable(end_s, reason or "gap")

    def _add_breathing(self, values: dict[str, float], end_s: float) -> None:
        for stream in self.stream_set.by_output["breaths"]:
            breaths = stream.buffers["breaths"].rows
            rate = breathing_rate(breaths, end_s - self.window_s, end_s, end_s + LOOKAHEAD_S)
            if not math.isnan(rate):
                values["breaths_per_min"] = round(rate, 1)
                return


def read_heart(stream: Stream, stream_set: StreamSet, end_s: float) -> _Reading | str:
    """The heart values of `stream` up to `end_s`, or the reason why it has none.

    `stream_set` supplies the wearer's motion.
    """
    age_s = end_s - stream.first_s
    if stream.fault:
        return stream.fault
    if age_s < RATE_WINDOW_S:
        return "warming_up" if age_s > 0 else "gap"
    start_s, known_s = end_s - RATE_WINDOW_S, end_s + LOOKAHEAD_S
    present_s = stream.present_s(start_s, end_s)
    if stream.signal == "hr":
        is_off = stream_set.contact.was_off(stream, start_s)
        return "no_contact" if is_off else _read_rates(stream, start_s, end_s, present_s)

    from_pulse = stream.signal == "ppg"
    beats = stream.buffers["beats"].rows
    rate_bpm, rmssd_ms, sdnn_ms, rejected_share, normal_s, irregular = heart.summarise_heart(
        beats, end_s, known_s, present_s, from_pulse
    )
    quality = normal_s / (age_s if age_s < VARIABILITY_WINDOW_S else VARIABILITY_WINDOW_S)
    if from_pulse:
        rate_bpm, quality = _read_pulse(stream, stream_set, end_s)
    elif stream.signal == "rr":
        # Without a waveform, an irregular or racing heart cannot be told from a strap's misreading.
        if irregular:
            return "irregular_rhythm"
        if heart.is_racing(beats, end_s - VARIABILITY_WINDOW_S, end_s, known_s):
            return "poor_signal"
    if math.isnan(rate_bpm):
        if stream_set.contact.was_off(stream, start_s):
            return "no_contact"
        if present_s < 0.9 * RATE_WINDOW_S:
            return "gap"
        if is_exercising(stream_set.motion(start_s, end_s, stream.device), start_s, end_s, known_s):
            return "moving"
        return "irregular_rhythm" if irregular else "poor_signal"

    values = {"hr_bpm": rate_bpm}
    if not math.isnan(rmssd_ms):
        values["rmssd_ms"], values["sdnn_ms"] = rmssd_ms, sdnn_ms
    if not math.isnan(rejected_share):
        values["rejected_share"] = rejected_share
    return values, as_quality(quality)


def _read_pulse(stream: Stream, stream_set: StreamSet, end_s: float) -> tuple[float, float]:
    motion = stream_set.motion(end_s - RATE_WINDOW_S, end_s, stream.device)
    known_s = end_s + LOOKAHEAD_S
    rate_bpm, quality = pulse_rate(stream.buffers["beats"].rows, motion, end_s, known_s)
    if math.isnan(rate_bpm):
        rate_bpm, quality = spectral_rate(stream.buffers["pulse_wave"].rows, motion, end_s, known_s)
    return round(rate_bpm, 2), quality


def _read_rates(stream: Stream, start_s: float, end_s: float, present_s: float) -> _Reading | str:
    rates_bpm = window_of(stream.buffers["rates"].rows, start_s, end_s, end_s)[:, RATE_BPM].tolist()
    if not rates_bpm:
        return "poor_signal" if stream.rate_hz and present_s * stream.rate_hz >= 1 else "gap"
    quality = len(rates_bpm) / max(RATE_WINDOW_S * (stream.rate_hz or 0), 1)
    return {"hr_bpm": round(sum(rates_bpm) / len(rates_bpm), 2)}, as_quality(quality)
