"""WFDB records, as PhysioNet publishes them: signals, or the beats of an annotation file."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from physio_stream.errors import FileError
from physio_stream.sources.files import channels, choice, disk_arrays, limits, reading, tracks
from physio_stream.sources.files.recording import Hints, Recording, Track
from physio_stream.sources.files.sampled_channels import sampled_track
from physio_stream.sources.files.text import dates

ANNOTATION_SUFFIXES = (".atr", ".qrs", ".ecg")  # reviewed marks first
SUFFIXES = (".hea", ".dat", *ANNOTATION_SUFFIXES)
BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
END_OF_ANNOTATIONS = b"\0\0"
# wfdb reports a unit that the header leaves out as mV; NU stands for "no unit".
UNSTATED_UNITS = ("mV", "NU")
MAX_HEADER_BYTES = 16 * limits.MIB
_RECORD_LINE_WITH_RATE = re.compile(r"((?:\s*+#.*+\n)*+\s*+[^#\s]++[ \t]+\d+[ \t]+[\d.]\S*+).*")


def claims(path: Path) -> bool:
    """Tell whether `path` names a WFDB record or one of its files."""
    if path.suffix in (".hea", ".atr", ".qrs"):
        return path.is_file()
    if path.exists() and path.suffix not in SUFFIXES:
        return False
    return _beside(_record_of(path), ".hea").is_file()


def read(path: Path, hints: Hints) -> Recording:
    """Read a record's signals, or its annotated beats if they are asked for or all that it has."""
    # An absolute path has no "://" left in it, so wfdb cannot take it for an address.
    record = _record_of(path).absolute()
    if "::" in str(record):
        raise FileError("wfdb takes '::' in a path for a chain of addresses; rename it")
    header = _read_header(record) if _beside(record, ".hea").is_file() else None
    if path.suffix in ANNOTATION_SUFFIXES:
        return _recording([_read_beats(record, path.suffix, hints)], header)
    files = getattr(header, "file_name", None) or []
    absent = [name for name in files if not (record.parent / name).is_file()]
    wants_beats = hints.signal in ("rr", channels.BEATS)
    if absent or wants_beats or not _names(header):
        suffix = next((s for s in ANNOTATION_SUFFIXES if _beside(record, s).is_file()), None)
        if suffix and (wants_beats or hints.signal is None) and path.suffix != ".dat":
            return _recording([_read_beats(record, suffix, hints)], header)
        if absent:
            advice = f"; its beats are in {record.name}{suffix}: use --signal rr" if suffix else ""
            raise FileError(f"its signal file {absent[0]} is missing{advice}")
    _check_length(record, header)
    found = choice.choose(_names(header), hints)
    with _with_length_unstated(record, header) as readable:
        return _recording(_read_signals(readable, header, found, hints), header, found)


@contextmanager
def _with_length_unstated(record: Path, header: Any) -> Iterator[Path]:
    """A length of 0 means an unknown one. wfdb takes it at its word, and so is given a copy."""
    if header.sig_len != 0 or hasattr(header, "segments"):
        yield record
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in set(header.file_name):
            shutil.copy(record.parent / name, folder)
        text = _beside(record, ".hea").read_text("latin-1")
        text = _RECORD_LINE_WITH_RATE.sub(lambda line: line[1], text, count=1)
        Path(folder, f"{record.name}.hea").write_text(text, "latin-1")
        yield Path(folder, record.name)


def _record_of(path: Path) -> Path:
    return path.with_suffix("") if path.suffix in SUFFIXES else path


def _beside(record: Path, suffix: str) -> Path:
    return Path(f"{record}{suffix}")


@contextmanager
def _wfdb(part: str) -> Iterator[Any]:
    with reading.extra("wfdb", "WFDB records"):
        import wfdb
    with reading.parsing(part):
        yield wfdb


def _read_header(record: Path) -> Any:
    text = limits.read_bytes(_beside(record, ".hea"), MAX_HEADER_BYTES).decode(errors="replace")
    with _wfdb("the header") as wfdb:
        header = wfdb.rdheader(str(record), rd_segments=True)
    if len(_names(header)) < header.n_sig and not hasattr(header, "segments"):
        raise FileError(f"the header is cut short: it lacks some of its {header.n_sig} signals")
    # wfdb would assume 250 Hz.
    if not _RECORD_LINE_WITH_RATE.match(text):
        raise FileError("the header gives no rate; add it to the first line, as the third field")
    return header


