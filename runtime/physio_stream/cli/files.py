"""Commands that read recordings: `analyze`, `beats` and `replay`."""

import logging
import math
import secrets
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from physio_stream import wire
from physio_stream.cli import options, printing
from physio_stream.cli.options import ModeName
from physio_stream.errors import PhysioError

if TYPE_CHECKING:
    from physio_stream.analysis import Settings
    from physio_stream.cohort import Outcome, Subject
    from physio_stream.sources.files import Hints, Recording
    from physio_stream.sources.files.joining import Shift

Files = Annotated[list[Path], typer.Argument(help="A recording; with --join, its several files.")]
Join = Annotated[bool, typer.Option("--join", help="The files are parts of one recording.")]
Shifts = Annotated[
    list[str] | None,
    typer.Option(
        "--shift",
        metavar="[FILE=]SECONDS|ZONE",
        help="Add seconds to a file's start, or name the time zone of its clock; may be repeated.",
    ),
]
_Result = TypeVar("_Result")
_log = logging.getLogger(__name__)


def analyze(
    files: Annotated[
        list[Path] | None, typer.Argument(help="Recordings, each analysed by itself.")
    ] = None,
    json: options.Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a printable report.")
    ] = None,
    mode: options.Mode = ModeName.auto,
    only: options.Only = None,
    signal: options.Signal = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    join: Join = False,
    shifts: Shifts = None,
    models: options.Models = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="START:END|FILE",
            help="Judge stress against this rest: seconds into each file, or another recording.",
        ),
    ] = None,
    conditions: Annotated[
        bool,
        typer.Option("--conditions", help="A row for each person and condition, from markers."),
    ] = False,
    segments: Annotated[
        Path | None,
        typer.Option(metavar="TABLE", help="The same, from: person, file, start, end, condition."),
    ] = None,
    zone: Annotated[
        str | None, typer.Option(help="The time zone of the dates in --segments.")
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Print every feature instead, as CSV or with --json.")
    ] = False,
    window: Annotated[int, typer.Option(metavar="SECONDS", help="For --features.")] = 60,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Files at a time; by default, one for each core.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")
    ] = None,
) -> None:
    """Give the estimates that a hub would have given for recordings."""
    from physio_stream import analysis, cohort
    from physio_stream.sources.files import Hints

    is_study = conditions or segments is not None
    _refuse_together({"--json": json, "--csv": csv})
    _refuse_together({"--features": features, "--baseline": baseline})
    _refuse_together({"--features": features, "--conditions or --segments": is_study})
    _refuse_together({"--only": only, "--conditions or --segments": is_study})
    _refuse_together({"--report": report, "--features or a study": features or is_study})
    wire.check_kinds(only)
    hints = Hints(signal, rate, unit)
    subjects = _subjects(files or [], hints, join, shifts, segments)
    settings = analysis.Settings(mode.value, only, models, baseline, hints)
    run = partial(cohort.outcomes, cohort=subjects, cluster=cluster, jobs=jobs)
    form: printing.Form = "json" if json else "csv" if csv else "text"
    tally = _Tally(subjects)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    if cluster is not None:
        settings = settings.anchored()
    if _are_recorded(files or []) and not (features or is_study or baseline or report):
        printing.titled_estimates(_each_recorded(subjects, settings), form)
    elif features:
        from physio_stream.feature_table import subject_features

        printing.features(tally.results(run(partial(subject_features, window))), form)
    elif is_study:
        from physio_stream.study.evidence import gather

        printing.conditions(tally.results(run(partial(gather, settings, zone))), form)
    elif report is not None:
        from physio_stream.cli.reporting import reporting, run_subject

        results = tally.results(run(partial(run_subject, settings)))
        printing.estimates(reporting(results, report, models), form)
    elif len(subjects) == 1 and cluster is None:
        printing.estimates(tally.results(run(partial(analysis.stream_subject, settings))), form)
    else:
        printing.estimates(tally.results(run(partial(analysis.run_subject, settings))), form)
    tally.finish()


def beats(
    files: Files,
    signal: options.Signal = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    join: Join = False,
    shifts: Shifts = None,
) -> None:
    """Print beat times, in seconds from the file's start."""
    from physio_stream.beat_times import recording_beats

    times_s = recording_beats(_read_one(files, signal, rate, unit, join, shifts)[1])
    if not len(times_s):
        _log.info("no clear beats were found")
    sys.stdout.writelines(f"{time_s:.6f}\n" for time_s in times_s.tolist())


