"""The `trend` kind: last night and the last week against the wearer's own normal."""

from collections.abc import Sequence

import msgspec

from physio_stream.engine.estimators.base import Estimator, Needs
from physio_stream.engine.night.history import is_nap
from physio_stream.engine.night.trend import HISTORY_S, MOST_EARLIER, trend
from physio_stream.engine.publisher import Publisher, withdraw
from physio_stream.engine.state.storage import Storage
from physio_stream.errors import HubError
from physio_stream.kinds import PROVISIONAL, Kind
from physio_stream.models.model import Model
from physio_stream.wire import Estimate

_MOST_NIGHTS = 4 * MOST_EARLIER  # of several sensors, and with the provisional ones
_MOST_UNSTORED = MOST_EARLIER + 14


class TrendEstimator(Estimator):
    """Stands for the kind in an engine's configuration. `NightHistory` publishes it."""

    uses_models = True

    @classmethod
    def needs(cls, kind: Kind, models: Sequence[Model]) -> Needs:
        """The nights."""
        return Needs({}, has_windows=False, kinds=("night",))


class NightHistory:
    """One wearer's nights: those in `storage`, imported ones too, and those not yet there."""

    __slots__ = ("_storage", "_unstored")

    def __init__(self, storage: Storage | None) -> None:
        self._storage = storage
        self._unstored: list[Estimate] = []

    def add(self, night: Estimate, publisher: Publisher) -> None:
        """Publish the trend after `night`, which `publisher` just published. A nap has none."""
        if is_nap(night):
            return
        stored, reason = [], None
        try:
            if self._storage is not None:
                span_s = night.end - HISTORY_S, night.end
                stored = self._storage.nights(night.wearer, *span_s, _MOST_NIGHTS)
        except HubError:
            reason = "history_unreadable"
        known = {(each.run, each.seq) for each in stored}
        earlier = [each for each in self._unstored if (each.run, each.seq) not in known]
        self._unstored = [*earlier[-_MOST_UNSTORED:], msgspec.structs.replace(night, course=None)]
        values = trend(stored + earlier, night)
        if PROVISIONAL in (night.values or {}):
            values[PROVISIONAL] = True
        estimate = publisher.publish("trend", night.start, night.end, values)
        estimate.source = night.source
        if reason:
            withdraw(estimate, reason)
