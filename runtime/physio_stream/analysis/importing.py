"""Bring past recordings, and other trackers' nights, into a wearer's history."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from physio_stream import wire
from physio_stream.analysis.estimates import estimates
from physio_stream.analysis.file_names import path_to_text
from physio_stream.analysis.files import RecordingFiles
from physio_stream.engine import Engine
from physio_stream.engine.night.external import checked_measures
from physio_stream.engine.state.storage import EpochCollector
from physio_stream.errors import FileError, PacketError
from physio_stream.kinds import KINDS
from physio_stream.models.model import load_models
from physio_stream.sources.files.joining import in_local_time
from physio_stream.sources.files.nights import TrackerNight, is_summary_file, read_nights
from physio_stream.store.imports import ImportStore

_LONGEST_S = 86_400.0
_AHEAD_S = 600.0  # clocks differ by so much
_log = logging.getLogger(__name__)


class Imported(NamedTuple):
    """How many `nights` a file held, and how many of its nights and other messages were new."""

    nights: int
    new_nights: int
    new_messages: int = 0


class ImportOptions(NamedTuple):
    """How to import. `start_s` is the Unix time at which a recording with no date began."""

    wearer: str
    mode: wire.Mode = "auto"
    models: Path | None = None
    start_s: float | None = None


def with_exports_joined(groups: list[RecordingFiles]) -> list[RecordingFiles]:
    """Take the loose files of an export as one, since a night's measures lie in several."""
    loose: list[RecordingFiles] = []
    others: list[RecordingFiles] = []
    for group in groups:
        (loose if all(map(is_summary_file, group.paths)) else others).append(group)
    if not loose:
        return groups
    paths = tuple(path for group in loose for path in group.paths)
    shifts = tuple(shift for group in loose for shift in group.shifts)
    return [loose[0]._replace(paths=paths, shifts=shifts), *others]


def import_files(
    files: RecordingFiles,
    options: ImportOptions,
    store: ImportStore,
    on_progress: Callable[[float], object],
) -> Imported:
    """Import one export or recording. `on_progress` is told the share that is done."""
    zone = next((shift for shift in files.shifts if isinstance(shift, str)), None)
    if found := read_nights(files.paths, zone):
        nights = list(_as_messages(found, options.wearer, files.title))
        return Imported(len(nights), store.add_messages(nights))
    return _import_recording(files, options, store, on_progress)


def _as_messages(nights: list[TrackerNight], wearer: str, title: str) -> Iterator[wire.Estimate]:
    faults = []
    for night in sorted(nights, key=lambda each: each[:3]):
        try:
            if not 0 < night.end_s - night.start_s <= _LONGEST_S or _is_ahead(night.end_s):
                raise PacketError("bad_time", "a night lies in the past, and lasts up to a day")
            measures = checked_measures(night.completed())
        except PacketError as error:
            faults.append(error)
            continue
        values = {**measures, "rough": [], "origin": night.tracker}
        values |= {"is_nap": True} if night.is_nap else {}
        run, span = _run_of((night[:3], measures)), (night.start_s, night.end_s)
        yield wire.Estimate(
            wire.VERSION, wearer, "night", run, 0, *span, "ok", values, source=wire.SUPPLIED
        )
    if faults:
        _log.warning("%s: leaving out %d impossible nights: %s", title, len(faults), faults[0])


def _import_recording(
    files: RecordingFiles,
    options: ImportOptions,
    store: ImportStore,
    on_progress: Callable[[float], object],
) -> Imported:
    recording = in_local_time(files.read())
    if recording.start_s is None:
        recording = replace(recording, start_s=options.start_s)
    if (start_s := recording.start_s) is None:
        raise FileError(f"{files.title}: it does not say when it began; give that with --start")
    duration_s = recording.duration_s
    if _is_ahead(start_s + duration_s):
        raise FileError(f"{files.title}: it ends in the future; check its zone, and use --shift")
    models, epochs = load_models(options.models), EpochCollector()  # first, as they may bring kinds
    # A trend is worked out from the whole history, so that the order of importing does not matter.
    engine = Engine(options.mode, KINDS.keys() - {"trend", "beat"}, models)
    engine.use_storage(epochs)
    nights: list[wire.Estimate] = []
    run = _run_of((start_s, duration_s, [t.signal for t in recording.tracks[:9]]))
    origin = " + ".join(path_to_text(Path(path.name)) for path in files.paths)

    def others() -> Iterator[wire.Estimate]:
        for estimate in estimates(recording, engine, options.wearer):
            estimate.run = run
            on_progress((estimate.end - start_s) / max(duration_s, 1))
            if estimate.kind != "night":
                yield estimate
            elif estimate.values:
                estimate.values["origin"] = origin
                nights.append(estimate)

    new_messages = store.add_messages(others())
    store.add_epochs(options.wearer, epochs.kept)
    return Imported(len(nights), store.add_messages(nights), new_messages)


def _is_ahead(unix_s: float) -> bool:
    return unix_s > time.time() + _AHEAD_S


def _run_of(identity: object) -> str:
    return wire.IMPORTED_RUN + hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
