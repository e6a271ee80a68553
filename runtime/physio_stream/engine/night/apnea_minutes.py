"""A night's apnea minutes, each from the best model that its signals allow."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.inference.batches import predict
from physio_stream.engine.night.epoch_log import EpochLog
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.state.night import LiveMinutes
from physio_stream.engine.steps import Steps
from physio_stream.features.epochs import summaries
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.features.heart import judge_beats
from physio_stream.features.series import second_rows, series
from physio_stream.models.card import Card, SeriesInput
from physio_stream.models.model import Model
from physio_stream.signals.device_readings import READING
from physio_stream.signals.rr_cleaning import INTERVAL
from physio_stream.signals.stage import AT, Floats, Samples, window_of

_MINUTE = 60 // EPOCH_S
_LOT = 64  # windows that are held at once


class ApneaMinutes(NamedTuple):
    """Each minute's `probability`, or NaN, and the minutes that each model answered, best first."""

    probability: Floats
    by_model: dict[Model, NDArray[np.bool_]]


def minute_ends(first: int, stop: int) -> range:
    """The epoch after each whole clock minute of the epochs from `first` up to `stop`."""
    return range(first + first % _MINUTE + _MINUTE, stop + 1, _MINUTE)


def apnea_minutes(
    epoch_log: EpochLog, ends: range, models: NightModels, live: LiveMinutes
) -> Steps[ApneaMinutes]:
    """The probability of apnea in the minutes up to each of the epochs `ends`.

    `live` has the minutes of those of `models` that cannot be run on `epoch_log`.
    """
    found = ApneaMinutes(np.full(len(ends), np.nan), {})
    signals = _RecordedSignals(epoch_log)
    for model in models.apnea:
        is_open = np.isnan(found.probability)
        wanted = np.array(ends, int)[is_open].tolist()
        if model in models.live_only_apnea:
            kept = live.get(model.id, {})
            found.probability[is_open] = [kept.get(end // _MINUTE, np.nan) for end in wanted]
        else:
            found.probability[is_open] = yield from signals.predict(model, wanted)
        if (answered := is_open & np.isfinite(found.probability)).any():
            found.by_model[model] = answered
    return found


class _RecordedSignals:
    """The beats and SpO2 of an epoch log, timed in seconds from its start."""

    def __init__(self, epoch_log: EpochLog) -> None:
        span = epoch_log.first, epoch_log.stop
        self._first = epoch_log.first
        self._irregular = epoch_log.table(*span)[:, summaries.IRREGULAR]
        self._rows = {
            "beats": epoch_log.beat_log(*span),
            "spo2": second_rows(epoch_log.oxygen(*span), 0.0),
        }

    def predict(self, model: Model, ends: list[int]) -> Steps[Floats]:
        """The probability of apnea in the minute up to each of the epochs `ends`, or NaN."""
        card, found = model.card, np.full(len(ends), np.nan)
        specs = [spec for spec in card.inputs if isinstance(spec, SeriesInput)]
        ends_s = [float(EPOCH_S * (end - self._first)) for end in ends]
        usable = [minute for minute, end_s in enumerate(ends_s) if self._is_usable(card, end_s)]
        for first in range(0, len(usable), _LOT):
            yield
            lot = usable[first : first + _LOT]
            windows = [[self._series(s, ends_s[m] + card.lookahead_s) for s in specs] for m in lot]
            found[lot] = 1 - predict(model, windows)[:, 0]
        return found

    def _is_usable(self, card: Card, end_s: float) -> bool:
        return all(
            self._measured_s(signal, end_s) >= 60 * card.least_coverage
            and end_s - self._rows[signal][0, AT] >= card.warm_up_s
            for signal in card.signals
        )

    def _measured_s(self, signal: str, end_s: float) -> float:
        rows = self._rows[signal]
        if signal == "spo2":
            return len(window_of(rows, end_s - 60, end_s, end_s))
        if self._irregular[round(end_s / EPOCH_S) - 1]:
            return 0.0
        return float(judge_beats(rows, end_s - 60, end_s, end_s)[0])

    def _series(self, spec: SeriesInput, end_s: float) -> Samples:
        column, reach_s = (READING, 1.0) if spec.signal == "spo2" else (INTERVAL, 0.0)
        rows, known_s = self._rows[spec.signal], end_s + LOOKAHEAD_S
        return series(rows, column, reach_s, end_s, known_s, spec.rate_hz, spec.steps)
