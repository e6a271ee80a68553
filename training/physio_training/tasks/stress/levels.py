"""The three-level driving model: annealed selection, then a multinomial logistic regression."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from physio_stream.features.catalog import FEATURES
from physio_stream.models.card import Score, Selection, Signal
from physio_training.core.network import Network, Trained
from physio_training.datasets import drivedb
from physio_training.datasets.labels import Labels
from physio_training.datasets.windows import Windows
from physio_training.evaluation.folds import folds_by_person
from physio_training.evaluation.metrics import interval_by_person
from physio_training.evaluation.timetable import TIMETABLE, by_timetable
from physio_training.job import Job
from physio_training.selection.selector import AnnealingSelector
from physio_training.tasks.stress.driving import LEVELS, against_median, drives, levels_card

_FOLDS = 5
# A belt's offset means nothing on another belt, nor do a recorder's extremes of heart rate carry
# over to the beats from which a hub takes them.
_NOT_PORTABLE = ("resp_mean", "reported_hr_sd_bpm", "reported_hr_min_bpm", "reported_hr_max_bpm")
_LIMITS = (
    "The levels name the road (rest, highway, city), and nobody's rating of their stress.",
    "Drivers who drove twice are not identified, so a split by drive may not be one by person.",
)
_STAND_IN = "Some drives lack their ECG, so the recorder's heart rate stood in for that of beats."


class LevelsNetwork(Network):
    """A fitted multinomial regression, as a network that can be exported."""

    def __init__(self, features: int) -> None:
        super().__init__(features=features)
        self.linear = nn.Linear(features, len(LEVELS))

    def forward(self, features: Tensor) -> Tensor:
        """The probability of each level, from the features and then their medians."""
        return torch.softmax(self.linear(against_median(features)), 1)


def new_classifier() -> Any:
    """An unfitted scikit-learn pipeline: standardisation, then logistic regression."""
    return make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))


def train(job: Job) -> Iterator[Trained]:
    """Yield the three-level model, if drivedb has two drives or more."""
    sessions = job.library.sessions([drivedb.DATA_SET])
    if len(sessions) < 2:
        return
    found = drives(sessions)
    columns = {name: at for name, at in found.columns().items() if at not in _NOT_PORTABLE}
    matrix, levels, person = found.matrix([*columns.values()]), found.levels, found.windows.person
    model = make_pipeline(AnnealingSelector(solver=job.solver), new_classifier())
    predicted = np.zeros_like(levels)
    for test in folds_by_person(person, levels, _FOLDS):
        predicted[test] = model.fit(matrix[~test], levels[~test]).predict(matrix[test])

    selector, (scaler, regression) = model.fit(matrix, levels)
    chosen = selector.get_feature_names_out(list(columns)).tolist()
    network, slopes = LevelsNetwork(len(chosen)), regression.coef_ / scaler.scale_
    bias = regression.intercept_ - slopes @ scaler.mean_
    network.linear.load_state_dict({"weight": torch.tensor(slopes), "bias": torch.tensor(bias)})
    signals = tuple(sorted({cast(Signal, FEATURES[name][0].signal) for name in chosen}))
    card = replace(
        levels_card(signals, chosen),
        method=f"Multinomial logistic regression on features chosen by {selector.solver_}.",
        selection=Selection(selector.solver_, len(columns), tuple(chosen)),
        calibration="None beyond the regression's own, at the route's share of each level.",
        data=(drivedb.DATA_SET.credit,),
        scores=tuple(_scores(levels, predicted, found.windows)),
        limits=(
            f"Trained on {len(set(person))} drives, with electrodes on the hand and the foot: not "
            "for wristbands.",
            *_LIMITS,
            *([_STAND_IN] if any(columns[name] != name for name in chosen) else []),
        ),
    )
    yield Trained.of(network, card, [found.inputs([columns[name] for name in chosen])])


def _scores(levels: Labels, predicted: Labels, windows: Windows) -> Iterator[Score]:
    score, right = partial(Score, "drivedb", "folds by drive"), predicted == levels
    interval = interval_by_person(lambda rows: float(right[rows].mean()), windows.person)
    guesses = {
        "majority class": np.bincount(levels).argmax(),
        TIMETABLE: by_timetable(windows.end_s, levels, windows.person).argmax(1),
    }
    baselines = {name: round(float(np.mean(each == levels)), 4) for name, each in guesses.items()}
    yield score("accuracy", round(float(right.mean()), 4), interval, baselines=baselines)
    for level, value in zip(LEVELS, f1_score(levels, predicted, average=None), strict=True):
        yield score(f"F1 of {level}", round(float(value), 4))
