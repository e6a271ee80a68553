"""Kinds that are given only for windows that exercise does not explain: stress and mood."""

import math
from collections.abc import Iterable
from typing import ClassVar

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.estimators.base import Needs
from physio_stream.engine.estimators.model import ModelEstimator
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.features.catalog import RATE
from physio_stream.features.exertion import is_exercising, is_exerted, recovered_s


class RestingEstimator(ModelEstimator):
    """Gives a reason during exercise and just after it, unless the model's card allows those."""

    history_s: ClassVar = {"motion": 0}  # over the model's own window
    _recovered_s = -math.inf

    @classmethod
    def needs_of(cls, plans: Iterable[InputPlan]) -> Needs:
        """What `plans` read, and beats over their window, to tell exertion by."""
        needs = super().needs_of(plans)
        beats_s = max(needs.history_s.get(output, 0) for output in ("beats", "motion"))
        return needs._replace(history_s={**needs.history_s, "beats": beats_s})

    def _excluded(self, plan: InputPlan, window: Window, end_s: float) -> str | None:
        if plan.spec.during_exercise:
            return None
        start_s, streams, reason = end_s - self.window_s, self.stream_set, None
        span = (start_s, end_s, end_s + LOOKAHEAD_S)
        if "motion" in streams.by_output and len(motion := streams.motion(start_s, end_s)):
            reason = "moving" if is_exercising(motion, *span) else None
        elif (beats := window.source("beats")) and beats.coverage and not beats.irregular:
            rows = beats.stream.buffers["beats"].rows
            # Few windows are fast enough for the wearer's usual rate to be worth looking up.
            if is_exerted(rows, *span, math.nan) and is_exerted(rows, *span, window.usual(RATE)):
                reason = "exertion"
        if reason:
            self._recovered_s = recovered_s(self._recovered_s, end_s, self.kind.period_s)
            return reason
        return "recovering" if end_s <= self._recovered_s else None