def replay(
    files: Files,
    wearer: Annotated[str | None, typer.Option(help="By default, a fresh name.")] = None,
    speed: Annotated[
        float, typer.Option(help="Times as fast as life; 0 is as fast as the hub takes it.")
    ] = 1.0,
    address: Annotated[
        str, typer.Option("--to", metavar="ADDRESS", help="The hub's input.")
    ] = wire.DEFAULT_INPUT,
    mode: Annotated[ModeName | None, typer.Option(help="By default, the hub's.")] = None,
    signal: options.Signal = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    join: Join = False,
    shifts: Shifts = None,
    key: options.KeyFile = None,
) -> None:
    """Send a recording to a hub, as a live wearer would."""
    from physio_stream.client import Sender
    from physio_stream.sources.pacing import paced, this_minute_s
    from physio_stream.sources.playback import packets
    from physio_stream.sources.recorded import pick_wearers, recorded_packets

    if math.isnan(speed) or speed < 0:
        raise PhysioError(f"--speed is 0 or more, not {speed:g}")
    if _are_recorded(files):
        names = pick_wearers(files, wearer)
        if wearer is None:
            names = {name: _fresh_name(name) for name in names}
        wearers, cut = list(names.values()), recorded_packets(files, names)
    else:
        name, recording = _read_one(files, signal, rate, unit, join, shifts)
        wearers = [_fresh_name(name) if wearer is None else wearer]
        start_s = this_minute_s() if recording.start_s is None else recording.start_s
        cut = packets(recording, wearers[0], start_s, 0.25 if 0 < speed <= 20 else 5.0)
    if not wearers:
        raise PhysioError(f"{files[0]} holds no packets")
    with Sender(wearers[0], address, key=key) as sender:
        for name in wearers:
            _log.info("replaying as wearer %s", name)
            if mode is not None:
                sender.send_packet(wire.Packet(name, event="mode", value=mode.value))
        for packet in paced(cut, speed):
            sender.send_packet(packet)


def _fresh_name(name: str) -> str:
    return f"{name[:50]}-{secrets.token_hex(3)}"


def _are_recorded(files: list[Path]) -> bool:
    from physio_stream.packet_file import is_packet_file

    return bool(files) and all(map(is_packet_file, files))


def _each_recorded(
    subjects: Sequence["Subject"], settings: "Settings"
) -> Iterator[tuple[str, list[wire.Estimate]]]:
    """Each wearer's estimates, under a title."""
    from physio_stream.analysis import run_recorded

    for subject in subjects:
        by_wearer = defaultdict(list)
        for estimate in run_recorded(list(subject.paths), settings):
            by_wearer[estimate.wearer].append(estimate)
        for wearer, estimates in by_wearer.items():
            yield f"{subject.title}: {wearer}", estimates


class _Tally:
    """Passes results on, reports the recordings that have none, and sets the exit status."""

    def __init__(self, subjects: Sequence["Subject"]) -> None:
        self._subjects, self._failures = subjects, 0

    def results(self, found: Iterable["Outcome[_Result]"]) -> Iterator[tuple["Subject", _Result]]:
        for subject, outcome in zip(self._subjects, found, strict=True):
            for note in outcome.notes:
                _log.info("%s", note)
            if outcome.error is not None:
                options.report(outcome.error)
                self._failures += 1
            if outcome.result is not None:
                yield subject, outcome.result

    def finish(self) -> None:
        if self._failures:
            if len(self._subjects) > 1:
                _log.info("%d of %d recordings failed", self._failures, len(self._subjects))
            raise typer.Exit(options.BAD_INPUT)


def _refuse_together(given: dict[str, object]) -> None:
    if all(given.values()):
        raise PhysioError("{} cannot be used with {}; leave one out".format(*given))


def _subjects(
    files: list[Path], hints: "Hints", join: bool, shifts: list[str] | None, table: Path | None
) -> list["Subject"]:
    from physio_stream.cohort import subjects
    from physio_stream.sources.files import read_segments
    from physio_stream.study import design

    segments = [] if table is None else read_segments(table)
    if table is not None:
        files = files or design.files_named(segments, table)
    if not files:
        raise PhysioError("name a recording, or a table of them with --segments")
    found = subjects(files, hints, join, _parse_shifts(shifts or [], files))
    return found if table is None else design.assign(found, segments, table)


def _read_one(
    files: list[Path],
    signal: str | None,
    rate: float | None,
    unit: str | None,
    join: bool,
    shifts: list[str] | None,
) -> tuple[str, "Recording"]:
    from physio_stream.sources.files import Hints

    subject, *others = _subjects(files, Hints(signal, rate, unit), join, shifts, None)
    if others:
        raise PhysioError("give one file, or add --join if these are parts of one recording")
    return subject.wearer, subject.read(partial(_log.info, "%s"))


def _parse_shifts(texts: list[str], files: list[Path]) -> list["Shift"]:
    """One that names no file is for all the files that no other names."""
    resolved = [file.resolve() for file in files]
    given: dict[Path | None, Shift] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        path = Path(name).resolve() if name else None
        if path is not None and path not in resolved:
            raise PhysioError(f"--shift names {name!r}, which is not one of the files given")
        if path in given:
            raise PhysioError(f"--shift is given twice for {name or 'all files'}; give it once")
        try:
            given[path] = float(value)
        except ValueError:
            given[path] = value
    return [given.get(path, given.get(None)) for path in resolved]
