"""Reading recorded files. A format is one module, and one line in `_FORMATS`."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from physio_stream.errors import FileError
from physio_stream.sources.files import columns, edf, empatica, physionet
from physio_stream.sources.files.channels import FILE_SIGNALS
from physio_stream.sources.files.recording import Hints, Marker, Recording, Track

__all__ = ["Hints", "Marker", "Recording", "Track", "read_recording"]

# The first format that claims a path reads it.
_FORMATS: tuple[tuple[Callable[[Path], bool], Callable[[Path, Hints], Recording]], ...] = (
    (edf.claims, edf.read),
    (physionet.claims, physionet.read),
    (empatica.claims, empatica.read),
    (columns.claims, columns.read),
)


def read_recording(path: Path, hints: Hints) -> Recording:
    """Read a file of any known format. Raises FileError, and nothing else, when it cannot."""
    try:
        _check_hints(hints)
        for claims, read in _FORMATS:
            if claims(path):
                with np.errstate(all="ignore"):  # infinities in a file are refused or left out
                    return _start_at_first_sample(read(path, hints))
        if path.is_dir():
            raise FileError("this folder is not an Empatica E4 session; name a file in it")
        raise FileError("no such file")
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error
    except FileError as error:
        raise FileError(f"{path}: {error}") from error


def _check_hints(hints: Hints) -> None:
    if hints.signal is not None and hints.signal not in FILE_SIGNALS:
        raise FileError(f"unknown --signal {hints.signal!r}; use one of {', '.join(FILE_SIGNALS)}")
    if hints.rate_hz is not None and not 0 < hints.rate_hz < math.inf:
        raise FileError(f"--rate is the number of samples a second, not {hints.rate_hz:g}")


def _start_at_first_sample(recording: Recording) -> Recording:
    """The beat that starts the first interval can lie before a file's first time stamp."""
    first_s = min(track.offset_s for track in recording.tracks)
    return recording.counted_from(first_s) if first_s < 0 else recording
