"""The apnea models through the engine of `analyze`, on people whom they never saw.

The shipped models score Apnea-ECG's test nights and mmash. Every other night needs the models of
its fold. `physio-stream train --task apnea` leaves those in `runs/`; name the folder if it differs.
"""

import json
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.data import ROOT
from benchmarks.sessions import sessions_of
from physio_stream import Engine
from physio_stream.analysis.estimates import estimates
from physio_stream.models.model import load_models
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.files.tracks import drop_intervals
from physio_training.datasets import apnea_ecg, hugcdn_oxi, mmash, slpdb, ucddb
from physio_training.datasets.labels import apnea_labels
from physio_training.datasets.session import Session
from physio_training.evaluation.metrics import accuracy, auroc, calibration_error

shipped = cache(load_models)


class Result(NamedTuple):
    """The live probability of each minute by its end, and the values of the longest night."""

    session: Session
    minutes: dict[float, float]
    night: dict


class FoldModel:
    """A network that was not exported, run by PyTorch."""

    provider = "torch"

    def __init__(self, trained):
        self.card, self.id, self._network = trained.card, trained.card.name, trained.network

    def predict(self, inputs):
        return self._network.predict([inputs[spec.name] for spec in self.card.inputs])


def fold_models(runs):
    """For each person who was trained on, the models that did not see them."""
    from physio_training.core.network import SUFFIX, Trained
    from physio_training.tasks.apnea.training import FOLDS_FOLDER

    others, found = [model for model in shipped() if model.card.task != "apnea"], {}
    for unseen in (runs / FOLDS_FOLDER).glob("*/unseen.json"):
        models = [FoldModel(Trained.load(path)) for path in unseen.parent.glob(f"*{SUFFIX}")]
        models.sort(key=lambda model: -model.card.priority)
        found |= dict.fromkeys(json.loads(unseen.read_text()), models + others)
    return found


def analyzed(sessions, change, folds=None, only=("apnea", "night"), mode="night"):
    """Run the tracks that `change` makes of each session's own."""
    results = []
    for session in sessions:
        models = folds[session.person_key] if folds and not session.held_out else shipped()
        recording = Recording([new for track in session.read().tracks for new in change(track)])
        found = [e for e in estimates(recording, Engine(mode, only, models), "a") if e.values]
        minutes = {each.end: each.values["probability"] for each in found if each.kind == "apnea"}
        nights = [each.values for each in found if each.kind == "night"]
        results.append(
            Result(session, minutes, max(nights, key=lambda n: n["in_bed_min"], default={}))
        )
    return results


def both(track):
    return [track]


def beats(track):
    return [] if track.signal == "spo2" else [track]


def spo2(track):
    return [track] if track.signal == "spo2" else []


def thinned(track):
    """One whole percent every 4 s."""
    step = round(4 * (track.rate_hz or 0))
    return [replace(each, values=each.values[::step].round(), rate_hz=0.25) for each in spo2(track)]


def ring(track):
    """A pulse rate and SpO2 every 4 s. SpO2 is averaged over 8 s, has a spike every 5 minutes, and
    loses 5% in pieces of 20 s."""
    if track.signal == "rr":
        times_s = beat_times_s(track)
        counted = np.interp(np.arange(0, times_s[-1], 4), times_s, np.arange(len(times_s)))
        rate_bpm = np.round(60 * (counted[2:] - counted[:-2]) / 8).astype(np.float32)
        return [Track("hr", rate_bpm, 0.25, 8.0)]
    rng, seconds = np.random.default_rng(0), len(track.values)
    percent = np.convolve(np.where(track.values < 50, np.nan, track.values), np.ones(8) / 8)[
        :seconds
    ]
    percent -= np.repeat((rng.random(seconds) < 4 / 300) * rng.uniform(3, 12, seconds), 4)[:seconds]
    percent[np.repeat(rng.random(seconds) < 0.05, 20)[:seconds]] = np.nan
    return thinned(replace(track, values=percent.astype(np.float32)))


def beat_times_s(track):
    return track.offset_s + np.cumsum(track.values, dtype=float) / 1e3


def losing(is_lost):
    """Remove the beats at whose times `is_lost`."""
    return lambda track: (
        drop_intervals(track, is_lost(beat_times_s(track))) if track.signal == "rr" else []
    )


def in_random_pieces(times_s):
    """A tenth of the night, in pieces of 2 to 30 s."""
    rng = np.random.default_rng(len(times_s))
    edges_s = np.cumsum(rng.uniform(2, 30, len(times_s)))
    return (rng.random(len(times_s)) < 0.1)[edges_s.searchsorted(times_s)]


def as_pulses(track):
    """Each beat moved by 10 ms of jitter, and by 8 ms with each breath, as a pulse's arrival is."""
    if track.signal != "rr":
        return []
    times_s = np.append(track.offset_s, beat_times_s(track))
    late_ms = np.random.default_rng(0).normal(0, 10, len(times_s)) + 8 * np.sin(times_s * np.pi / 2)
    return [Track("rr", (track.values + np.diff(late_ms)).astype(np.float32), None, track.offset_s)]


def first_hours(hours, change):
    def cut(track):
        count = hours * 3600 * track.rate_hz if track.rate_hz else 0
        count = round(count) or beat_times_s(track).searchsorted(hours * 3600)
        return change(replace(track, values=track.values[:count]))

    return cut


