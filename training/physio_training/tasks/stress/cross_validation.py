"""A stress model's predictions for held-out people and held-out data sets."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import numpy as np

from physio_stream.models.card import Score
from physio_stream.models.handover import Handover
from physio_stream.signals.stage import Floats
from physio_training.datasets.labels import Labels
from physio_training.datasets.windows import Mask, Windows
from physio_training.evaluation.metrics import METRICS, auroc, calibration_error, scores
from physio_training.evaluation.timetable import TIMETABLE, by_timetable
from physio_training.tasks.stress.learner import PARTS, STRESSED_SHARE, StressLearner
from physio_training.tasks.stress.table import StressTable

BY_PERSON = "nested folds by person"
LEFT_OUT = "this set left out"
FALLING_BACK = ", falling back to heart or EDA alone"
_REPEATED_ROWS = 1_000_000


@dataclass(frozen=True)
class OutOfFoldStress:
    """Probabilities for the table's rows, NaN where there is none.

    In `by_person` each fold's method is chosen without that fold; `by_method` has every method.
    """

    by_person: Floats
    by_method: dict[str, Floats]
    left_out: Floats


def cross_validate(learner: StressLearner, folds: Sequence[Mask], default: str) -> OutOfFoldStress:
    """Predict each of `folds`, and each whole data set, from fits that leave it out.

    A data set that is left out is predicted with the method `default`.
    """

    def held_out(method: str | None, tests: Iterable[Mask]) -> Floats:
        predicted = [
            learner.predict(learner.fit(method or learner.choose(~test), ~test).network, test)
            for test in tests
            if (test & learner.usable).any() and learner.can_learn(~test)
        ]
        return first_answer([*predicted, np.full(len(learner.usable), np.nan)])

    data_set = learner.table.windows.data_set
    return OutOfFoldStress(
        held_out(None, folds),
        {method: held_out(method, folds) for method in PARTS},
        held_out(default, (data_set == name for name in np.unique(data_set))),
    )


def first_answer(predicted: Sequence[Floats]) -> Floats:
    """Each row's first prediction that is not NaN, as the hub falls back from model to model."""
    stacked = np.array(predicted)
    answer: Floats = stacked[np.isnan(stacked).argmin(0), np.arange(stacked.shape[1])]
    return answer


def handed_over(windows: Windows, predicted: Sequence[Floats]) -> Floats:
    """As `first_answer`, with each change of model smoothed as the hub does it."""
    answer, model = first_answer(predicted), np.isnan(predicted).argmin(0)
    handovers: dict[int, Handover] = defaultdict(Handover)
    for row in np.flatnonzero(~np.isnan(answer)):
        handover = handovers[windows.session[row]]
        answer[row] = handover.probability(str(model[row]), windows.end_s[row], answer[row])
    return answer


def falling_back(table: StressTable, models: Sequence[OutOfFoldStress]) -> OutOfFoldStress:
    """The predictions of `models`, given best first, when each stands in for those before."""
    together = partial(handed_over, table.windows)
    return OutOfFoldStress(
        together([each.by_person for each in models]),
        {method: together([each.by_method[method] for each in models]) for method in PARTS},
        together([each.left_out for each in models]),
    )


def all_scores(table: StressTable, predicted: OutOfFoldStress, how: str = "") -> list[Score]:
    """Score both kinds of split. `how` is appended to the name of each."""
    return [
        *scores_of(table, predicted.by_person, BY_PERSON + how, predicted.by_method),
        *scores_of(table, predicted.left_out, LEFT_OUT + how, {}),
    ]


def scores_of(
    table: StressTable, predicted: Floats, split: str, other_methods: Mapping[str, Floats]
) -> list[Score]:
    """Score the `predicted` probabilities on each data set.

    Beside each AUROC stand those of the timetable, of signal quality and of `other_methods`, on the
    same rows.
    """
    windows = replace(table.windows, answered=~np.isnan(predicted))
    found = scores(windows, table.labels, predicted, split, tuple(METRICS))
    for index, score in enumerate(found):
        rows = windows.answered & (windows.data_set == score.data)
        labels, beside = table.labels[rows], {}
        if score.metric == "AUROC":
            usual = by_timetable(windows.end_s[rows], labels, windows.person[rows])
            beside[TIMETABLE] = auroc(labels, usual[:, 1])
            quality = [auroc(labels, coverage[rows]) for coverage in table.coverage.values()]
            beside["signal quality alone"] = max(max(each, 1 - each) for each in quality)
            beside |= {name: auroc(labels, other[rows]) for name, other in other_methods.items()}
        elif score.metric == "calibration error":
            drawn = _at_assumed_share(labels)
            error = calibration_error(labels[drawn], predicted[rows][drawn])
            beside[f"were {STRESSED_SHARE:.0%} of it stressed"] = error
        baselines = score.baselines | {name: round(x, 4) for name, x in beside.items()}
        found[index] = msgspec.structs.replace(score, baselines=baselines)
    return found


def _at_assumed_share(labels: Labels) -> Labels:
    """Rows, repeated so that stress has the share that the probabilities assume."""
    counts = [round(_REPEATED_ROWS * share) for share in (1 - STRESSED_SHARE, STRESSED_SHARE)]
    return np.concatenate(
        [np.resize(np.flatnonzero(labels == label), count) for label, count in enumerate(counts)]
    )
