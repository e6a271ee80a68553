"""Score the night detector out of fold, with the hub's own night tracker."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from physio_stream.engine.clock import RunClock
from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.night.reporting import NightReporter
from physio_stream.engine.night.scoring import Night
from physio_stream.engine.night.tracker import NightTracker
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.profile import Profile
from physio_stream.features.epochs.records import EPOCH_S, EpochRecord
from physio_stream.models.card import Score
from physio_stream.models.model import Model
from physio_training.datasets.windows import Mask
from physio_training.evaluation.metrics import interval_by_person
from physio_training.tasks.sleep.detectors import in_bed, is_laboratory_night, is_whole_day
from physio_training.tasks.sleep.epochs import SessionEpochs
from physio_training.tasks.sleep.fitting import SPLIT


class DetectedNights(NamedTuple):
    """What the detector found in one session.

    `nights` are the first and stop epoch of each that was reported.
    """

    epochs: SessionEpochs
    nights: list[tuple[int, int]]
    is_night: Mask


def detect_nights(
    epochs: SessionEpochs, records: Sequence[EpochRecord], models: Sequence[Model]
) -> DetectedNights:
    """Run the night tracker with `models` over `records`, a version of the session's own."""
    nights: list[Night] = []
    profile = Profile("auto")
    publisher = Publisher("wearer", [], RunClock())
    tracker = NightTracker(
        NightReporter(
            NightModels(models), profile, Batches(), lambda night, _: nights.append(night)
        ),
        publisher,
        None,
    )
    is_night = np.zeros(len(records), bool)
    for epoch, record in enumerate(records):
        tracker.write(epoch, record)
        is_night[epoch] = profile.is_night(EPOCH_S * (epoch + 1))
    tracker.finish()
    spans = [(night.first, night.first + len(night.stages)) for night in nights]
    return DetectedNights(epochs, spans, is_night)


def night_scores(
    detected: Sequence[DetectedNights], hindsight: bool, split: str = SPLIT
) -> list[Score]:
    """For each data set: a mean or a median over its recordings."""
    gathered: dict[tuple[str, str], list[tuple[float, str]]] = {}
    for each in detected:
        for metric, value in (_hindsight_facts if hindsight else _live_facts)(each):
            key = (each.epochs.session.data_set, metric)
            gathered.setdefault(key, []).append((value, each.epochs.person))
    return [_score(*key, split, facts) for key, facts in gathered.items()]


def _score(data: str, metric: str, split: str, facts: list[tuple[float, str]]) -> Score:
    values, person = map(np.array, zip(*facts, strict=True))
    middle = np.median if metric.startswith("median") else np.mean
    interval = interval_by_person(lambda rows: float(middle(values[rows])), person)
    return Score(data, split, metric, round(float(middle(values)), 4), interval)


def _live_facts(detected: DetectedNights) -> Iterator[tuple[str, float]]:
    labels = in_bed(detected.epochs)
    for label, what in enumerate(("waking time", "time in bed")):
        if (labels == label).any():
            yield f"share of {what} called night", detected.is_night[labels == label].mean()


def _hindsight_facts(detected: DetectedNights) -> Iterator[tuple[str, float]]:
    """A night is found when one reported night holds over half of it."""
    labels = in_bed(detected.epochs)
    if is_whole_day(detected.epochs):
        hours = [(stop - first) / EPOCHS_PER_HOUR for first, stop in detected.nights]
        long = [each for each in hours if each >= 4]
        yield "share of days with one night of 4 to 11 hours", len(long) == 1 and long[0] <= 11
    if not (labels == 1).any():
        if (labels == 0).any():
            yield "nights reported for a recording", len(detected.nights)
        return
    first, stop = max(detected.nights, key=lambda n: (labels[slice(*n)] == 1).sum(), default=(0, 0))
    share = (labels[first:stop] == 1).sum() / (labels == 1).sum()
    yield "share of nights found", share > 0.5
    yield "share of a night that its report covers", share
    if is_laboratory_night(detected.epochs):
        return
    called = np.zeros(len(labels), bool)
    for night in detected.nights:
        called[slice(*night)] = True
    if (labels == 0).any():
        yield "share of waking time called night", called[labels == 0].mean()
    if share > 0.5:
        true = np.flatnonzero(labels == 1)
        yield "median error of the start, min", abs(first - true[0]) * EPOCH_S / 60
        yield "median error of the end, min", abs(stop - true[-1] - 1) * EPOCH_S / 60
