"""The `apnea` kind: the probability that a minute holds an apnea or a hypopnea."""

from functools import partial
from typing import Any

from physio_stream.engine.estimators.model import ModelEstimator
from physio_stream.engine.inference.batches import ValuesOf, exclusive_values
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.engine.night.epoch_log import LONGEST_NIGHT
from physio_stream.models.model import Model


class ApneaEstimator(ModelEstimator):
    """Keeps for the night the minutes of a model that cannot be run again on epoch records."""

    def _values_of(
        self, model: Model, plan: InputPlan, window: Window, unix_s: float
    ) -> ValuesOf | None:
        tracker = self.wearer.tracker
        if tracker is None or model not in tracker.models.live_only_apnea:
            return None
        return partial(self._keep, model, round(unix_s / 60))

    def _keep(self, model: Model, minute: int, row: list[float]) -> dict[str, Any] | None:
        if values := exclusive_values(model.card, row):
            minutes = self.wearer.profile.night.apnea_minutes.setdefault(model.id, {})
            minutes[minute] = values["probability"]
            if len(minutes) > LONGEST_NIGHT:  # twice a night's minutes
                del minutes[next(iter(minutes))]
        return values
