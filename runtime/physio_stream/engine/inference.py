"""Gather the windows that fall due, across wearers, and run each model once for all of them."""

import logging

import numpy as np

from physio_stream.engine.outlet import withdraw
from physio_stream.models.model import Model
from physio_stream.signals.stage import Samples
from physio_stream.wire import Estimate

_LARGEST_BATCH = 64  # beyond this, a network's working memory leaves the cache
_log = logging.getLogger(__name__)


class Batches:
    def __init__(self) -> None:
        self._waiting: dict[Model, list[tuple[Estimate, list[Samples]]]] = {}

    def add(self, model: Model, estimate: Estimate, inputs: list[Samples]) -> None:
        """Have `run` fill in the estimate's values."""
        self._waiting.setdefault(model, []).append((estimate, inputs))

    def run(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for model, windows in waiting.items():
            for first in range(0, len(windows), _LARGEST_BATCH):
                _run_batch(model, windows[first : first + _LARGEST_BATCH])


def _run_batch(model: Model, windows: list[tuple[Estimate, list[Samples]]]) -> None:
    batch = {
        spec.name: np.array([inputs[index] for _, inputs in windows])
        for index, spec in enumerate(model.card.inputs)
    }
    labels = model.card.labels
    try:
        rows = model.predict(batch).astype(np.float64).round(6).tolist()
    except Exception:  # a failing model must not take the other kinds with it
        _log.exception("model %s failed", model.id)
        rows = [[np.nan] * len(labels)] * len(windows)
    for (estimate, _), row in zip(windows, rows, strict=True):
        if not (min(row) >= 0 and abs(sum(row) - 1) < 1e-3):
            withdraw(estimate, "model_error")
        elif model.card.task == "sleep":
            stage = labels[row.index(max(row))]
            estimate.values = {"stage": stage, "levels": dict(zip(labels, row, strict=True))}
        elif len(labels) == 2:
            estimate.values = {"probability": row[1]}
        else:
            levels = dict(zip(labels, row, strict=True))
            estimate.values = {"probability": round(1 - row[0], 6), "levels": levels}
