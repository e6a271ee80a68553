"""What the estimators of all kinds have in common."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from physio_stream.engine.clock import RunClock
from physio_stream.engine.episodes import EpisodeTracker
from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.night.scoring import Night
from physio_stream.engine.night.tracker import NightTracker
from physio_stream.engine.publisher import Publisher, withdraw
from physio_stream.engine.state.profile import Profile
from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.engine.streams.stream_set import StreamSet, absence
from physio_stream.kinds import Kind
from physio_stream.models.model import Model
from physio_stream.wire import Estimate


class Needs(NamedTuple):
    """What an engine must compute and keep for one kind.

    Attributes:
        history_s: The stage outputs that it reads, and how far back from a window's end.
        plans: Its models that read windows, best first.
        epochs: Whether it reads the epoch log.
        nights: Whether it reads scored nights.
        has_windows: False if it has nothing to publish each period, for lack of a model.
        kinds: Other kinds that it builds on. They are computed even if they are not published.
    """

    history_s: Mapping[StageOutput, int]
    plans: tuple[InputPlan, ...] = ()
    epochs: bool = False
    nights: bool = False
    has_windows: bool = True
    kinds: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class WearerContext:
    """The parts of a wearer that outlast a run. A tracker is None if no kind needs it."""

    clock: RunClock
    publisher: Publisher
    profile: Profile
    tracker: NightTracker | None
    batches: Batches
    episodes: EpisodeTracker | None = None


@dataclass
class Estimator:
    """Computes one kind for one run of one wearer. Its times are seconds from the run's origin.

    For a kind with a period, set `history_s` and write `estimate`.

    Attributes:
        history_s: The stage outputs that it reads, and how far back from a window's end.
        uses_models: Whether an engine must load the models for it.
        starts_with: A stage output without which it stays silent, and does not say `no_signal`.
        window_s: The span that an estimate describes: by default, the kind's period.
        delay_s: How long after a window's end its estimate is made.
        next_end_s: Where the next window ends.
    """

    history_s: ClassVar[Mapping[StageOutput, int]] = {}
    uses_models: ClassVar[bool] = False
    starts_with: ClassVar[StageOutput | None] = None
    window_s = delay_s = 0

    kind: Kind
    plans: tuple[InputPlan, ...]
    stream_set: StreamSet
    wearer: WearerContext

    def __post_init__(self) -> None:
        self.window_s, self.next_end_s = self.window_s or self.kind.period_s, math.inf
        self._absent_reason: str | None = None

    @classmethod
    def needs(cls, kind: Kind, models: Sequence[Model]) -> Needs:
        """Work out, once for an engine that has these `models`, what `kind` needs."""
        return Needs(cls.history_s)

    @classmethod
    def on_night_end(cls, night: Night, publisher: Publisher) -> Estimate | None:
        """Act on a scored `night`. It may end when the wearer has no run, as after a restart.

        Only the estimator of `night` returns its message, which then joins the wearer's history.
        """

    def estimate(self, end_s: float) -> None:
        """Publish the values of the window that ends at `end_s`, or the reason for none."""

    def on_samples(self, tick_s: float = math.inf) -> None:
        """For a kind without a period: act on what is known, after each packet and at `tick_s`."""

    def start_after(self, time_s: float) -> None:
        """Let the next window end at the first whole period of Unix time after `time_s`."""
        period_s = self.kind.period_s
        phase_s = self.wearer.clock.origin_s % period_s
        self.next_end_s = ((time_s + phase_s) // period_s + 1) * period_s - phase_s

    def is_on(self, end_s: float) -> bool:
        """Whether the kind is given at the wearer's time of day, for a window up to `end_s`."""
        when, wearer = self.kind.when, self.wearer
        if when == "always":
            return True
        return wearer.profile.is_night(wearer.clock.origin_s + end_s) == (when == "night")

    def publish(self, start_s: float, end_s: float, values: dict[str, Any]) -> Estimate:
        """Publish `values` for a span, and return the message for further fields."""
        origin_s, publisher = self.wearer.clock.origin_s, self.wearer.publisher
        self._absent_reason = None
        return publisher.publish(self.kind.name, origin_s + start_s, origin_s + end_s, values)

    def publish_unavailable(self, end_s: float, reason: str) -> None:
        """Publish the `reason` why the window that ends at `end_s` has no values."""
        unix_s, publisher = self.wearer.clock.origin_s + end_s, self.wearer.publisher
        withdraw(publisher.publish(self.kind.name, unix_s - self.window_s, unix_s, {}), reason)

    def publish_absent(self, end_s: float, reason: str) -> None:
        """As `publish_unavailable`, for a window without samples: once, however many follow."""
        if self._absent_reason not in (reason, "no_signal"):
            self.publish_unavailable(end_s, reason)
            self._absent_reason = reason

    def report_absence(self, streams: list[Stream], end_s: float) -> bool:
        """Whether none of `streams` has samples in the window up to `end_s`; if so, say why."""
        if reason := absence(streams, end_s - self.window_s, end_s):
            self.publish_absent(end_s, reason)
            return True
        self._absent_reason = None
        return False


def as_quality(share: float) -> float:
    """Round a `share` of a window to the two decimals of an estimate's `quality`, up to 1."""
    return int(share * 100 + 0.5) / 100 if share < 1 else 1.0
