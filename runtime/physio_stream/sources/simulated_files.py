"""Simulated recordings as files, for someone who has no recording of their own."""

import csv
import io
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import edfio
import numpy as np

from physio_stream.errors import FileError
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording

# Fixed, so that a scenario always gives the same bytes.
_MORNING, _BEDTIME = datetime(2025, 1, 6, 10), datetime(2025, 1, 6, 23)
_UNITS = {"ecg": "mV", "eda": "uS", "acc": "g"}


def _as_edf(recording: Recording) -> bytes:
    signals = []
    for track in recording.tracks:
        labels = ["acc x", "acc y", "acc z"] if track.signal == "acc" else [track.signal]
        unit = _UNITS.get(track.signal, "")
        channel = partial(edfio.EdfSignal, physical_dimension=unit, physical_range=(-4, 4))
        for label, values in zip(labels, np.atleast_2d(track.values.T), strict=True):
            signals.append(channel(values.astype(float), track.rate_hz or 0, label=label))
    header = edfio.Recording(startdate=_MORNING.date(), equipment_code="simulated")
    return edfio.Edf(signals, recording=header, starttime=_MORNING.time()).to_bytes()


def _as_csv(recording: Recording) -> bytes:
    text, beat = io.StringIO(), _BEDTIME
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", "rr_ms"])
    for interval_ms in map(round, recording.tracks[0].values.tolist()):
        beat += timedelta(milliseconds=interval_ms)
        writer.writerow([beat.isoformat(timespec="milliseconds"), interval_ms])
    return text.getvalue().encode()


# Each has a default length in minutes. Signals of several rates need EDF, which cannot hold beats.
_SCENARIOS = {
    "strap": (simulator.chest_strap, 20, ".edf", _as_edf),
    "wristband": (simulator.wristband, 20, ".edf", _as_edf),
    "night": (simulator.sleeper, 480, ".csv", _as_csv),
}


def write_simulated(scenario: str, path: Path, minutes: int | None) -> int:
    """Write `minutes` of `scenario`, or its default length, to a new file. Returns that length."""
    if scenario not in _SCENARIOS:
        raise FileError(f"unknown scenario {scenario!r}; use one of {', '.join(_SCENARIOS)}")
    simulate, default_minutes, suffix, encode = _SCENARIOS[scenario]
    minutes = minutes or default_minutes
    if path.suffix.lower() != suffix:
        raise FileError(f"{path} cannot hold {scenario}; give a name that ends in {suffix}")
    content = encode(simulate(60 * minutes))
    try:
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            return minutes  # several tutorials make the same file
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise FileError(f"{path} already exists; delete it, or give another name") from None
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror}") from error
    return minutes
