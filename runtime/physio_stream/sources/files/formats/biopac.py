"""Biopac's AcqKnowledge files, which bioread reads."""

import io
import logging
import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from physio_stream.errors import FileError
from physio_stream.sources.files import channels, limits, reading
from physio_stream.sources.files.recording import Hints, Marker, Recording
from physio_stream.sources.files.sampled_channels import SampledChannel, read_channels

# A channel is named after its amplifier: `ECG100C`, `EKG - ERS100C`, `RSP, X, RSPEC-R`, `ECG A`.
_AMPLIFIER = re.compile(r"(,| - |\(|(?<=[a-z])1\d\d[a-e]\b| [a-d]$).*", re.IGNORECASE)
_BREAKS = ("apnd",)  # the type of marker at which recording went on after a stop
MAX_PATTERN = 2**22  # bioread lays out the order in which the channels take turns
_READ_COST_BYTES = 64
_FREE_HEADER_BYTES = 2**22  # for its search past the padding that some files have


class _BoundedHeaders(io.BytesIO):
    """bioread follows any count in a header, also where that reads the same bytes over and over."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.left_bytes = _FREE_HEADER_BYTES + 2 * len(content)

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        self.left_bytes -= len(data) + _READ_COST_BYTES
        if self.left_bytes < 0:
            raise FileError("it is damaged: it announces more channels or markers than it holds")
        return data


def claims(path: Path) -> bool:
    """Tell whether `path` is named as an AcqKnowledge file, and is no text."""
    return reading.has_suffix(path, ".acq") and b"\0" in reading.first_bytes(path, 8)


def plain_name(name: str) -> str:
    """Return the name of a channel without that of its amplifier."""
    return name if channels.find_signals([name]) else _AMPLIFIER.sub("", name)


def read(path: Path, hints: Hints) -> Recording:
    """Read the channels with known names, and the markers."""
    with reading.extra("lab", "Biopac files"):
        from bioread.reader import Reader
    logging.getLogger("bioread").setLevel(logging.CRITICAL)  # it prints what it also raises
    content = limits.read_bytes(path)
    with reading.parsing("the Biopac file"):
        headers = Reader.read_headers(_BoundedHeaders(content))
        if headers.datafile is None or not headers.datafile.channels:
            raise FileError("it does not open as an AcqKnowledge file does")
        _check_sizes(headers, content)

        def load(index: int) -> Any:
            return Reader.read(io.BytesIO(content), [index]).datafile.channels[index].data

        held = [
            SampledChannel(
                each.name, each.samples_per_second, partial(load, index), each.units
            )._replace(plain_name=plain_name(each.name))
            for index, each in enumerate(headers.datafile.channels)
        ]
        marks = headers.datafile.event_markers or []
        recording = read_channels(held, hints)
    markers = [Marker(mark.time_index, mark.text) for mark in marks if mark.text]
    first = next((mark for mark in marks if not mark.sample_index and mark.date_created_utc), None)
    start_s = first.date_created_utc.timestamp() if first else None
    if pauses := sum(mark.type_code in _BREAKS and mark.sample_index > 0 for mark in marks):
        logging.getLogger(__name__).warning(
            "recording was paused %d times; its segments are read as if they followed at once",
            pauses,
        )
    return replace(recording, start_s=start_s, markers=markers)


def _check_sizes(headers: Any, content: bytes) -> None:
    """bioread makes room for all that the headers announce, and unpacks a block of any size."""
    if headers.is_compressed:
        parts = headers.channel_compression_headers
        spans = ((part.compressed_data_offset, part.compressed_data_len) for part in parts)
        limits.check_deflated((content[at : at + size] for at, size in spans), len(content))
    elif headers.data_start_offset + headers.data_length > len(content):
        raise FileError("it is cut short: it holds fewer samples than its header announces")
    dividers = [channel.frequency_divider for channel in headers.datafile.channels]
    counts = [channel.point_count for channel in headers.datafile.channels]
    if min(counts) < 0 or min(dividers) < 1 or math.lcm(*dividers) * len(dividers) > MAX_PATTERN:
        raise FileError("it is damaged: its channels' rates or lengths are impossible")
