"""The trivial baseline of a study with a fixed protocol: the label that is usual at that time."""

import numpy as np
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from physio_stream.signals.stage import Floats
from physio_training.datasets.labels import Labels
from physio_training.evaluation.folds import folds_by_person

TIMETABLE = "the timetable alone"
_FOLDS = 5
_PERIODS = 8


def by_timetable(elapsed_s: Floats, labels: Labels, person: NDArray[np.str_]) -> Floats:
    """[row, label]: each label's share at about that elapsed time, among people of other folds.

    One person has no others to learn from, and gets equal shares.
    """
    count = labels.max() + 1
    if len(np.unique(person)) < 2:
        return np.full((len(labels), count), 1 / count)
    shares = np.zeros((len(labels), count))
    for test in folds_by_person(person, labels, _FOLDS):
        tree = DecisionTreeClassifier(max_leaf_nodes=_PERIODS, random_state=0)
        tree.fit(elapsed_s[~test, None], labels[~test])
        shares[np.ix_(test, tree.classes_)] = tree.predict_proba(elapsed_s[test, None])
    return shares
