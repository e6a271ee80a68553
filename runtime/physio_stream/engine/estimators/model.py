"""Estimates that a model makes from a window of signals."""

from collections.abc import Iterable, Sequence

from physio_stream.engine.estimators.base import Estimator, Needs, as_quality
from physio_stream.engine.inference.batches import ValuesOf
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.engine.state.profile import BaselineKey
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.features.baseline import are_ready
from physio_stream.kinds import Kind
from physio_stream.models.model import Model
from physio_stream.signals.stage import Floats


class ModelEstimator(Estimator):
    """Runs, for each window, the best model that the wearer's signals allow in that window.

    For a plan without a model, it publishes the inputs themselves.
    """

    uses_models = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.window_s = self.plans[0].spec.window_s
        self.delay_s = max(plan.spec.lookahead_s for plan in self.plans)
        self._has_answered = False
        self._choose_plans()

    @classmethod
    def needs(cls, kind: Kind, models: Sequence[Model]) -> Needs:
        """What those of `models` read whose task is `kind`."""
        return cls.needs_of(InputPlan(m.card, m) for m in models if m.card.task == kind.name)

    @classmethod
    def needs_of(cls, plans: Iterable[InputPlan]) -> Needs:
        """What `plans` read. One that can answer only when a better one does is left out."""
        kept: list[InputPlan] = []
        for plan in plans:
            if not any(better.answers_whenever(plan) for better in kept):
                kept.append(plan)
        delay_s = max((plan.spec.lookahead_s for plan in kept), default=0)
        window_s = max((plan.spec.window_s for plan in kept), default=0)
        history_s: dict[StageOutput, int] = {}
        for plan in kept:
            outputs = dict.fromkeys({*plan.outputs, *cls.history_s}, window_s)
            for output, span_s in (*outputs.items(), *plan.read_s):
                history_s[output] = max(history_s.get(output, 0), span_s + delay_s)
        return Needs(history_s, tuple(kept), has_windows=bool(kept))

    def estimate(self, end_s: float) -> None:
        """Queue the window that ends at `end_s` for its model, or publish why there is none."""
        if self.stream_set.by_output is not self._by_output:
            self._choose_plans()
        if not self._possible:
            self.publish_absent(end_s, "no_signal")
        elif not self.report_absence(self._streams, end_s):
            window = self._window(end_s, self.window_s)
            if reason := self._excluded(self._possible[0], window, end_s):
                self.publish_unavailable(end_s, reason)
            else:
                self._predict(self._possible, {self.window_s: window}, end_s)

    def _choose_plans(self) -> None:
        """Find the plans that the wearer has the streams for, and those streams."""
        self._by_output = by_output = self.stream_set.by_output
        self._possible = plans = [plan for plan in self.plans if plan.needs <= by_output.keys()]
        needs = dict.fromkeys(need for plan in plans for need in plan.needs)
        self._streams = [stream for need in needs for stream in by_output[need]]
        self.window_s = plans[0].spec.window_s if plans else self.window_s

    def _predict(self, plans: list[InputPlan], windows: dict[int, Window], end_s: float) -> None:
        unix_s = self.wearer.clock.origin_s + end_s
        follows = self._may_learn(unix_s)
        chosen, reason = None, None
        for plan in plans:
            window_s = plan.spec.window_s
            if window_s not in windows:
                windows[window_s] = self._window(end_s, window_s)
            window = windows[window_s]
            # Models that are not chosen update their baselines too, to be ready if a signal fails.
            if follows and (updates := window.baseline_updates(plan)):
                self._learn(updates, unix_s)
            # A run waits for its best model, so that it does not begin with a lesser one.
            if chosen is None and (self._has_answered or reason != "warming_up"):
                unusable = window.unusable_reason(plan.spec)
                unusable = unusable or (None if self._is_warm(window, plan) else "warming_up")
                if unusable is None:
                    chosen = plan
                elif reason in (None, "no_signal", "gap"):
                    reason = unusable
        if chosen is None:
            self.publish_unavailable(end_s, reason or "no_signal")
        else:
            self._submit(chosen, windows[chosen.spec.window_s], end_s)

    def _submit(self, plan: InputPlan, window: Window, end_s: float) -> None:
        self._has_answered = True
        estimate, coverage = self.publish(end_s - plan.spec.window_s, end_s, {}), 1.0
        for signal in plan.spec.signals:
            if source := window.source(signal):
                estimate.source = estimate.source or source.stream.signal
                coverage = min(coverage, source.coverage)
        estimate.quality = as_quality(coverage)
        night = self.wearer.profile.night_before(estimate.end) if plan.night_measures else {}
        inputs = window.inputs(plan, night)
        if plan.model is None:
            estimate.values = {each.name: x for each, x in zip(plan.inputs, inputs, strict=True)}
        else:
            values_of = self._values_of(plan.model, plan, window, estimate.end)
            self.wearer.batches.add(plan.model, estimate, inputs, values_of)

    def _window(self, end_s: float, span_s: int) -> Window:
        return Window(self.stream_set, self.wearer.profile.baselines, end_s, span_s)

    def _may_learn(self, unix_s: float) -> bool:
        return self.wearer.profile.baseline_follows(unix_s - self.window_s, unix_s)

    def _learn(self, updates: list[tuple[BaselineKey, Floats]], unix_s: float) -> None:
        self.wearer.profile.learn(updates, self.kind.period_s)

    def _excluded(self, plan: InputPlan, window: Window, end_s: float) -> str | None:
        """The reason why the kind does not apply to this window, however good its signals."""
        return None

    def _is_warm(self, window: Window, plan: InputPlan) -> bool:
        return window.has_run_long_enough(plan) and are_ready(window.baselines(plan))

    def _values_of(
        self, model: Model, plan: InputPlan, window: Window, unix_s: float
    ) -> ValuesOf | None:
        """How to read the model's output, if not as the probabilities of exclusive labels."""
        return None
