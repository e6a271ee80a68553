"""The sessions of a data set, as training loads them."""

from pathlib import Path

from benchmarks.data import data_set
from physio_training.datasets.session import DataSet, Session


def root_of(source: DataSet) -> Path:
    return next(data_set(source.name).rglob(source.marker)).parents[source.marker.count("/")]


def sessions_of(source: DataSet) -> list[Session]:
    return list(source.load(root_of(source)))
