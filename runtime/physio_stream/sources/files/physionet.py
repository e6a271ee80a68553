"""WFDB records, as PhysioNet publishes them: signals, or the beats of an annotation file."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np

from physio_stream.errors import FileError
from physio_stream.sources.files import channels, tracks
from physio_stream.sources.files.recording import Hints, Recording, Track

ANNOTATION_SUFFIXES = (".atr", ".qrs", ".ecg")  # reviewed marks first
SUFFIXES = (".hea", ".dat", *ANNOTATION_SUFFIXES)
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
END_OF_ANNOTATIONS = b"\0\0"
# wfdb reports a unit that the header leaves out as mV; NU stands for "no unit".
UNSTATED_UNITS = ("mV", "NU")
_RECORD_LINE_WITH_RATE = re.compile(r"(\s*#.*\n)*\s*[^#\s]+[ \t]+\d+[ \t]+[\d.]")


def claims(path: Path) -> bool:
    if path.suffix in (".hea", ".atr", ".qrs"):
        return path.is_file()
    if path.exists() and path.suffix not in SUFFIXES:
        return False
    return _beside(_record_of(path), ".hea").is_file()


def read(path: Path, hints: Hints) -> Recording:
    # An absolute path has no "://" left in it, so wfdb cannot take it for an address.
    record = _record_of(path).absolute()
    if "::" in str(record):
        raise FileError("wfdb takes '::' in a path for a chain of addresses; rename it")
    header = _read_header(record) if _beside(record, ".hea").is_file() else None
    if path.suffix in ANNOTATION_SUFFIXES:
        return Recording([_read_beats(record, path.suffix, hints)], _start_s(header))
    absent = _absent_signal_files(record, header)
    wants_beats = hints.signal in ("rr", channels.BEATS)
    if absent or wants_beats or not _names(header):
        suffix = next((s for s in ANNOTATION_SUFFIXES if _beside(record, s).is_file()), None)
        if suffix and (wants_beats or hints.signal is None) and path.suffix != ".dat":
            return Recording([_read_beats(record, suffix, hints)], _start_s(header))
        if absent:
            advice = f"; its beats are in {record.name}{suffix}: use --signal rr" if suffix else ""
            raise FileError(f"its signal file {absent[0]} is missing{advice}")
    return Recording(_read_signals(record, _names(header), hints), _start_s(header))


def _record_of(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in SUFFIXES else path


def _beside(record: Path, suffix: str) -> Path:
    return Path(f"{record}{suffix}")


@contextmanager
def _wfdb(part: str) -> Iterator[Any]:
    try:
        import wfdb
    except ImportError as error:
        raise FileError("WFDB records need an extra: pip install 'physio-stream[wfdb]'") from error
    try:
        # It warns of header fields that it skips, and of names that its older versions need.
        with warnings.catch_warnings(action="ignore"):
            yield wfdb
    except Exception as error:  # wfdb meets a damaged file with errors of every type
        raise FileError(f"{part} is damaged or cut short (wfdb says: {error})") from error


def _read_header(record: Path) -> Any:
    with _wfdb("the header") as wfdb:
        header = wfdb.rdheader(str(record), rd_segments=True)
    if len(_names(header)) < header.n_sig and not hasattr(header, "segments"):
        raise FileError(f"the header is cut short: it lacks some of its {header.n_sig} signals")
    # wfdb would assume 250 Hz.
    text = _beside(record, ".hea").read_text(errors="replace")
    if not _RECORD_LINE_WITH_RATE.match(text):
        raise FileError("the header gives no rate; add it to the first line, as the third field")
    return header


def _names(header: Any) -> list[str]:
    return [name or "" for name in header.sig_name or []]


def _absent_signal_files(record: Path, header: Any) -> list[str]:
    names = getattr(header, "file_name", None) or []
    return [name for name in names if not (record.parent / name).is_file()]


def _start_s(header: Any) -> float | None:
    if header is None or header.base_datetime is None:
        return None
    return float(header.base_datetime.replace(tzinfo=UTC).timestamp())


def _read_signals(record: Path, names: list[str], hints: Hints) -> list[Track]:
    found = channels.choose(names, hints.signal)
    indices = sorted({index for group in found.values() for index in group})
    with _wfdb("the signal file") as wfdb:
        data = wfdb.rdrecord(str(record), channels=indices, smooth_frames=False)

    def read_signal(signal: str, hints: Hints) -> list[Track]:
        places = [indices.index(index) for index in found[signal]]
        origin = f"channel {', '.join(repr(names[index]) for index in found[signal])}"
        if len({data.samps_per_frame[place] for place in places}) > 1:
            raise tracks.UnusableSignalError(f"{origin}: the axes differ in rate")
        columns = [data.e_p_signal[place] for place in places]
        values = columns[0] if len(columns) == 1 else np.column_stack(columns)
        rate_hz = float(data.fs * data.samps_per_frame[places[0]])
        tracks.check_stated_rate(rate_hz, hints, signal)
        unit = data.units[places[0]]
        unit = None if unit in UNSTATED_UNITS else unit
        return [tracks.make_track(signal, values, rate_hz, unit, hints, origin)]

    return tracks.gather(found, hints, read_signal)


def _read_beats(record: Path, suffix: str, hints: Hints) -> Track:
    file = _beside(record, suffix)
    if hints.signal not in (None, "rr", channels.BEATS):
        raise FileError(f"it holds beats and no {hints.signal}; use --signal rr")
    if not file.read_bytes().endswith(END_OF_ANNOTATIONS):
        raise FileError(f"{file.name} is cut short, or is not a WFDB annotation file")
    with _wfdb(file.name) as wfdb:
        marks = wfdb.rdann(str(record), suffix.removeprefix("."))
    rate_hz = marks.fs or hints.rate_hz
    if rate_hz is None:
        raise FileError(f"{record.name}.hea is missing; give the record's rate with --rate")
    tracks.check_stated_rate(rate_hz, Hints(rate_hz=hints.rate_hz), "beats")
    # A beat may be marked once in each lead.
    samples = np.unique(marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)])
    return tracks.track_of_beats(samples / rate_hz, file.name)