def _names(header: Any) -> list[str]:
    return [name or "" for name in header.sig_name or []]


def _recording(read: list[Track], header: Any, found: choice.Found | None = None) -> Recording:
    listed = choice.listed(_names(header) if header else [], found or {})
    if header is None or header.base_datetime is None:
        return Recording(read, channels=listed)
    return Recording(read, dates.unix_time(header.base_datetime), [], True, listed)


def _check_length(record: Path, header: Any) -> None:
    """wfdb makes room for all that the header announces before it reads any."""
    parts = [part for part in getattr(header, "segments", [header]) if part and part.n_sig]
    files = {record.parent / name for part in parts for name in part.file_name}
    held_bytes = sum(file.stat().st_size for file in files if file.is_file())
    limits.check_size(held_bytes)
    frames = max(header.sig_len or 0, sum(part.sig_len or 0 for part in parts), 1)
    frames += max((skew or 0 for part in parts for skew in part.skew), default=0)
    width = max((sum(n or 1 for n in part.samps_per_frame) for part in parts), default=0)
    if frames * width * np.dtype(float).itemsize > limits.allowed_expansion_bytes(held_bytes):
        raise FileError(
            f"it is cut short, or its header is damaged: {frames * width} samples are announced, "
            f"and the signal files hold {held_bytes} bytes"
        )


def _read_signals(record: Path, header: Any, found: choice.Found, hints: Hints) -> list[Track]:
    names = _names(header)

    def read_signal(signal: str, hints: Hints) -> list[Track]:
        origin = f"channel {', '.join(repr(names[index]) for index in found[signal])}"
        parts = _read_parts(record, header, found[signal])
        first = next(parts)
        if len(set(first.signals.samples_per_frame)) > 1:
            raise tracks.UnusableSignalError(f"{origin}: the axes differ in rate")
        rate_hz = float(first.metadata.fs * first.signals.samples_per_frame[0])
        stated = first.metadata.signals[0].units
        unit = None if stated in UNSTATED_UNITS else stated
        blocks = (np.column_stack(part.signals.values) for part in chain([first], parts))
        return [sampled_track(signal, blocks, rate_hz, unit, hints, origin)]

    return tracks.gather(found, hints, read_signal)


def _read_parts(record: Path, header: Any, indices: list[int]) -> Iterator[Any]:
    """Segments may differ in their channels, and format 8 holds steps: those are read whole."""
    spans: list[tuple[int, int | None]] = [(0, None)]
    if header.sig_len and not hasattr(header, "segments") and "8" not in header.fmt:
        size = max(disk_arrays.SHORT_ROWS // sum(n or 1 for n in header.samps_per_frame), 1)
        spans = [(at, min(at + size, header.sig_len)) for at in range(0, header.sig_len, size)]
    for start, stop in spans:
        with _wfdb("the signal file") as wfdb:
            part = wfdb.read_record(
                _beside(record.absolute(), ".hea"),
                layout="expanded",
                start=start,
                stop=stop,
                channels=indices,
            )
        yield part


def read_annotations(file: Path) -> Any:
    """Read an annotation `file` as wfdb's `Annotation`, without warnings about its header."""
    with _wfdb(file.name) as wfdb:
        return wfdb.read_annotations(
            file.absolute().with_suffix(""), annotator=file.suffix.removeprefix(".")
        )


def _read_beats(record: Path, suffix: str, hints: Hints) -> Track:
    file = _beside(record, suffix)
    if hints.signal not in (None, "rr", channels.BEATS):
        raise FileError(f"it holds beats and no {hints.signal}; use --signal rr")
    if not limits.read_bytes(file).endswith(END_OF_ANNOTATIONS):
        raise FileError(f"{file.name} is cut short, or is not a WFDB annotation file")
    marks = read_annotations(file)
    rate_hz = marks.fs or hints.rate_hz
    if rate_hz is None:
        raise FileError(f"{record.name}.hea is missing; give the record's rate with --rate")
    tracks.check_stated_rate(rate_hz, Hints(rate_hz=hints.rate_hz), "beats")
    # A beat may be marked once in each lead.
    samples = np.unique(marks.sample[np.isin(marks.symbol, BEAT_SYMBOLS)])
    return tracks.track_of_beats(samples / rate_hz, file.name)
