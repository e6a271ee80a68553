"""The `stress` kind: arousal beyond what the wearer's movement explains."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.estimators.base import Needs
from physio_stream.engine.estimators.resting import RestingEstimator
from physio_stream.engine.inference.batches import ValuesOf, exclusive_values
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.engine.state.profile import BaselineKey
from physio_stream.features import activity
from physio_stream.features.baseline import are_ready
from physio_stream.features.catalog import RATE
from physio_stream.features.moving_about import RateCourse
from physio_stream.kinds import LIKELY
from physio_stream.models.handover import Handover
from physio_stream.models.model import Model
from physio_stream.signals.stage import Floats

_PEDOMETER_S = 150  # one that counts by the minute is still there after this long
_BEATS_ALONE = {"beats"}
_MORNING_S = 3600.0
_CALIBRATION_WINDOWS, _FIRST_MORNING_WINDOWS = 60, 240
_FASTEST_REST_BPM = 100.0  # for an adult; a child's rest has to last before it is believed


class StressEstimator(RestingEstimator):
    """Takes movement's part out of the heart rate, and says `active` where that is not enough."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._handover = Handover()
        self._moved_s = -math.inf
        self._load_per_min, self._senses_motion = 0.0, False
        self._course, self._is_morning = RateCourse(), False

    @classmethod
    def needs_of(cls, plans: Iterable[InputPlan]) -> Needs:
        """What `plans` read, and steps."""
        needs = super().needs_of(plans)
        if not needs.has_windows:
            return needs
        return needs._replace(history_s={**needs.history_s, "steps": _PEDOMETER_S})

    def estimate(self, end_s: float) -> None:
        """Follow the wearer's movement up to `end_s`, and then judge the window that ends there."""
        streams, known_s = self.stream_set, end_s + LOOKAHEAD_S
        span = max(self._moved_s, end_s - self.window_s), end_s, known_s
        steps, self._senses_motion = 0.0, False
        if "motion" in streams.by_output and len(
            motion := streams.motion(end_s - self.window_s, end_s)
        ):
            steps, self._senses_motion = activity.steps_felt(motion, *span), True
        for stream in streams.by_output.get("steps", ()):
            if stream.present_s(end_s - _PEDOMETER_S, end_s):
                counted = activity.steps_counted(stream.buffers["steps"].rows, *span)
                steps, self._senses_motion = max(steps, counted), True
        self._load_per_min = activity.load_after(self._load_per_min, steps, end_s - self._moved_s)
        self._moved_s, wearer = end_s, self.wearer
        self._is_morning = wearer.profile.awake_for_s(wearer.clock.origin_s + end_s) < _MORNING_S
        super().estimate(end_s)

    def _window(self, end_s: float, span_s: int) -> Window:
        profile, rise = self.wearer.profile, 0.0
        if self._load_per_min and not self.plans[0].spec.during_exercise:
            rise = profile.response.rise(self._load_per_min)
        return Window(self.stream_set, profile.baselines, end_s, span_s, rise)

    def _excluded(self, plan: InputPlan, window: Window, end_s: float) -> str | None:
        reason = super()._excluded(plan, window, end_s)
        if reason or plan.spec.during_exercise or not self._senses_motion:
            return reason
        profile = self.wearer.profile
        if not profile.is_frozen and (rate_bpm := window.feature(RATE)) > 0:
            profile.response.learn(self._load_per_min, rate_bpm * math.exp(window.movement_rise))
        return "active" if self._load_per_min > activity.WALKING_PER_MIN else None

    def _is_warm(self, window: Window, plan: InputPlan) -> bool:
        """With a fixed baseline there is nothing to wait for, once a window is full."""
        if self.wearer.profile.is_frozen and plan.baselined:
            return are_ready(window.baselines(plan))
        return super()._is_warm(window, plan)

    def _learn(self, updates: list[tuple[BaselineKey, Floats]], unix_s: float) -> None:
        self.wearer.profile.learn(updates, self.kind.period_s, unix_s, self._is_morning)

    def _values_of(self, model: Model, plan: InputPlan, window: Window, unix_s: float) -> ValuesOf:
        reasons = self._reasons(plan, window) if plan.baselined else (None, None)
        if not plan.spec.during_exercise and self._may_be_active(plan, window, unix_s):
            reasons = reasons[0], "active"
        return partial(self._values, model, unix_s, reasons)

    def _reasons(self, plan: InputPlan, window: Window) -> tuple[str | None, str | None]:
        """Why the baseline could not support a verdict of calm, and one of stress."""
        if self.wearer.profile.is_frozen:
            return None, None
        baselines = window.baselines(plan)
        if self._is_morning and baselines:
            # Getting up raises the heart, so a first morning can show calm before it can stress.
            known = min(each.morning_windows for each in baselines)
            if known < _FIRST_MORNING_WINDOWS:
                return ("calibrating" if known < _CALIBRATION_WINDOWS else None), "calibrating"
        for baseline in baselines:
            if baseline.windows >= _CALIBRATION_WINDOWS:
                return None, None
        # A sensor that is first worn during stress would have that stress for its calm.
        is_unfit = window.usual(RATE, recently=True) > _FASTEST_REST_BPM
        return ("calibrating" if is_unfit else None), None

    def _may_be_active(self, plan: InputPlan, window: Window, unix_s: float) -> bool:
        """Whether moving about could be behind a verdict of stress."""
        profile, load_per_min = self.wearer.profile, self._load_per_min
        if self._senses_motion:
            return load_per_min > activity.STRAY_PER_MIN and profile.response.may_explain(
                load_per_min, math.log(window.against_recent(RATE))
            )
        # Moving about spoils a pulse, and a study that fixes the baseline has its people sit.
        beats = window.source("beats") if plan.needs == _BEATS_ALONE else None
        if profile.is_frozen or not beats or beats.stream.signal == "ppg":
            return False
        ratios = window.against_recent("rmssd_ms"), window.against_recent("sdnn_ms")
        self._course.add(unix_s, (window.feature("hr_late_bpm"), window.feature(RATE)), ratios)
        return window.against_recent(RATE) > 1 and self._course.looks_active()

    def _values(
        self, model: Model, unix_s: float, reasons: tuple[str | None, str | None], row: list[float]
    ) -> dict[str, Any] | str | None:
        """The values of a `row`, unless one of `reasons`, for calm and stress, overrules it."""
        values = exclusive_values(model.card, row)
        if values is None:
            return None
        if "levels" not in values:
            given = values["probability"]
            values["probability"] = self._handover.probability(model.id, unix_s, given)
        return reasons[values["probability"] >= LIKELY] or values
