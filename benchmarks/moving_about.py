"""Fit the weights in `physio_stream.features.moving_about`, and score them on unseen people.

Only windows that the stress model calls stressed count, since only those can become `active`. The
hub spares a steady heart whatever its odds, and the figures here do not. Run it again after the
stress models change.

python -m benchmarks.moving_about
"""

import zlib
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import stress_replays as replays
from physio_stream.features.moving_about import SIGNS, RateCourse
from physio_stream.kinds import LIKELY
from physio_training.datasets import eegmat, gudb, stress_predict, wearable_stress
from physio_training.evaluation.metrics import auroc

_MOVING_PER_MIN = 10
_CAUGHT = 0.73  # of the windows of moving about; more would cost too much seated stress
_FOLDS = 5


class Group(NamedTuple):
    name: str
    is_moving: bool
    weight: float
    signs: np.ndarray
    fold: np.ndarray


def ungated(session, mode="day"):
    """The replay of `session` if nothing were `active`, and the signs of each of its windows."""
    signs = {}

    def note(course):
        signs[course.end_s] = course.signs.copy()
        return False

    with patch.object(RateCourse, "looks_active", note):
        return replays.replay(session, mode), signs


def group(name, is_moving, weight, found, rows):
    signs, folds = [], []
    for replayed, by_end in found:
        stressed = rows(replayed) & (replayed.probability >= LIKELY)
        ends_s = [end_s for end_s in replayed.end_s[stressed] if end_s in by_end]
        signs += [by_end[end_s] for end_s in ends_s]
        folds += [zlib.crc32(replayed.session.person_key.encode()) % _FOLDS] * len(ends_s)
    return Group(name, is_moving, weight, np.array(signs), np.array(folds))


def groups():
    found = [ungated(each, "auto") for each in replays.days("mmash")]
    yield group("mmash", True, 0.2, found, lambda r: replays.steps_per_min(r) > _MOVING_PER_MIN)
    # mmash has only young men. These have no steps, but most of a day's rises come from moving.
    for name, weight in (("rr-healthy", 0.1), ("nsr2db", 0.2)):
        found = [ungated(each, "auto") for each in replays.days(name)]
        yield group(name, True, weight, found, replays.Replay.awake)
    days = [replayed for replayed, _ in found]
    for source in (wearable_stress, stress_predict, eegmat, gudb):
        name, laboratory = source.DATA_SET.name, replays.laboratory_beats(source.DATA_SET)
        is_long = source in (wearable_stress, stress_predict)
        variants = {name: laboratory}
        if is_long:  # so that the length of wear cannot tell the two apart
            variants[f"{name} after a day"] = replays.after_days(laboratory, days[::-1], 30)
        for variant, sessions in variants.items():
            found = [ungated(each) for each in sessions]
            yield group(variant, False, 0.11 if is_long else 0.03, found, lambda r: r.labels() == 1)


def fit(signs, is_moving, weights):
    scale = signs.std(0)
    model = LogisticRegression(C=500).fit(signs / scale, is_moving, weights)
    slopes = model.coef_[0] / scale
    odds, shares = signs[is_moving] @ slopes, weights[is_moving]
    return slopes, -np.quantile(odds, 1 - _CAUGHT, weights=shares, method="inverted_cdf")


def main(found):
    sizes = [len(each.fold) for each in found]
    signs, fold = (np.concatenate([getattr(g, name) for g in found]) for name in ("signs", "fold"))
    is_moving = np.repeat([each.is_moving for each in found], sizes)
    weights = np.repeat([each.weight / len(each.fold) for each in found], sizes)
    odds = np.zeros(len(fold))
    for test in (fold == each for each in range(_FOLDS)):
        slopes, bias = fit(signs[~test], is_moving[~test], weights[~test])
        odds[test] = signs[test] @ slopes + bias
    for each, own in zip(found, np.split(odds, np.cumsum(sizes)[:-1]), strict=True):
        print(f"{each.name}: {np.mean(own > 0):.0%} of {len(own)} windows have positive odds")
    print(f"AUROC on unseen people: {auroc(is_moving.astype(int), odds):.2f}")
    slopes, bias = fit(signs, is_moving, weights)
    print(f"{SIGNS}\nWEIGHTS = {tuple(slopes.round(2).tolist())}\nBIAS = {bias:.2f}")


if __name__ == "__main__":
    main(list(groups()))
