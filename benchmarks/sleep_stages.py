"""SleepECG's classifiers of wake, REM and non-REM sleep beside ours, on the same epochs.

SleepECG is by Florian Hofer and Clemens Brunner (BSD 3-Clause). Its classifiers learnt from MESA.
Its own code computes their features. Current Keras refuses their files, which name an initialiser
that it has dropped, so their weights are read into the same layers in PyTorch.
"""

import warnings
from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from zipfile import ZipFile

import h5py
import numpy as np
import sleepecg
import torch
import yaml
from torch import Tensor, nn

from benchmarks.apnea import print_table, shipped
from benchmarks.sessions import sessions_of
from physio_stream.features.epochs.records import EPOCH_S, EpochRecord, record_beats
from physio_stream.signals.stage import AT, Samples
from physio_training.datasets import slpdb, ucddb
from physio_training.tasks.sleep.epochs import session_epochs
from physio_training.tasks.sleep.stage_scores import AS_THREE, KAPPA_OF_THREE, kappa, stage_night

CLASSIFIERS = ("wrn-gru-mesa", "wrn-gru-mesa-weighted")
# It also reads the start's time of day, age and sex. A typical patient's serve better than none.
_TYPICAL = (22.5 * 3600, 55, 1)
_MISSING = -1


class SleepEcg:
    """The classifier `name`."""

    def __init__(self, name: str) -> None:
        with ZipFile(
            BytesIO((files(sleepecg) / "classifiers" / f"{name}.zip").read_bytes())
        ) as top:
            self._options = yaml.safe_load(top.read("info.yml"))["feature_extraction_params"]
            weights = ZipFile(BytesIO(top.read("classifier.keras"))).read("model.weights.h5")
        self._layers = h5py.File(BytesIO(weights))["layers"]

    def features(self, records: Sequence[EpochRecord]) -> Samples:
        """Its features [epoch, feature] of a night's `records`. All its classifiers share them."""
        beats = [record_beats(record, float(EPOCH_S * n)) for n, record in enumerate(records, 1)]
        night = sleepecg.SleepRecord(
            sleep_stages=np.zeros(len(records), int),
            sleep_stage_duration=EPOCH_S,
            heartbeat_times=np.unique(np.concatenate(beats)[:, AT]),
        )
        with warnings.catch_warnings(action="ignore"):  # of windows without beats
            (found,), _, _ = sleepecg.extract_features([night], **self._options)
        found[:, -len(_TYPICAL) :] = _TYPICAL
        return np.where(np.isfinite(found), found, _MISSING).astype(np.float32)

    @torch.no_grad()
    def predict(self, features: Samples) -> Samples:
        """The probabilities [epoch, stage] of non-REM, REM and wake."""
        scale, shift, mean, variance = self._weights("batch_normalization")
        values = (torch.from_numpy(features) - mean) / (variance + 1e-3).sqrt() * scale + shift
        values = self._dense("dense", values).relu()
        for layer in ("bidirectional", "bidirectional_1"):
            values = self._gru(layer)(values)[0]
        # The first output stands for an undefined stage.
        probabilities: Samples = self._dense("dense_1", values)[:, 1:].softmax(1).numpy()
        return probabilities

    def _weights(self, layer: str) -> list[Tensor]:
        return [torch.from_numpy(each[:]) for each in self._layers[layer]["vars"].values()]

    def _dense(self, layer: str, values: Tensor) -> Tensor:
        weights, bias = self._weights(layer)
        return values @ weights + bias

    def _gru(self, layer: str) -> nn.GRU:
        state = {}
        for direction, suffix in (("forward", "l0"), ("backward", "l0_reverse")):
            inputs, recurrent, biases = self._weights(f"{layer}/{direction}_layer/cell")
            names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            for name, weights in zip(names, (inputs.T, recurrent.T, *biases), strict=True):
                update, reset, new = weights.chunk(3)
                state[f"{name}_{suffix}"] = torch.cat([reset, update, new])
        gru = nn.GRU(len(inputs), len(recurrent), bidirectional=True)
        gru.load_state_dict(state)
        return gru


def main():
    """Our figure is the card's, from folds by person. The peer is scored where we answer."""
    peers = {name: SleepEcg(name) for name in CLASSIFIERS}
    (card,) = (model.card for model in shipped() if model.card.name == "sleep-beats-hindsight")
    ours = {score.data: score.value for score in card.scores if score.metric == KAPPA_OF_THREE}
    parts = {}
    for module in (ucddb, slpdb):
        nights = []
        for epochs in session_epochs(sessions_of(module.DATA_SET)):
            night = stage_night(epochs, 0, shipped())[1]
            features = peers[CLASSIFIERS[0]].features(epochs.records)
            stages = [
                AS_THREE[night.scored],
                *(p.predict(features).argmax(1) for p in peers.values()),
            ]
            nights.append(np.array(stages)[:, (night.scored >= 0) & (night.predicted >= 0)])
        parts[module.DATA_SET.name] = np.hstack(nights)
    parts[" + ".join(parts)] = np.hstack(list(parts.values()))
    print_table(
        {
            data: {"ours": ours[data]}
            | {name: kappa(scored, each) for name, each in zip(peers, predicted, strict=True)}
            for data, (scored, *predicted) in parts.items()
        }
    )


if __name__ == "__main__":
    main()
