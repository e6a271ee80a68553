"""Score each mood out of fold, and test which are predicted significantly above chance."""

from collections.abc import Iterator

import numpy as np

from physio_stream.models.card import Score
from physio_stream.wire import MOODS
from physio_training.datasets.windows import Mask
from physio_training.evaluation.metrics import auroc, interval_by_person
from physio_training.evaluation.timetable import TIMETABLE, by_timetable
from physio_training.tasks.mood.cross_validation import (
    AS_RECORDED,
    WITHOUT_EDA,
    InputChange,
    OutOfFoldMood,
    imputing_nights,
    masking,
)
from physio_training.tasks.mood.examples import MoodExamples
from physio_training.tasks.mood.learner import MoodLearner

_LEAST_PEOPLE = 10  # resampling fewer gives intervals that are too narrow


def conditions(learner: MoodLearner) -> dict[str, InputChange]:
    """What a hub may meet besides the inputs as they were recorded."""
    found = {
        "without a night": masking(1, slice(None)),
        "with a random night where none is known": imputing_nights(learner.examples),
    }
    if any(is_eda := learner.recipe.is_eda):
        found[WITHOUT_EDA] = masking(2, is_eda * 2)
    return found


def significant_moods(out_of_fold: OutOfFoldMood, given_night: bool = False) -> tuple[str, ...]:
    """The moods whose AUROC has a 95% interval above 0.5, over every rating that has a signal.

    That must hold in all conditions or, `given_night`, for the ratings that have a night.
    """
    examples = out_of_fold.examples
    rows = examples.has_signal & (examples.has_night | (not given_night))
    names = [n for n in out_of_fold.predicted if not given_night or n in (AS_RECORDED, WITHOUT_EDA)]

    def holds(mood: str, condition: str) -> bool:
        people = set(examples.person[rows & np.isfinite(out_of_fold.high[:, MOODS.index(mood)])])
        score = (
            _score(out_of_fold, mood, condition, rows, "") if len(people) >= _LEAST_PEOPLE else None
        )
        return bool(score and score.interval and score.interval[0] > 0.5)

    return tuple(mood for mood in MOODS if all(holds(mood, name) for name in names))


def scores(out_of_fold: OutOfFoldMood) -> tuple[Score, ...]:
    """Score each data set; and first, in every condition, the moods that several sets rate."""
    examples = out_of_fold.examples
    found = []
    for mood, high in zip(MOODS, out_of_fold.high.T, strict=True):
        sets = np.unique(examples.data_set[examples.has_signal & np.isfinite(high)])
        for condition in out_of_fold.predicted if len(sets) > 1 else ():
            found.append(
                _score(out_of_fold, mood, condition, examples.has_signal, " and ".join(sets))
            )
    for data, rows in by_data_set(examples):
        as_recorded = out_of_fold.by_rating()[rows]
        differing = [
            n
            for n in out_of_fold.predicted
            if (out_of_fold.by_rating(n)[rows] != as_recorded).any()
        ]
        names = [AS_RECORDED, *(differing if examples.has_signal[rows].all() else ())]
        found += [_score(out_of_fold, mood, name, rows, data) for mood in MOODS for name in names]
    return tuple(filter(None, found))


def by_data_set(examples: MoodExamples) -> Iterator[tuple[str, Mask]]:
    """The ratings that have a signal or, in a set that has none, those that have a night."""
    for name in dict.fromkeys(examples.data_set.tolist()):
        rows = examples.data_set == name
        if (rows & examples.has_signal).any():
            yield name, rows & examples.has_signal
        elif (rows & examples.has_night).any():
            yield f"{name}, from the night alone", rows & examples.has_night


def _score(
    out_of_fold: OutOfFoldMood, mood: str, condition: str, rows: Mask, data: str
) -> Score | None:
    examples, column = out_of_fold.examples, MOODS.index(mood)
    rated = np.isfinite(out_of_fold.high[:, column])
    rows = rows & rated
    high = out_of_fold.high[rows, column].astype(np.int64)
    if len(np.unique(high)) < 2:
        return None
    predicted = out_of_fold.by_rating(condition)[rows, column]
    interval = interval_by_person(lambda at: auroc(high[at], predicted[at]), examples.person[rows])
    answered = rows.sum() / (rated & np.isin(examples.data_set, examples.data_set[rows])).sum()
    baselines = {"majority class": 0.5}
    if examples.has_signal[rows].all():
        elapsed = auroc(high, examples.elapsed_s[rows])
        middle = examples.by_rating(np.arange(len(examples.rating), dtype=float)[:, None])[rows, 0]
        baselines["elapsed time alone"] = round(max(elapsed, 1 - elapsed), 4)
        usual = by_timetable(examples.elapsed_s[rows], high, examples.person[rows])
        baselines[TIMETABLE] = round(auroc(high, usual[:, 1]), 4)
        baselines["one window a rating"] = round(
            auroc(high, out_of_fold.predicted[condition][middle.astype(int), column]), 4
        )
    split = "folds by person" + ("" if condition == AS_RECORDED else f", {condition}")
    value = round(auroc(high, predicted), 4)
    return Score(
        data, split, f"{mood} AUROC", value, interval, round(float(answered), 4), baselines
    )
