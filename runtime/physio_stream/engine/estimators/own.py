"""A kind that a user's own model brings, such as workload or pain."""

from functools import partial
from typing import Any

from physio_stream.engine.estimators.resting import RestingEstimator
from physio_stream.engine.inference.batches import ValuesOf, exclusive_values
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.engine.state.profile import BaselineKey, Baselines
from physio_stream.features.baseline import Baseline
from physio_stream.models.card import Card
from physio_stream.models.model import Model
from physio_stream.signals.stage import Floats


class OwnEstimator(RestingEstimator):
    """Its baselines are of the run alone, as in training, and leave those of stress as they are."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._baselines: Baselines = {}

    def _window(self, end_s: float, span_s: int) -> Window:
        return Window(self.stream_set, self._baselines, end_s, span_s)

    def _may_learn(self, unix_s: float) -> bool:
        return True

    def _learn(self, updates: list[tuple[BaselineKey, Floats]], unix_s: float) -> None:
        for key, values in updates:
            if key not in self._baselines:
                self._baselines[key] = Baseline(key[0])
            self._baselines[key].learn(values)

    def _values_of(self, model: Model, plan: InputPlan, window: Window, unix_s: float) -> ValuesOf:
        return partial(_values, model.card)


def _values(card: Card, row: list[float]) -> dict[str, Any] | None:
    values = exclusive_values(card, row)
    return values and {"label": card.labels[row.index(max(row))], **values}
