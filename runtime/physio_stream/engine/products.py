"""Which stages make what from each signal."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from physio_stream.engine.log import BeatLog, Log
from physio_stream.signals import breathing, motion, pulse_wave, reported, skin, trace
from physio_stream.signals.ecg import EcgBeats
from physio_stream.signals.ppg import PulseBeats
from physio_stream.signals.stage import Stage

Product: TypeAlias = Literal[
    "beats",
    "beat_series",  # no log of its own: how far back that of beats can give a series
    "pulse_wave",
    "rates",
    "oxygen",
    "eda",
    "eda_foot",
    "breaths",
    "motion",
    "ecg_trace",
    "ppg_trace",
    "eda_trace",
    "eda_foot_trace",
    "resp_trace",
]


class _Maker(NamedTuple):
    product: Product
    new_stage: Callable[[float], Stage]
    columns: int = 0  # none for beats, which have a log of their own


def _trace(product: Product, design: trace.Design) -> _Maker:
    return _Maker(product, partial(trace.Trace, design), trace.COLUMNS)


def _readings(product: Product, real: tuple[float, float]) -> _Maker:
    return _Maker(product, lambda _: reported.Readings(real), reported.RATE_COLUMNS)


_MAKERS = {
    "ecg": [_Maker("beats", EcgBeats), _trace("ecg_trace", trace.ECG)],
    "ppg": [
        _Maker("beats", PulseBeats),
        _Maker("pulse_wave", pulse_wave.PulseWave, pulse_wave.COLUMNS),
        _trace("ppg_trace", trace.PPG),
    ],
    "rr": [_Maker("beats", lambda _: reported.ReportedBeats())],
    "hr": [_readings("rates", reported.REAL_BPM)],
    "spo2": [_readings("oxygen", reported.REAL_OXYGEN_PERCENT)],
    "eda": [_Maker("eda", skin.Skin, skin.COLUMNS), _trace("eda_trace", trace.EDA)],
    "eda_foot": [_Maker("eda_foot", skin.Skin, skin.COLUMNS), _trace("eda_foot_trace", trace.EDA)],
    "resp": [
        _Maker("breaths", breathing.Breaths, breathing.COLUMNS),
        _trace("resp_trace", trace.RESP),
    ],
    "acc": [_Maker("motion", motion.Motion, motion.COLUMNS)],
}


def new_stages(
    signal: str, rate_hz: float, history_s: Mapping[Product, int]
) -> dict[Product, tuple[Stage, Log]]:
    """For the products that have a history."""
    longer_s = history_s.get("beat_series", 0) - history_s.get("beats", 0)
    return {
        maker.product: (
            maker.new_stage(rate_hz),
            Log(maker.columns) if maker.columns else BeatLog(longer_s),
        )
        for maker in _MAKERS.get(signal, ())
        if maker.product in history_s
    }
