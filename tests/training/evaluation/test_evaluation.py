import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from physio_training.evaluation.calibration import platt
from physio_training.evaluation.folds import folds_by_person
from physio_training.evaluation.metrics import auroc, calibration_error, interval_by_person
from physio_training.evaluation.timetable import by_timetable


@given(st.integers(2, 12), st.integers(2, 6))
def test_each_person_is_tested_once_and_whole(people, count):
    person = np.repeat([f"p{index}" for index in range(people)], 20)
    folds = list(folds_by_person(person, np.arange(len(person)) % 2, count))
    assert (np.sum(folds, axis=0) == 1).all()
    assert all(set(person[fold]).isdisjoint(person[~fold]) for fold in folds)


def test_auroc_agrees_with_scikit_learn_with_ties():
    random = np.random.default_rng(0)
    labels, predicted = random.integers(2, size=300), random.integers(10, size=300) / 10
    assert auroc(labels, predicted) == pytest.approx(roc_auc_score(labels, predicted))


def test_platt_scaling_undoes_overconfidence():
    random = np.random.default_rng(0)
    odds = random.normal(0, 1.5, 20_000)
    labels, predicted = (random.random(len(odds)) < expit(odds)).astype(int), expit(2 * odds + 1)
    assert platt(labels, predicted) == pytest.approx((0.5, -0.5), abs=0.05)
    assert (
        calibration_error(labels, expit(odds)) < 0.02 < 0.1 < calibration_error(labels, predicted)
    )


def test_an_interval_is_as_wide_as_people_differ_however_many_windows_each_has():
    values, person = np.repeat([0.0, 0, 1, 1], 500), np.repeat(list("abcd"), 500)
    low, high = interval_by_person(lambda rows: values[rows].mean(), person)
    assert high - low > 0.7


def test_a_few_people_in_small_strata_still_get_folds():
    folds = list(folds_by_person(np.array([*"abcd"]), np.array([*"xxyy"]), 5))
    assert np.sum(folds, axis=0).tolist() == [1] * 4
    assert len(folds) == 4


def test_the_timetable_finds_a_task_between_two_rests():
    elapsed_s, person = np.tile(np.arange(30.0), 4), np.repeat(list("abcd"), 30)
    labels = (elapsed_s // 10 == 1).astype(int)
    assert auroc(labels, elapsed_s) == 0.5
    assert (by_timetable(elapsed_s, labels, person).argmax(1) == labels).all()


def test_the_timetable_learns_nothing_from_the_scored_person():
    elapsed_s, person = np.tile(np.arange(20.0), 2), np.repeat(list("ab"), 20)
    in_opposite_orders = np.repeat([0, 1, 1, 0], 10)
    shares = by_timetable(elapsed_s, in_opposite_orders, person)
    assert (shares.argmax(1) != in_opposite_orders).all()
    assert (by_timetable(elapsed_s[:20], in_opposite_orders[:20], person[:20]) == 0.5).all()