def minute_scores(results):
    """A minute with no answer counts as one without apnea."""
    labels, predicted = [], []
    for session, minutes, _ in results:
        ends_s = np.arange(60.0, max(span.end_s for span in session.spans) + 1, 60)
        labels += apnea_labels(session.spans, ends_s).tolist()
        predicted += [minutes.get(end_s, np.nan) for end_s in ends_s]
    scored = np.array(labels) >= 0
    labels, predicted = np.array(labels)[scored], np.array(predicted)[scored]
    answered = np.isfinite(predicted)
    return {
        "answered": answered.mean(),
        "accuracy": accuracy(labels, np.nan_to_num(predicted)),
        "majority class": max(labels.mean(), 1 - labels.mean()),
        "AUROC": auroc(labels, np.nan_to_num(predicted)),
        "calibration error": calibration_error(labels[answered], predicted[answered]),
    }


def night_scores(results):
    """A night with no verdict counts as one that is not definite."""
    results = [each for each in results if "ahi" in each.session.facts]
    ahi = np.array([each.session.facts["ahi"] for each in results])
    verdict = np.array([each.night.get("apnea_verdict", "") for each in results])
    index, low, high = (
        np.array([each.night.get(f"apnea_index{end}", np.nan) for each in results])
        for end in ("", "_low", "_high")
    )
    has_index = np.isfinite(index)
    return {
        "nights": len(results),
        "with an index": has_index.sum(),
        "patients": np.sum(ahi >= 15),
        "of them no_sign": np.sum((ahi >= 15) & (verdict == "no_sign")),
        "healthy": np.sum(ahi < 5),
        "of them likely": np.sum((ahi < 5) & (verdict == "likely")),
        "definite": np.isin(verdict, ("no_sign", "likely")).mean(),
        "range holds the AHI": np.mean(((low <= ahi) & (ahi <= high))[has_index]),
        "index against AHI, r": np.corrcoef(index[has_index], ahi[has_index])[0, 1],
    }


def index_shift(before, after):
    pairs = zip(before, after, strict=True)
    shifts = np.array(
        [np.diff([r.night.get("apnea_index", np.nan) for r in pair]) for pair in pairs]
    )
    return {
        "nights": np.isfinite(shifts).sum(),
        "mean shift": np.nanmean(shifts),
        "mean size": np.nanmean(np.abs(shifts)),
        "largest": np.nanmax(np.abs(shifts)),
    }


def young_men():
    """The verdicts of mmash's healthy men, from a whole day in mode auto."""
    results = analyzed(sessions_of(mmash.DATA_SET), beats, only=["night"], mode="auto")
    verdicts = [each.night.get("apnea_verdict") for each in results]
    return {str(name): verdicts.count(name) for name in ("no_sign", "possible", "likely", None)}


def print_table(rows):
    columns = list(next(iter(rows.values())))
    print(f"| | {' | '.join(columns)} |\n" + "|---" * (len(columns) + 1) + "|")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(f'{value:.4g}' for value in row.values())} |")
    print(flush=True)


def print_scores(groups):
    print_table({name: minute_scores(each) for name, each in groups.items() if each[0].minutes})
    print_table({name: night_scores(each) for name, each in groups.items()})


def main(runs=ROOT / "runs"):
    marburg = sessions_of(apnea_ecg.DATA_SET)
    learning = [session for session in marburg if not session.held_out]
    test = analyzed([session for session in marburg if session.held_out], beats)
    unseen = [each for each in test if each.session.person not in {s.person for s in learning}]
    print_scores({"apnea-ecg, test nights": test, "of unseen people": unseen})
    print_table({"mmash": young_men()})
    if not (folds := fold_models(Path(runs))):
        print(f"The other nights need `physio-stream train --task apnea --runs {runs}` first.")
        return

    palmas = sessions_of(hugcdn_oxi.DATA_SET)
    changes = both, spo2, thinned, ring, beats, as_pulses
    groups = {f"hugcdn-oxi, {each.__name__}": analyzed(palmas, each, folds) for each in changes}
    print_scores(groups)
    sets = {"apnea-ecg, learning nights": learning, "ucddb": sessions_of(ucddb.DATA_SET)}
    sets["slpdb"] = [session for session in sessions_of(slpdb.DATA_SET) if session.has_any("apnea")]
    by_set = {name: analyzed(sessions, beats, folds) for name, sessions in sets.items()}
    everyone = sum(by_set.values(), test + groups["hugcdn-oxi, beats"])
    print_scores(by_set | {"all sets, beats": everyone})

    healthy = [each for each in everyone if each.session.facts["ahi"] < 5]
    losses = {"7 s in every 33 s": lambda times_s: times_s % 33 < 7, "a tenth": in_random_pieces}
    sessions = [each.session for each in healthy]
    lossy = {
        name: analyzed(sessions, losing(each), folds, ["night"]) for name, each in losses.items()
    }
    print_table({name: index_shift(healthy, results) for name, results in lossy.items()})
    short = {
        f"hugcdn-oxi, {change.__name__}, first {hours} h": night_scores(
            analyzed(palmas, first_hours(hours, change), folds, ["night"])
        )
        for change in (spo2, beats)
        for hours in (2, 3)
    }
    print_table(short)


if __name__ == "__main__":
    main(*sys.argv[1:])
