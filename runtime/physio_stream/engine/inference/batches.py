"""Gather the windows that fall due, across wearers, and run each model once for all of them."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from physio_stream.engine.publisher import withdraw
from physio_stream.models.card import Card
from physio_stream.models.model import Model
from physio_stream.signals.stage import Floats, Samples
from physio_stream.wire import Estimate

# From a model's row of output to an estimate's values, or to the reason why there are none. It
# gives None if the row makes no sense.
ValuesOf: TypeAlias = Callable[[list[float]], dict[str, Any] | str | None]

_BATCH_VALUES = 50_000  # with more input, a network's working memory leaves the cache
_log = logging.getLogger(__name__)


class Batches:
    """The windows that wait for each model."""

    def __init__(self) -> None:
        self._inputs: dict[Model, list[list[Samples]]] = {}
        self._waiting: list[tuple[Model, Estimate, ValuesOf | None]] = []
        self._afterwards: list[Callable[[], None]] = []

    def add(
        self, model: Model, estimate: Estimate, inputs: list[Samples], values_of: ValuesOf | None
    ) -> None:
        """Queue `inputs` for `model`, so that `run` fills in the values of `estimate`.

        `values_of` reads the model's output: by default, as probabilities of exclusive labels.
        """
        estimate.model = model.id
        self._inputs.setdefault(model, []).append(inputs)
        self._waiting.append((model, estimate, values_of))

    def then(self, call: Callable[[], None]) -> None:
        """Queue a `call` for when the windows that wait now have their values."""
        self._afterwards.append(call)

    def run(self) -> None:
        """Run every waiting window. An estimate whose model fails gets `model_error`."""
        waiting, inputs, self._waiting, self._inputs = self._waiting, self._inputs, [], {}
        rows = {model: iter(predict(model, x).round(6).tolist()) for model, x in inputs.items()}
        # In the windows' own order, since one's values may build on those of the one before.
        for model, estimate, values_of in waiting:
            row = next(rows[model])
            values = values_of(row) if values_of else exclusive_values(model.card, row)
            if isinstance(values, dict):
                estimate.values = values
            else:
                withdraw(estimate, values or "model_error")
        afterwards, self._afterwards = self._afterwards, []
        for call in afterwards:
            call()


def predict(model: Model, windows: Sequence[Sequence[Samples]]) -> Floats:
    """Run `model` on the inputs of each of `windows`. Where it fails, the rows are NaN."""
    rows = np.full((len(windows), len(model.card.labels) + model.card.embedding), np.nan)
    size = _BATCH_VALUES // sum(math.prod(spec.shape) for spec in model.card.inputs) + 1
    for first in range(0, len(windows), size):
        batch = slice(first, first + size)
        inputs = zip(model.card.inputs, zip(*windows[batch], strict=True), strict=True)
        try:
            rows[batch] = model.predict({spec.name: np.array(each) for spec, each in inputs})
        except Exception:  # a failing model must not take the other kinds with it
            _log.exception("model %s failed", model.id)
    return rows


def exclusive_values(card: Card, row: list[float]) -> dict[str, Any] | None:
    """An estimate's values from a `row` of the probabilities of `card`'s labels, if it is one."""
    if not (min(row) >= 0 and abs(sum(row) - 1) < 1e-3):
        return None
    if len(row) == 2:
        return {"probability": row[1]}
    levels = dict(zip(card.labels, row, strict=True))
    if card.task == "sleep":
        return {"stage": card.labels[row.index(max(row))], "levels": levels}
    return {"probability": round(1 - row[0], 6), "levels": levels}
