"""EDF, EDF+ and BDF, as sleep laboratories and ECG patches write them."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import channels, choice, disk_arrays, limits, reading, tracks
from physio_stream.sources.files.recording import Hints, Marker, Recording, Track
from physio_stream.sources.files.sampled_channels import sampled_track
from physio_stream.sources.files.text import dates

EDF_MAGIC = b"0       "
BDF_MAGIC = b"\xffBIOSEMI"
BLOCK_BYTES = 256  # of the fixed header, and of each channel's
BYTES_BEFORE_SAMPLE_COUNT = 216  # in each channel's header
UNKNOWN_RECORD_COUNT = -1
MAX_EDF_BYTES = 16 * limits.MAX_FILE_BYTES


def claims(path: Path) -> bool:
    """Tell whether `path` is an EDF or BDF file, by its header or its suffix."""
    header = reading.first_bytes(path, BLOCK_BYTES)
    # A padded column of numbers can open as an EDF does, but it has line ends.
    has_magic = header.startswith((EDF_MAGIC, BDF_MAGIC)) and not set(header) & set(b"\r\n")
    return has_magic or reading.has_suffix(path, ".edf", ".bdf", ".rec")


def read(path: Path, hints: Hints) -> Recording:
    """Read the channels with known labels, and the annotations as markers."""
    import edfio

    header = reading.first_bytes(path, BLOCK_BYTES)
    if not header.startswith((EDF_MAGIC, BDF_MAGIC)):
        raise FileError("it does not open as an EDF or BDF file does")
    is_bdf = header.startswith(BDF_MAGIC)
    # edfio maps an EDF and loads only the chosen channels, but it loads all of a BDF.
    limits.check_size(path.stat().st_size, limits.MAX_FILE_BYTES if is_bdf else MAX_EDF_BYTES)
    with reading.parsing("the EDF file"):
        _check_size(path, header, sample_bytes=3 if is_bdf else 2)
        load = partial(edfio.read_bdf if is_bdf else edfio.read_edf, header_encoding="latin-1")
        edf: Any = load(path)
        # What was read stays in memory for as long as its mapping does.
        reopen = (lambda: edf) if is_bdf else partial(load, path)
        if edf.reserved[3:5] == "+D" and not reopen().is_continuous:
            raise FileError("this EDF+D recording has breaks; export each part as its own file")
        labels = [channel.label for channel in edf.signals]
        # The unit tells a pulse's rate from its wave.
        plain = [
            f"{channels.without_edf_type(c.label)} [{c.physical_dimension}]" for c in edf.signals
        ]
        found = choice.choose(labels, hints, channels.find_signals(plain))
        markers = [Marker(note.onset, note.text) for note in reopen().annotations if note.text]
        try:
            start_s = dates.unix_time(edf.startdatetime)
        except ValueError:  # the date was removed, to hide who this is
            start_s = None
        read_tracks = tracks.gather(found, hints, partial(_read_channels, reopen, found))
        return Recording(
            read_tracks, start_s, markers, start_s is not None, choice.listed(labels, found)
        )


def _check_size(path: Path, header: bytes, sample_bytes: int) -> None:
    """edfio would read a file that is cut short as a shorter recording."""
    record_count, channel_count = int(header[236:244]), int(header[252:256])
    header_bytes = BLOCK_BYTES * (channel_count + 1)
    data_bytes = path.stat().st_size - header_bytes
    if channel_count < 1 or data_bytes <= 0 or int(header[184:192]) != header_bytes:
        raise FileError(f"it is damaged or cut short: {channel_count} channels, and no samples")
    counts = reading.first_bytes(path, header_bytes)[
        BLOCK_BYTES + BYTES_BEFORE_SAMPLE_COUNT * channel_count :
    ]
    samples = [int(counts[8 * index : 8 * index + 8]) for index in range(channel_count)]
    held, spare_bytes = divmod(data_bytes, sample_bytes * sum(samples))
    if min(samples) < 0 or held < max(record_count, 1):
        raise FileError(f"it is cut short: it holds {held} of its {record_count} data records")
    if spare_bytes and record_count not in (held, UNKNOWN_RECORD_COUNT):
        raise FileError("it is damaged: its size does not fit its header")


def _read_channels(
    reopen: Callable[[], Any], found: dict[str, list[int]], signal: str, hints: Hints
) -> list[Track]:
    edf, indices = reopen(), found[signal]
    group = [edf.signals[index] for index in indices]
    origin = f"channel {', '.join(repr(channel.label) for channel in group)}"
    if len({(channel.sampling_frequency, channel.physical_dimension) for channel in group}) > 1:
        raise tracks.UnusableSignalError(f"{origin}: the axes differ in rate or unit")
    for channel in group:  # edfio would hand back converter counts
        spans = np.subtract(*channel.physical_range), np.subtract(*channel.digital_range)
        if not all(span and math.isfinite(span) for span in spans):
            raise tracks.UnusableSignalError(f"{origin}: its range in the header is empty")
    rate_hz = float(group[0].sampling_frequency)
    count = edf.num_data_records * group[0].samples_per_data_record
    # Each block maps the rows of all channels.
    size = max(disk_arrays.BLOCK_ROWS * 4 // max(len(edf.signals), 4), 1)

    def read_block(first: int) -> Floats:
        mapped, span_s = reopen().signals, (first / rate_hz, min(first + size, count) / rate_hz)
        return np.column_stack([mapped[index].get_data_slice(*span_s) for index in indices])

    unit = channels.parse_unit(group[0].physical_dimension)
    blocks = map(read_block, range(0, count, size))
    return [sampled_track(signal, blocks, rate_hz, unit, hints, origin)]
