"""What all wearers of an engine share: the kinds to compute, and what those need."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from physio_stream.engine.clock import TICK_S
from physio_stream.engine.estimators import ESTIMATORS, estimator_of
from physio_stream.engine.estimators.base import Estimator, Needs
from physio_stream.engine.night.backlog import NightQueue
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.night.recording import EPOCH_HISTORY_S
from physio_stream.engine.streams.contact import CONTACT_HISTORY_S, CONTACT_PERIOD_S
from physio_stream.engine.streams.open_streams import OpenStreams
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.kinds import KINDS, Kind
from physio_stream.models.model import Model

_SPARE_HISTORY_S = 10


class ActiveKind(NamedTuple):
    """A kind that an engine computes."""

    kind: Kind
    estimator: type[Estimator]
    needs: Needs


class EngineConfig:
    """The sum of what the estimators of `kinds` need, given `models`.

    Attributes:
        history_s: The stage outputs to compute, and how many seconds of each to keep.
        period_s: How often each of them is read. Its stage need not run in between.
        open_streams: Those that a packet may simply extend.
        night_models: None when nothing depends on the night, and then no epochs are logged.
        night_queue: The wearers whose nights wait to be scored.
        scores_nights: Whether each night is scored as it ends.
        has_trend: Whether each night is compared with the earlier ones.
        finds_episodes: Whether episodes of stress are published.
        is_live: Whether the engine was ever told the present time, as that of a file never is.
            Only then are provisional nights published.
        unpublished: The kinds that are computed only because others build on them.
    """

    def __init__(self, kinds: Collection[str], models: Sequence[Model]) -> None:
        self.active: list[ActiveKind] = []
        self.history_s: dict[StageOutput, int] = {}
        self.period_s: dict[StageOutput, int] = {}
        self.open_streams = OpenStreams()
        self.night_models: NightModels | None = None
        self.scores_nights, self.finds_episodes = False, "episode" in kinds
        self.is_live, self.night_queue = False, NightQueue()
        self._night_models = NightModels(models)
        names = dict.fromkeys([*ESTIMATORS, *(model.card.task for model in models)])
        needs = {name: estimator_of(name).needs(KINDS[name], models) for name in names}
        sources = {other for name in needs.keys() & kinds for other in needs[name].kinds}
        sources |= {other for name in sources for other in needs[name].kinds}
        self.has_trend = "trend" in kinds
        self.unpublished = sources.difference(kinds)
        for name in names:
            if name in kinds or name in self.unpublished:
                self.add(ActiveKind(KINDS[name], estimator_of(name), needs[name]))
        self.unpublished |= {"night"}.difference(kinds)  # an event can supply one

    def add(self, active: ActiveKind) -> None:
        """Compute one more kind, for the runs that start from now on."""
        self.active.append(active)
        needs = active.needs
        delay_s = max([active.estimator.delay_s, *(plan.spec.lookahead_s for plan in needs.plans)])
        self._keep(needs.history_s, math.gcd(active.kind.period_s or TICK_S, delay_s))
        self._keep(CONTACT_HISTORY_S, CONTACT_PERIOD_S)
        self.scores_nights |= needs.nights and bool(self._night_models.stagers)
        depends_on_time = active.kind.when != "always" and needs.has_windows
        if needs.epochs or needs.nights or (depends_on_time and self._night_models.live_detector):
            self.night_models = self._night_models
            self._keep(EPOCH_HISTORY_S, EPOCH_S)

    def _keep(self, history_s: Mapping[StageOutput, int], period_s: int) -> None:
        for output, span_s in history_s.items():
            # A run's origin is a whole minute, so only divisors of that keep their place.
            self.period_s[output] = math.gcd(self.period_s.get(output, 60), period_s)
            self.history_s[output] = max(self.history_s.get(output, 0), span_s + _SPARE_HISTORY_S)
