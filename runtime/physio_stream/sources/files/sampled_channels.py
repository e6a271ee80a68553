"""Make a recording of evenly sampled channels, for formats that give names, rates and arrays."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import channels, choice, disk_arrays, tracks
from physio_stream.sources.files.joining import join
from physio_stream.sources.files.recording import Hints, Recording, Track
from physio_stream.wire import SIGNALS

MAX_RATE_HZ = 1e6


class SampledChannel(NamedTuple):
    """One channel of a file.

    Attributes:
        name: Its name in the file.
        rate_hz: Its sampling rate, or None if the file gives none.
        load: Gives its numbers. It is called only if the channel is read.
        unit: The unit of those numbers, once they are multiplied by `scale`.
        scale: The size of one of them.
        plain_name: The name to recognise it by, if the format adds to its names.
    """

    name: str
    rate_hz: float | None
    load: Callable[[], NDArray[Any]]
    unit: str = ""
    scale: float = 1.0
    plain_name: str = ""


def read_channels(held: Sequence[SampledChannel], hints: Hints) -> Recording:
    """Read the channels that their names or `hints` choose. All start at the recording's start."""
    if not held:
        raise FileError("it holds no samples")
    names = [channel.name for channel in held]
    # The unit tells a pulse's rate from its wave.
    plain = [f"{c.plain_name or c.name}{f' [{c.unit}]' if c.unit else ''}" for c in held]
    found = choice.choose(names, hints, channels.find_signals(plain))

    def read_signal(signal: str, hints: Hints) -> list[Track]:
        return [_read_signal(signal, [held[index] for index in found[signal]], hints)]

    return Recording(tracks.gather(found, hints, read_signal), channels=choice.listed(names, found))


def join_blocks(blocks: Sequence[Recording]) -> Recording:
    """Put the blocks of a recording that was paused on one clock, by their start times."""
    if len(blocks) == 1:
        return blocks[0]
    try:
        return replace(join(blocks), channels=blocks[0].channels)
    except FileError as error:
        raise FileError(
            f"its {len(blocks)} blocks have no start times that place them one after another; "
            "export each block as its own file"
        ) from error


def _read_signal(signal: str, group: list[SampledChannel], hints: Hints) -> Track:
    origin = f"channel {', '.join(repr(channel.name) for channel in group)}"
    first, columns = group[0], [channel.load() for channel in group]
    if len({(c.rate_hz, c.unit, len(v)) for c, v in zip(group, columns, strict=True)}) > 1:
        raise tracks.UnusableSignalError(f"{origin}: the axes differ in rate, unit or length")
    if not len(columns[0]):
        raise tracks.UnusableSignalError(f"{origin} holds no samples")
    unit = channels.parse_unit(first.unit) or channels.parse_label(first.name).unit
    if signal == channels.BEATS:
        per_second = hints.rate_hz or (1e3 if (hints.unit or unit) == "ms" else 1.0)
        return tracks.track_of_beats(np.unique(columns[0] * first.scale / per_second), origin)
    if signal == "rr":
        return _read_intervals(columns[0] * first.scale, first.rate_hz, unit, hints, origin)
    rate_hz = hints.rate_hz if first.rate_hz is None else first.rate_hz
    if rate_hz is None:
        raise tracks.UnusableSignalError(f"{origin} has no sampling rate; give it with --rate")

    def read_block(at: int) -> Floats:
        rows = slice(at, at + disk_arrays.BLOCK_ROWS)
        block = [v[rows].astype(float) * c.scale for c, v in zip(group, columns, strict=True)]
        disk_arrays.release(columns[0])
        return np.column_stack(block)

    blocks = map(read_block, range(0, len(columns[0]), disk_arrays.BLOCK_ROWS))
    return sampled_track(signal, blocks, rate_hz, unit, hints, origin)


def sampled_track(
    signal: str,
    blocks: Iterator[Floats],
    rate_hz: float,
    unit: str | None,
    hints: Hints,
    origin: str,
) -> Track:
    """As `make_track`, for `blocks` with a column for each channel, at a rate that a hub takes.

    Laboratories sample far faster than that, and some sample a belt just too slowly.
    """
    if signal in ("rr", channels.BEATS) or not 0 < rate_hz <= MAX_RATE_HZ:
        raise tracks.UnusableSignalError(f"{origin} cannot hold {signal} at {rate_hz:g} Hz")
    tracks.check_stated_rate(rate_hz, hints, signal)
    spec = SIGNALS[signal]
    if (step := math.ceil(rate_hz / spec.max_rate_hz)) > 1:
        origin += f" at {rate_hz:g} Hz"
        blocks = (_thinned(block, step, signal) for block in _in_whole_steps(blocks, step))
        rate_hz /= step
    elif signal == "resp" and 0.5 <= rate_hz / spec.min_rate_hz < 1:
        origin += f" at {rate_hz:g} Hz"
        blocks = (np.repeat(block, 2, axis=0) for block in blocks)
        rate_hz *= 2
    values = blocks if spec.channels > 1 else (block[:, 0] for block in blocks)
    return tracks.make_track(signal, values, rate_hz, unit, hints, origin)


def _read_intervals(
    values: Floats, rate_hz: float | None, unit: str | None, hints: Hints, origin: str
) -> Track:
    if rate_hz is not None and 2 * np.sum(np.diff(values) == 0) > len(values):
        raise tracks.UnusableSignalError(f"{origin} repeats each interval until the next beat")
    return tracks.make_track("rr", values.astype(float), None, unit, hints, origin)


def _in_whole_steps(blocks: Iterator[Floats], step: int) -> Iterator[Floats]:
    """Each block but the last is a multiple of `step` long."""
    rest = next(blocks)
    for block in blocks:
        whole = len(rest) // step * step
        yield rest[:whole]
        rest = np.concatenate([rest[whole:], block])
    yield rest


def _thinned(block: Floats, step: int, signal: str) -> Floats:
    """A wave is averaged, so that fast noise does not fold into it. A reading may be a filler."""
    if signal in tracks.READINGS:
        return block[::step]
    firsts = np.arange(0, len(block), step)
    return np.add.reduceat(block, firsts) / np.diff(firsts, append=len(block))[:, None]
