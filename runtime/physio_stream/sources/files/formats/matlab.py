"""MATLAB files up to version 7: named vectors beside a rate, or Biopac's or LabChart's export."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from physio_stream.errors import FileError
from physio_stream.sources.files import channels, limits, reading, sampled_channels
from physio_stream.sources.files.formats import biopac, matlab_elements
from physio_stream.sources.files.recording import Hints, Recording
from physio_stream.sources.files.sampled_channels import SampledChannel
from physio_stream.sources.files.sampling_rate import find_runs

MAGIC = b"MATLAB 5.0 MAT-file"
MAX_NAME_LENGTH = 63  # MATLAB's own limit
MATLAB_UNIX_DAY = 719_529
MAX_COLUMNS = 1024
MIN_SAMPLES = 10

_RATE = re.compile(r"fs|sf|sr|sfreq|srate|fsample|(samp(le|ling)?)_?(rate|freq(uency)?)(_?hz)?")
_LABELS = ("labels", "label", "channels", "channel_names", "ch_names", "names")
_TIMES = ("t", "tm", "time", "time_s")
_SAMPLES = ("v", "y", "val", "data", "values", "signal")  # a struct's own name then tells what


def claims(path: Path) -> bool:
    """Tell whether `path` is a MATLAB file that SciPy reads."""
    opening = reading.first_bytes(path, len(MAGIC))
    return opening == MAGIC or (reading.has_suffix(path, ".mat") and b"\0\0" in opening[:4])


def read(path: Path, hints: Hints) -> Recording:
    """Read the vectors with known names, or those that `hints` name."""
    with reading.extra("lab", "MATLAB files"):
        from scipy.io import loadmat
    content = limits.read_bytes(path)
    with reading.parsing("the MATLAB file"):
        if content.startswith(MAGIC):
            matlab_elements.check(content)
        variables = loadmat(io.BytesIO(content), simplify_cells=True)
        if variables.keys() >= {"data", "datastart", "dataend", "titles"}:
            return sampled_channels.join_blocks(list(_labchart_blocks(variables, hints)))
        held = list(_vectors(variables, "", None))
        is_biopac = "isi" in variables
        named = [c._replace(plain_name=biopac.plain_name(c.name)) if is_biopac else c for c in held]
        return sampled_channels.read_channels(named, hints)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"


def _texts(value: Any) -> list[str]:
    return [str(text).strip() for text in np.atleast_1d(value)]


def _stated_rates(fields: dict[str, Any]) -> dict[str, float]:
    """The rate of each vector that has one, as in `fs_ecg`, and under "" the rate of all."""
    rates_hz: dict[str, float] = {}
    for key, value in fields.items():
        words = key[:MAX_NAME_LENGTH].lower().split("_")
        for name in ("", *words) if isinstance(value, int | float) else ():
            if _RATE.fullmatch("_".join(word for word in words if word != name)):
                rates_hz.setdefault(name, float(value))
    return rates_hz


def _rate_by_times(fields: dict[str, Any]) -> float | None:
    if isinstance(period := fields.get("isi"), int | float):
        return (1e3 if str(fields.get("isi_units")).strip() == "ms" else 1.0) / period
    for key, times_s in fields.items():
        if key.lower() in _TIMES and _is_numeric(times_s) and times_s.ndim == 1:
            rate_hz, runs = find_runs(times_s.astype(float))
            if len(runs) > 1:
                raise FileError(f"its times, {key!r}, have holes; save it as a CSV table")
            return rate_hz
    return None


def _vectors(fields: dict[str, Any], owner: str, rate_hz: float | None) -> Iterator[SampledChannel]:
    """The vectors and the matrices' columns in `fields`, and in the structs among them."""
    rates_hz = _stated_rates(fields)
    rate_hz = rates_hz.get("") or _rate_by_times(fields) or rate_hz
    labels = next((_texts(fields[key]) for key in _LABELS if key in fields), [])
    units = _texts(fields.get("units", fields.get("unit", [])))
    for key, value in fields.items():
        name = f"{owner}.{key}".lstrip(".")
        if isinstance(value, dict):
            yield from _vectors(value, name, rate_hz)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for number, each in enumerate(value, 1):  # often people, so none is taken unasked
                vectors = _vectors(each, f"{name}({number})", rate_hz)
                yield from (channel._replace(plain_name="unnamed") for channel in vectors)
        elif _is_numeric(value) and key.lower() not in _TIMES and value.ndim in (1, 2):
            rows = np.atleast_2d(value.T if value.shape[0] > value.shape[-1] else value)
            if rows.shape[1] < MIN_SAMPLES or len(rows) > MAX_COLUMNS:
                continue
            plain = owner.rpartition(".")[2] if owner and key.lower() in _SAMPLES else key
            has_labels = len(labels) == len(rows) and (len(rows) > 1 or key.lower() in _SAMPLES)
            for index in range(len(rows)):
                load = partial(rows.__getitem__, index)
                channel = SampledChannel(name, rates_hz.get(key.lower()) or rate_hz, load)
                if has_labels:
                    channel = channel._replace(name=labels[index])
                elif len(rows) > 1:
                    axis = f" {channels.AXES[index]}" if len(rows) == 3 else f" column {index + 1}"
                    channel = channel._replace(name=f"{name}:{index + 1}", plain_name=plain + axis)
                else:
                    channel = channel._replace(plain_name=plain)
                is_described = len(units) == len(rows) and (has_labels or key.lower() in _SAMPLES)
                yield channel._replace(unit=units[index]) if is_described else channel


def _labchart_blocks(variables: dict[str, Any], hints: Hints) -> Iterator[Recording]:
    """All samples are in one vector. Tables give each channel's part of it, block by block."""
    names, units = _texts(variables["titles"]), _texts(variables.get("unittext", []))
    firsts, lasts, rates_hz, unit_numbers = (
        np.reshape(variables[key], (len(names), -1)).T
        for key in ("datastart", "dataend", "samplerate", "unittextmap")
    )
    if "scaleunits" in variables:
        raise FileError("this LabChart export holds 16-bit counts; export 32-bit floating point")
    for block, day in enumerate(np.atleast_1d(variables["blocktimes"])):
        held = [
            SampledChannel(
                name,
                float(rates_hz[block, i]),
                partial(np.asarray, variables["data"][int(first) - 1 : int(lasts[block, i])]),
                units[int(unit_numbers[block, i]) - 1],
            )
            for i, (name, first) in enumerate(zip(names, firsts[block], strict=True))
            if first > 0
        ]
        start_s = round((float(day) - MATLAB_UNIX_DAY) * 86400, 3)
        recording = sampled_channels.read_channels(held, hints)
        yield replace(recording, start_s=start_s, start_is_naive=True)
