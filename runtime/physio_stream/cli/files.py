"""Commands that read recordings: `analyze`, `beats` and `replay`."""

import csv
import logging
import math
import secrets
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from physio_stream import wire
from physio_stream.cli import options
from physio_stream.cli.options import ModeName
from physio_stream.errors import FileError, PhysioError

if TYPE_CHECKING:
    from physio_stream.sources.files.recording import Recording

File = Annotated[
    Path, typer.Argument(help="A WFDB record, an Empatica E4 folder, or columns of numbers.")
]
_log = logging.getLogger(__name__)


def analyze(
    files: Annotated[list[Path], typer.Argument(help="Recordings, each analysed by itself.")],
    json: options.Json = False,
    mode: options.Mode = ModeName.auto,
    only: options.Only = None,
    signal: options.Signal = None,
    rate: options.Rate = None,
    unit: options.Unit = None,
    models: options.Models = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="START:END|FILE",
            help="Judge stress against this rest: seconds into each file, or another recording.",
        ),
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Print every feature instead, as CSV or with --json.")
    ] = False,
    window: Annotated[int, typer.Option(metavar="SECONDS", help="For --features.")] = 60,
) -> None:
    """Give the estimates that a hub would have given for recordings."""
    from physio_stream import analysis
    from physio_stream.cli.words import summary
    from physio_stream.engine import Engine
    from physio_stream.sources.files.recording import Hints
    from physio_stream.sources.playback import wearer_name

    if features and baseline is not None:
        raise PhysioError("--features gives each window as it is; leave --baseline out")
    loaded = Engine(mode.value, only, () if features else models).models
    failed, with_header = False, True
    for path in files:
        try:
            recording = _read(path, signal, rate, unit)
        except FileError as error:
            options.report(error)
            failed = True
            continue
        if features:
            _print_features(path, recording, window, json, with_header)
            with_header = False
            continue
        engine, wearer = Engine(mode.value, only, loaded), wearer_name(path)
        if baseline is not None:
            rest = analysis.find_rest(baseline, recording, Hints(signal, rate, unit))
            analysis.pin_baseline(engine, wearer, *rest)
        found = analysis.estimates(recording, engine, wearer, only is not None)
        if json:
            sys.stdout.buffer.writelines(wire.encode_estimate(each) + b"\n" for each in found)
        else:
            print(path, *summary(found), sep="\n  ")
    if failed:
        raise typer.Exit(options.BAD_INPUT)


def beats(
    file: File, signal: options.Signal = None, rate: options.Rate = None, unit: options.Unit = None
) -> None:
    """Print beat times, in seconds from the file's start."""
    from physio_stream.analysis import recording_beats

    times_s = recording_beats(_read(file, signal, rate, unit))
    sys.stdout.writelines(f"{time_s:.6f}\n" for time_s in times_s.tolist())


def replay(
    file: File,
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
) -> None:
    """Send a recording to a hub, as a live wearer would."""
    from physio_stream.client import Sender
    from physio_stream.sources.pacing import paced, this_minute_s
    from physio_stream.sources.playback import packets, wearer_name

    if math.isnan(speed) or speed < 0:
        raise PhysioError(f"--speed is 0 or more, not {speed:g}")
    recording = _read(file, signal, rate, unit)
    if wearer is None:
        wearer = f"{wearer_name(file)[:50]}-{secrets.token_hex(3)}"
    start_s = this_minute_s() if recording.start_s is None else recording.start_s
    packet_s = 0.25 if 0 < speed <= 20 else 5.0
    with Sender(wearer, address) as sender:
        _log.info("replaying as wearer %s", wearer)
        if mode is not None:
            sender.event("mode", mode.value)
        for packet in paced(packets(recording, wearer, start_s, packet_s), speed):
            sender.send_packet(packet)


def _print_features(
    path: Path, recording: "Recording", window_s: int, as_json: bool, with_header: bool
) -> None:
    from physio_stream.feature_table import COLUMNS, feature_rows

    rows = [{"file": str(path), **row} for row in feature_rows(recording, window_s)]
    if as_json:
        sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
        return
    table = csv.DictWriter(sys.stdout, ("file", *COLUMNS), lineterminator="\n")
    if with_header:
        table.writeheader()
    table.writerows(rows)


def _read(path: Path, signal: str | None, rate: float | None, unit: str | None) -> "Recording":
    from physio_stream.sources.files import read_recording
    from physio_stream.sources.files.recording import Hints

    recording = read_recording(path, Hints(signal, rate, unit))
    for track in {track.signal: track for track in recording.tracks}.values():
        at_rate = f" at {track.rate_hz:g} Hz" if track.rate_hz else ""
        _log.info("%s: %s%s from %s", path.name, track.signal, at_rate, track.origin)
    return recording
