"""The kinds that come from a model: `stress` and `apnea`."""

from dataclasses import dataclass

from physio_stream.engine.heart import as_quality
from physio_stream.engine.inference import Batches
from physio_stream.engine.inputs import Plan, Window
from physio_stream.engine.outlet import Outlet
from physio_stream.engine.profile import Profile
from physio_stream.engine.schedule import LOOKAHEAD_S, Schedule
from physio_stream.engine.sensors import Sensors, absence
from physio_stream.features.pulse import is_exercising


@dataclass(frozen=True)
class Task:
    """`plans` holds the task's models, best first."""

    kind: str
    period_s: int
    by_night: bool
    plans: tuple[Plan, ...]


PERIODS_S = {"stress": 10, "apnea": 60}
BY_NIGHT = {"apnea"}


class ModelSchedule(Schedule):
    """Runs, for each window, the best model that the wearer's signals allow in that window."""

    def __init__(
        self, task: Task, sensors: Sensors, outlet: Outlet, profile: Profile, batches: Batches
    ) -> None:
        super().__init__(task.kind, task.period_s, task.plans[0].card.window_s, sensors, outlet)
        self.delay_s = max(plan.card.lookahead_s for plan in task.plans)
        self._task, self._profile, self._batches = task, profile, batches

    def is_on(self, end_s: float) -> bool:
        is_night = self._profile.mode_at(self._outlet.origin_s + end_s) == "night"
        return is_night == self._task.by_night

    def estimate(self, end_s: float) -> None:
        making = self._sensors.making
        plans = [plan for plan in self._task.plans if plan.needs <= making.keys()]
        if not plans:
            self.say_absent(end_s, "no_signal")
            return
        self.window_s = plans[0].card.window_s
        start_s = end_s - self.window_s
        streams = [stream for plan in plans for need in plan.needs for stream in making[need]]
        if absent := absence(streams, start_s, end_s):
            self.say_absent(end_s, absent)
            return
        self.said_absent = None
        if self.kind == "stress" and "motion" in making:
            motion = self._sensors.motion(start_s, end_s)
            if is_exercising(motion, start_s, end_s, end_s + LOOKAHEAD_S):
                self.say_unavailable(end_s, "moving")
                return
        self._predict(plans, end_s)

    def _predict(self, plans: list[Plan], end_s: float) -> None:
        follows = self._profile.baseline_follows(self._outlet.origin_s + end_s)
        windows: dict[int, Window] = {}
        chosen, reason = None, None
        for plan in plans:
            card = plan.card
            if card.window_s not in windows:
                windows[card.window_s] = Window(
                    self._sensors, self._profile.baselines, end_s, card.window_s
                )
            window = windows[card.window_s]
            objection = window.objection(card)
            # Models that are not chosen learn too, to be ready when a signal fails.
            if objection is None and follows:
                window.teach_baselines(plan)
            if chosen is None:
                objection = objection or (None if window.is_warm(plan) else "warming_up")
                if objection is None:
                    chosen = plan
                elif reason in (None, "no_signal", "gap"):
                    reason = objection
        if chosen is None:
            self.say_unavailable(end_s, reason or "no_signal")
        else:
            self._publish(chosen, windows[chosen.card.window_s], end_s)

    def _publish(self, plan: Plan, window: Window, end_s: float) -> None:
        sources = [source for signal in plan.card.signals if (source := window.source(signal))]
        estimate = self._outlet.ok(self.kind, end_s - plan.card.window_s, end_s, {})
        estimate.quality = as_quality(min(source.coverage for source in sources))
        estimate.source, estimate.model = sources[0].stream.signal, plan.model.id
        self._batches.add(plan.model, estimate, window.inputs(plan))
