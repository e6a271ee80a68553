"""Several files of one recording, put on one clock."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

from physio_stream.errors import FileError
from physio_stream.sources.files.recording import Recording, Track
from physio_stream.sources.files.text import dates

# Parts that follow each other can overlap by the rounding of their start times.
MAX_OVERLAP_S = 0.05

Shift = float | str | None

logger = logging.getLogger(__name__)


def join(recordings: Sequence[Recording], shifts: Sequence[Shift] | None = None) -> Recording:
    """Put several recordings of one person on one clock, as one recording.

    Args:
        recordings: The parts. Messages count them from 1.
        shifts: For each part, seconds to add to its start time, the IANA time zone that its times
            are in, or None. For a part without a start time, seconds run from the earliest start of
            those that have one.

    Raises:
        FileError: A part cannot be placed in time, or two hold the same signal at once.
    """
    shifts = [None] * len(recordings) if shifts is None else shifts
    if not recordings or len(shifts) != len(recordings):
        raise FileError(f"{len(recordings)} files and {len(shifts)} shifts cannot be joined")
    placed = []
    for number, (recording, shift) in enumerate(zip(recordings, shifts, strict=True), 1):
        try:
            placed.append(_shifted(recording, shift, is_alone=len(recordings) == 1))
        except FileError as error:
            raise FileError(f"file {number}: {error}") from error
    is_naive = _share_naive_clock(placed, shifts)
    starts_s = [part.start_s for part in placed if part.start_s is not None]
    parts = [p if p.start_s is None else p.counted_from(min(starts_s) - p.start_s) for p in placed]
    tracks = _without_overlaps(parts)
    markers = sorted({marker for part in parts for marker in part.markers})
    changes = max((part.clock_changes for part in parts), key=len)  # several may show the same one
    joined = Recording(tracks, min(starts_s, default=None), markers, is_naive, (), changes)
    return joined.counted_from(min(0.0, joined.first_offset_s))


def in_local_time(recording: Recording) -> Recording:
    """Read the clock of `recording` in this computer's time zone, if it has no zone of its own."""
    if recording.start_s is None or not recording.start_is_naive:
        return recording
    local = datetime.fromtimestamp(recording.start_s, UTC).replace(tzinfo=None).astimezone()
    logger.info("the file's clock has no zone: taking %s; --shift names another", local.tzname())
    return replace(recording, start_s=local.timestamp(), start_is_naive=False)


def _shifted(recording: Recording, shift: Shift, is_alone: bool) -> Recording:
    if isinstance(shift, str):
        if recording.start_s is None:
            raise FileError("it has no start time; give an offset in seconds, not a time zone")
        if not recording.start_is_naive:
            raise FileError(f"its times have a zone already; leave {shift} out")
        start = datetime.fromtimestamp(recording.start_s, UTC)
        local = dates.in_zone(start, shift, is_before_change=bool(recording.clock_changes))
        return replace(recording, start_s=local.timestamp(), start_is_naive=False)
    if shift is None:
        if recording.start_s is None and not is_alone:
            raise FileError("it has no start time; give its offset in seconds, which may be 0")
        return recording
    if not math.isfinite(shift):
        raise FileError(f"an offset is a number of seconds, not {shift}")
    if recording.start_s is None:
        return recording.counted_from(-shift)
    changes = tuple((last_s + shift, moved_s) for last_s, moved_s in recording.clock_changes)
    return replace(recording, start_s=recording.start_s + shift, clock_changes=changes)


def _share_naive_clock(parts: list[Recording], shifts: Sequence[Shift]) -> bool:
    """Local time beside UTC would be hours out, so a mixture needs a zone or an offset."""
    if all(part.start_is_naive for part in parts if part.start_s is not None):
        return any(part.start_is_naive for part in parts)
    for number, (part, shift) in enumerate(zip(parts, shifts, strict=True), 1):
        if part.start_is_naive and shift is None:
            raise FileError(
                f"file {number}: its times have no zone, and another file's do; "
                "give its time zone, such as Europe/Berlin or UTC, or an offset"
            )
    return False


def _without_overlaps(parts: list[Recording]) -> list[Track]:
    numbered = [(track, number) for number, part in enumerate(parts, 1) for track in part.tracks]
    numbered.sort(key=lambda pair: (pair[0].signal, pair[0].offset_s))
    tracks = [track for track, _ in numbered]
    for index, ((_, first), (later, second)) in enumerate(pairwise(numbered)):
        earlier = tracks[index]
        if earlier.signal != later.signal:
            continue
        overlap_s = earlier.offset_s + earlier.duration_s - later.offset_s
        if first != second and (overlap_s > MAX_OVERLAP_S or earlier.offset_s == later.offset_s):
            raise FileError(
                f"files {first} and {second} both hold {later.signal} at {later.offset_s:.1f} s; "
                "check their offsets, or leave one out"
            )
        if overlap_s > 0:
            tracks[index + 1] = replace(later, offset_s=later.offset_s + overlap_s)
    return tracks
