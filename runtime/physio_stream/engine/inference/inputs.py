"""What a model's card asks of a window, worked out once."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from physio_stream.engine.streams.stages import StageOutput
from physio_stream.errors import ModelError
from physio_stream.features.catalog import FEATURES, FeatureGroup
from physio_stream.models.card import EpochInput, FeatureInput, NightInput, SeriesInput, WindowSpec
from physio_stream.models.model import Model
from physio_stream.signals import device_readings, eda, motion, rr_cleaning, waveform


@dataclass(frozen=True, slots=True)
class Layout:
    """Where the series of a signal, as a card names it, is found."""

    output: StageOutput
    column: int
    row_rate_hz: float  # 0 for beats, and for readings that come at any rate


LAYOUTS: dict[str, Layout] = {
    "beats": Layout("beats", rr_cleaning.INTERVAL, 0.0),
    "ecg": Layout("ecg_waveform", waveform.VALUE, waveform.ECG.row_rate_hz),
    "ppg": Layout("ppg_waveform", waveform.VALUE, waveform.PPG.row_rate_hz),
    "hr": Layout("rates", device_readings.RATE_BPM, 0.0),
    "spo2": Layout("oxygen", device_readings.READING, 0.0),
    "acc": Layout("motion", motion.INTENSITY, 1.0),
    "resp": Layout("resp_waveform", waveform.VALUE, waveform.RESP.row_rate_hz),
    "eda": Layout("eda", eda.CONDUCTANCE, eda.ROW_RATE_HZ),
    "eda_foot": Layout("eda_foot", eda.CONDUCTANCE, eda.ROW_RATE_HZ),
}


class InputPlan:
    """What to compute for `spec` and where to put it, worked out once. `model` reads it.

    Attributes:
        needs: The stage outputs without which there is no window.
        outputs: Those, and the ones that optional inputs read.
        read_s: How far back each input reads a stage output.
        baselined: The groups of features, each with its window, that it compares with a baseline.
    """

    def __init__(self, spec: WindowSpec, model: Model | None = None) -> None:
        self.spec, self.model = spec, model
        self._name = f"model {model.id}" if model else "a window"
        self.inputs = [each for each in spec.inputs if not isinstance(each, EpochInput)]
        if len(self.inputs) < len(spec.inputs):
            raise ModelError(f"{self._name} reads epochs, as only sleep and night models do")
        self.picks = {
            spec.name: self._picks(spec) for spec in self.inputs if isinstance(spec, FeatureInput)
        }
        if model and {*model.card.proven, *model.card.proven_given_night} - set(model.card.labels):
            raise ModelError(f"{self._name} calls a mood proven that it does not give")
        self.night_measures = [
            name for spec in self.inputs if isinstance(spec, NightInput) for name in spec.measures
        ]
        windowed = [spec for spec in self.inputs if not isinstance(spec, NightInput)]
        self.baselined = dict.fromkeys(
            (group, spec.window_s)
            for spec in windowed
            for group, picks in self.picks.get(spec.name, {}).items()
            if (picks[:, 2] >= 0).any()
        )
        read = {spec.signal for spec in self.inputs if isinstance(spec, SeriesInput)}
        groups = [group for picks in self.picks.values() for group in picks]
        signals = {*self.spec.signals, *read, *(group.signal for group in groups)}
        self.outputs = {LAYOUTS[signal].output for signal in signals}
        self.outputs.update(cast(StageOutput, group.output) for group in groups)
        self.read_s = [(each, spec.window_s) for spec in windowed for each in self._read_by(spec)]
        self.needs = {LAYOUTS[signal].output for signal in self.spec.signals}

    def answers_whenever(self, other: "InputPlan") -> bool:
        """Whether this model asks no more of a wearer's signals than `other` does."""
        mine, theirs = self.spec, other.spec
        return (
            self.needs <= other.needs
            and mine.window_s <= theirs.window_s
            and mine.warm_up_s <= theirs.warm_up_s
            and mine.least_coverage <= theirs.least_coverage
        )

    def _read_by(self, spec: FeatureInput | SeriesInput) -> list[StageOutput]:
        if isinstance(spec, FeatureInput):
            return [cast(StageOutput, group.output) for group in self.picks[spec.name]]
        return ["beat_series" if spec.signal == "beats" else LAYOUTS[spec.signal].output]

    def _picks(self, spec: FeatureInput) -> dict[FeatureGroup, NDArray[np.int64]]:
        picks: dict[FeatureGroup, list[tuple[int, int, int, bool]]] = {}
        for slot, wanted in enumerate(spec.features):
            name, relative, percentile = wanted.partition("@")
            percent = percentile.removeprefix("recent")
            is_percentile = percent.isdecimal() and len(percent) < 3
            if name not in FEATURES or (relative and not is_percentile):
                problem = f"asks for {wanted!r}, a feature unknown to this release"
                raise ModelError(f"{self._name} {problem}")
            group, index = FEATURES[name]
            pick = slot, index, int(percent) if relative else -1, percent != percentile
            picks.setdefault(group, []).append(pick)
        return {group: np.array(rows, np.int64) for group, rows in picks.items()}
