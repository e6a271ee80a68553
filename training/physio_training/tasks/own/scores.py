"""Score a classifier of any number of labels by person, beside the trivial baselines."""

from collections.abc import Callable, Sequence

import numpy as np

from physio_stream.models.card import Score
from physio_stream.signals.stage import Floats
from physio_training.datasets.labels import Labels
from physio_training.datasets.windows import Mask, Windows
from physio_training.evaluation.metrics import auroc, interval_by_person
from physio_training.evaluation.timetable import TIMETABLE, by_timetable


def _accuracy(truth: Labels, probability: Floats) -> float:
    return float(np.mean(probability.argmax(1) == truth))


def _balanced_accuracy(truth: Labels, probability: Floats) -> float:
    is_right = probability.argmax(1) == truth
    return float(np.mean([is_right[truth == each].mean() for each in np.unique(truth)]))


def _mean_auroc(truth: Labels, probability: Floats) -> float:
    """Of each label against the rest."""
    labels = np.unique(truth)
    return float(np.mean([auroc((truth == n).astype(int), probability[:, n]) for n in labels]))


_METRICS = {"accuracy": _accuracy, "balanced accuracy": _balanced_accuracy, "AUROC": _mean_auroc}


def label_scores(
    windows: Windows, truth: Labels, probability: Floats, folds: Sequence[Mask], answered: float
) -> list[Score]:
    """Score each window's `probability` [window, label], which is from a fit without its fold."""
    majority = np.zeros_like(probability)
    for test in folds:
        majority[test, np.bincount(truth[~test]).argmax()] = 1
    usual = by_timetable(windows.end_s, truth, windows.person)
    baselines = {"majority class": majority, TIMETABLE: usual}

    def score(name: str, metric: Callable[[Labels, Floats], float]) -> Score:
        return Score(
            windows.data_set[0].item(),
            f"{len(folds)} folds by person",
            name,
            round(metric(truth, probability), 4),
            interval_by_person(lambda at: metric(truth[at], probability[at]), windows.person),
            round(answered, 4),
            {key: round(metric(truth, each), 4) for key, each in baselines.items()},
        )

    return [score(*each) for each in _METRICS.items()]
