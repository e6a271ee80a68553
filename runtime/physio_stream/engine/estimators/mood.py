"""The `mood` kind: the moods that a model predicts for anyone, and those that check-ins add."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from physio_stream.engine.estimators.base import Needs
from physio_stream.engine.estimators.resting import RestingEstimator
from physio_stream.engine.inference.batches import ValuesOf
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.inference.window import Window
from physio_stream.engine.state.profile import Profile
from physio_stream.kinds import Kind
from physio_stream.models.model import Model
from physio_stream.models.personal_mood import Moment, PersonalHead
from physio_stream.wire import MOODS

_CHECKIN_REACH_S = 660.0  # to a window that it may describe; one may have been unusable
_SUREST = 1 - 1e-4


class MoodEstimator(RestingEstimator):
    """Like stress, mood is given only at rest. Its model also reads last night's measures."""

    @classmethod
    def needs(cls, kind: Kind, models: Sequence[Model]) -> Needs:
        """What the mood models among `models` read, and scored nights."""
        return super().needs(kind, models)._replace(nights=True)

    def _is_warm(self, window: Window, plan: InputPlan) -> bool:
        """Mood does not wait for its baselines, since its models are trained without waiting."""
        return window.has_run_long_enough(plan)

    def _values_of(self, model: Model, plan: InputPlan, window: Window, unix_s: float) -> ValuesOf:
        moment = Moment(unix_s, self.wearer.profile.night_before(unix_s), model.id)
        return partial(self._values, model, plan, moment)

    def _values(
        self, model: Model, plan: InputPlan, moment: Moment, row: list[float]
    ) -> dict[str, Any] | None:
        card, head, night = model.card, self.wearer.profile.personal, moment.night
        predicted = dict(zip(card.labels, row, strict=False))
        if not (all(0 <= each <= 1 for each in predicted.values()) and math.isfinite(sum(row))):
            return None
        known = sum(name in night for name in plan.night_measures)
        has_most = 2 * known > len(plan.night_measures)
        proven = card.proven + (card.proven_given_night if has_most else ())
        log_odds = {mood: _log_odds(predicted[mood]) for mood in proven}
        embedding = np.array(row[len(card.labels) :], np.float32).tobytes()
        head.latest = msgspec.structs.replace(moment, embedding=embedding, log_odds=log_odds)
        personal, standings = head.answers(head.latest), head.standings()
        uses_head = any(each.beats_usual for each in standings.values())

        values: dict[str, Any] = {"used_night": bool(known or (uses_head and night))}
        for mood in MOODS:
            if mood in personal:
                values[mood] = {
                    "probability": round(personal[mood], 6),
                    "basis": "personal",
                    "beats_usual": standings[mood].beats_usual,
                    "checkins_scored": standings[mood].scored,
                }
            elif mood in proven:
                values[mood] = {"probability": predicted[mood], "basis": "model"}
        if needed := [mood for mood in MOODS if mood not in values]:
            values["checkins_needed"] = needed
        return values


def take_checkin(profile: Profile, ratings: dict[str, float], unix_s: float) -> str:
    """Add `ratings` to `profile` with what is known of `unix_s`, and return a notice's text."""
    head = profile.personal
    seen = head.latest
    if seen is None or abs(unix_s - seen.time_s) > _CHECKIN_REACH_S:
        seen = Moment(unix_s)
    moment = msgspec.structs.replace(seen, time_s=unix_s, night=profile.night_before(unix_s))
    head.score_and_add(moment, ratings)
    noted = ", ".join(f"{mood} {rating:g}" for mood, rating in ratings.items())
    return f"noted {noted}{''.join(_progress(head, mood) for mood in ratings)}"


def _progress(head: PersonalHead, mood: str) -> str:
    if count := head.needed(mood):
        return f"; {mood} needs {count} more"
    _, scored, beats_usual = head.standings()[mood]
    verdict = "beat" if beats_usual else "do not yet beat"
    return f"; forecasts of {mood} {verdict} your usual rating ({scored} scored)" if scored else ""


def _log_odds(probability: float) -> float:
    probability = min(max(probability, 1 - _SUREST), _SUREST)
    return math.log(probability / (1 - probability))
