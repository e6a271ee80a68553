"""Train the stress models, and score them on people whom they never saw."""

import importlib
from collections.abc import Iterator

import numpy as np
import torch
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from physio_stream.features.rhythm import HEART_FEATURES
from physio_stream.models.card import Card, FeatureInput, Signal
from physio_stream.signals.stage import Samples
from physio_training.datasets import stress_predict, wearable_stress
from physio_training.evaluation.folds import folds_by_person
from physio_training.evaluation.metrics import scores
from physio_training.job import Job
from physio_training.labels import Labels, stress_labels
from physio_training.network import Trained
from physio_training.stress.linear import Logistic, design
from physio_training.windows import engine_windows

SKIN_FEATURES = ("eda_mean_us", "eda_sd_us")
DATA_SETS = (wearable_stress.DATA_SET, stress_predict.DATA_SET)


def train(job: Job) -> Iterator[Trained]:
    if job.preset == "paper":
        yield from importlib.import_module("physio_training.stress.paper").train(job)
        return
    sessions = [*job.library.sessions(DATA_SETS), *job.own]
    if not sessions:
        return
    for card in (
        _card("stress-heart-eda", 30, ("beats", "eda"), HEART_FEATURES + SKIN_FEATURES),
        _card("stress-heart", 20, ("beats",), HEART_FEATURES),
        _card("stress-eda", 10, ("eda",), SKIN_FEATURES),
    ):
        windows = engine_windows(sessions, card)
        labels, (features,) = windows.labels(stress_labels), windows.inputs
        usable = windows.answered & (labels >= 0)
        said = np.zeros(len(windows))
        for test in folds_by_person(windows.person, windows.data_set, 5):
            network = _fit(features[usable & ~test], labels[usable & ~test])
            said[test] = network.predict([features[test]])[:, 1]
        found = scores(windows, labels, said, "five folds by person", ("AUROC", "accuracy"))
        used = tuple(each.credit for each in DATA_SETS if each.name in windows.data_set)
        card = replace(card, scores=tuple(found), data=used)
        yield Trained.of(_fit(features[usable], labels[usable]), card, [features[usable]])


def _card(name: str, priority: int, signals: tuple[Signal, ...], names: tuple[str, ...]) -> Card:
    return Card(
        name=name,
        task="stress",
        priority=priority,
        signals=signals,
        inputs=(FeatureInput("features", 60, (*names, *(f"{each}@50" for each in names))),),
        labels=("calm", "stressed"),
        least_coverage=0.33,
        method="logistic regression on features, and on each less the wearer's median",
    )


def _fit(features: Samples, labels: Labels) -> Logistic:
    columns = design(torch.from_numpy(features)).numpy()
    network = Logistic(columns.shape[1])
    network.centre[:] = torch.from_numpy(np.nanmean(columns, 0))
    network.spread[:] = torch.from_numpy(np.nanstd(columns, 0) + 1e-6)
    fitted = LogisticRegression().fit(network.standardise(torch.from_numpy(features)), labels)
    network.weights.weight.data = torch.from_numpy(fitted.coef_).float()
    network.weights.bias.data = torch.from_numpy(fitted.intercept_).float()
    return network
