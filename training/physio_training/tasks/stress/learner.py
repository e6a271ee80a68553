"""Fit a stress network on some people's windows. Nothing here looks beyond the rows it is given."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from physio_stream.models.card import Selection, Signal
from physio_stream.signals.stage import Floats
from physio_training.core.loop import TrainingSchedule
from physio_training.datasets.credits import people
from physio_training.datasets.labels import stress_labels
from physio_training.datasets.windows import Mask
from physio_training.evaluation.calibration import log_odds
from physio_training.job import Job
from physio_training.pirl.compact import RATE_HZ
from physio_training.pirl.phases import PirlExamples, PirlRecipe, train_pirl
from physio_training.selection.selector import AnnealingSelector
from physio_training.tasks.stress.features import FeatureTransform, candidates_for
from physio_training.tasks.stress.network import (
    SERIES_S,
    StressNetwork,
    feature_input,
    series_input,
)
from physio_training.tasks.stress.nonnegative_logistic import fit_nonnegative_logistic
from physio_training.tasks.stress.table import StressTable

SELECTED, ALL, PIRL, TOGETHER = "selected features", "all features", "PiRL", "features and PiRL"
PARTS = {SELECTED: (SELECTED,), ALL: (ALL,), PIRL: (PIRL,), TOGETHER: (SELECTED, PIRL)}
STRESSED_SHARE = 0.3  # what the probabilities assume before any evidence
SELECTED_TERMS = 10

_ENCODER_LEAD = 0.01  # the accuracy that an encoder must gain to be worth its time in a hub
_WINDOWS_A_PERSON = 60  # a set weighs by its people, unless it has fewer windows than this each
_TERM_SHRINKAGE = 3e-3
_CALIBRATION_SHRINKAGE = 1e-4
_LEAST_WEIGHT = 0.05  # a lighter term is not worth computing
_STEP_S = 30
_STEPS = SERIES_S // _STEP_S
_BACKBONE = {
    "steps": _STEPS,
    "strides": [2, 3, 5, _STEP_S * RATE_HZ // 30],
    "widths": [8, 12, 16, 16],
    "features": 16,
    "dropout": 0.1,
    "gain": 0.2,
    "holes": 0.3,
}


class FittedNetwork(NamedTuple):
    """A stress network, with the selection of its terms if it has one."""

    network: StressNetwork
    selection: Selection | None


class _Part(NamedTuple):
    fitted: FittedNetwork
    odds: Floats  # of each usable row that it was not fitted on, and NaN elsewhere


class StressLearner:
    """Fits and compares the methods for one set of signals.

    Inner folds are the outer ones that remain, so that leaving out folds a and then b shares its
    fit with leaving out b and then a.
    """

    def __init__(
        self, table: StressTable, signals: tuple[Signal, ...], folds: Sequence[Mask], job: Job
    ) -> None:
        self.table, self.signals, self.usable = table, signals, table.usable(signals)
        self._folds, self._job = folds, job
        self._person, self._data_set = table.windows.person, table.windows.data_set
        self._candidates = candidates_for(signals)
        self._parts: dict[tuple[str, bytes], _Part] = {}

    def can_learn(self, rows: Mask) -> bool:
        """Whether `rows` hold usable windows of both classes."""
        return len(np.unique(self.table.labels[rows & self.usable])) == 2

    def choose(self, rows: Mask) -> str:
        """The method that does best in cross-validation among `rows`."""
        accuracies = {SELECTED: self._accuracy(SELECTED, rows) + _ENCODER_LEAD}
        accuracies |= {method: self._accuracy(method, rows) for method in (PIRL, TOGETHER)}
        return max(accuracies, key=accuracies.__getitem__)

    def fit(self, method: str, rows: Mask) -> FittedNetwork:
        """Fit `method` on `rows`, and calibrate it on out-of-fold predictions among them."""
        parts = [self._part(kind, rows).fitted for kind in PARTS[method]]
        slopes, bias = self._calibration(*self._out_of_fold_odds(method, rows))
        first, last = parts[0].network, parts[-1].network
        network = StressNetwork(first.settings["terms"], last.settings["backbone"])
        network.encoder = last.encoder
        scaled = list(zip(slopes.tolist(), (part.network for part in parts), strict=True))
        network.weights[:] = torch.cat([slope * part.weights for slope, part in scaled])
        network.bias[:] = bias + sum(slope * float(part.bias) for slope, part in scaled)
        return FittedNetwork(network, parts[0].selection)

    def predict(self, network: StressNetwork, rows: Mask) -> Floats:
        """The probability of stress in each row; NaN outside `rows`, or without a usable signal."""
        rows, predicted = rows & self.usable, np.full(len(rows), np.nan)
        if rows.any():
            predicted[rows] = network.predict(self.table.inputs(network.inputs, rows))[:, 1]
        return predicted

    def _accuracy(self, method: str, rows: Mask) -> float:
        """Accuracy at a threshold of 0.5, which is how the probabilities are used."""
        odds, scored = self._out_of_fold_odds(method, rows)
        if not self.can_learn(scored):
            return 0.0
        slopes, bias = self._calibration(odds, scored)
        right = (odds @ slopes + bias >= 0) == self.table.labels[scored]
        return float(self._weights(scored) @ right)

    def _out_of_fold_odds(self, method: str, rows: Mask) -> tuple[Floats, Mask]:
        """[row, part] from fits without the row's person, and which rows those are."""
        odds = np.full((len(rows), len(PARTS[method])), np.nan)
        for fold in self._folds:
            test = rows & fold & self.usable
            if test.any() and self.can_learn(rows & ~fold):
                for column, kind in enumerate(PARTS[method]):
                    odds[test, column] = self._part(kind, rows & ~fold).odds[test]
        scored = ~np.isnan(odds[:, 0])
        return odds[scored], scored

    def _calibration(self, odds: Floats, rows: Mask) -> tuple[Floats, float]:
        if not self.can_learn(rows):
            return np.full(odds.shape[1], 1 / odds.shape[1]), 0.0
        labels = self.table.labels[rows]
        return fit_nonnegative_logistic(odds, labels, self._weights(rows), _CALIBRATION_SHRINKAGE)

    def _weights(self, rows: Mask) -> Floats:
        """Every set gets the same share of stress, so that none can be told by its base rate."""
        labels, sets, people = self.table.labels[rows], self._data_set[rows], self._person[rows]
        members = {name: sets == name for name in np.unique(sets).tolist()}
        sizes = {
            name: min(int(inside.sum()), _WINDOWS_A_PERSON * len(np.unique(people[inside])))
            for name, inside in members.items()
        }
        own = {session.data_set for session in self._job.user_sessions}
        weights = np.zeros(len(labels))
        for name, inside in members.items():
            size = max(sizes.values()) if name in own else sizes[name]
            for label, share in enumerate((1 - STRESSED_SHARE, STRESSED_SHARE)):
                cell = inside & (labels == label)
                weights[cell] = size * share / max(cell.sum(), 1)
        weights /= weights.sum()
        return weights

    def _part(self, kind: str, rows: Mask) -> _Part:
        rows = rows & self.usable
        key = (kind, rows.tobytes())
        if key not in self._parts:
            fits: dict[str, Callable[[Mask], FittedNetwork]] = {
                SELECTED: self._fit_selected,
                ALL: lambda rows: FittedNetwork(self._fit_terms(self._candidates, rows), None),
                PIRL: self._fit_encoder,
            }
            fitted = fits[kind](rows)
            self._parts[key] = _Part(fitted, log_odds(self.predict(fitted.network, ~rows)))
        return self._parts[key]

    def _transformed(self, terms: Sequence[str], rows: Mask) -> Floats:
        (features,) = self.table.inputs([feature_input(terms)], rows)
        values: Floats = FeatureTransform(terms)(torch.from_numpy(features)).double().numpy()
        return values

    def _fit_selected(self, rows: Mask) -> FittedNetwork:
        selector = AnnealingSelector(SELECTED_TERMS, solver=self._job.solver).fit(
            self._transformed(self._candidates, rows), self.table.labels[rows], self._weights(rows)
        )
        chosen = [self._candidates[index] for index in selector.get_support(indices=True)]
        weights = self._fit_terms(chosen, rows).weights[:, 0].tolist()
        least = min(_LEAST_WEIGHT, max(weights))
        kept = [term for term, weight in zip(chosen, weights, strict=True) if weight >= least]
        selection = Selection(selector.solver_, len(self._candidates), tuple(chosen))
        return FittedNetwork(self._fit_terms(kept, rows), selection)

    def _fit_terms(self, terms: list[str], rows: Mask) -> StressNetwork:
        weights, bias = fit_nonnegative_logistic(
            self._transformed(terms, rows),
            self.table.labels[rows],
            self._weights(rows),
            _TERM_SHRINKAGE,
        )
        network = StressNetwork(terms, None)
        network.weights[:, 0], network.bias[:] = torch.from_numpy(weights), bias
        return network

    def _fit_encoder(self, rows: Mask) -> FittedNetwork:
        job, backbone = self._job, {"signals": list(self.signals), **_BACKBONE}
        recipe = PirlRecipe(
            "compact",
            backbone,
            TrainingSchedule(job.steps(60), 64, 5e-3),
            TrainingSchedule(job.steps(240), 64, 5e-3, weight_decay=0.01),
        )
        examples = PirlExamples(
            self.table.inputs(map(series_input, self.signals), rows),
            self.table.windows.take(rows).step_labels(stress_labels, _STEPS, _STEP_S),
            self._person[rows],
            sample_weights=self._weights(rows),
        )
        network = StressNetwork([], backbone)
        what = f"stress from {' and '.join(self.signals)}, {people(len(set(examples.person)))}"
        network.encoder = train_pirl(recipe, examples, job.machine, what)
        network.weights.fill_(1.0)
        return FittedNetwork(network, None)
