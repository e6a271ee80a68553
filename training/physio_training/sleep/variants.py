"""The same pages as other sensors would have written them."""

from collections.abc import Sequence

import numpy as np

from physio_stream.features import pages
from physio_stream.features.pages import EPOCH_S, HEADER, SLOT_S, SLOTS, Page
from physio_stream.signals.intervals import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT

_HOLE_S, _HOLE_EVERY_S = 7.0, 33.0  # as in mmash
_WATCH_SMOOTHING_S = 8.0


def with_holes(written: Sequence[Page]) -> list[Page]:
    found = []
    for epoch, page in enumerate(written):
        if page[pages.SOURCE] != pages.FROM_RATES:
            end_s = float(EPOCH_S * (epoch + 1))
            beats = pages.page_beats(page, end_s)
            into_s = beats[:, AT] % _HOLE_EVERY_S
            beats[into_s - beats[:, INTERVAL] < _HOLE_S, GRADE] = 0.0
            header = page[: pages.FIRST_MS]
            page = pages.beats_page(beats[into_s >= _HOLE_S], end_s, end_s, 0)
            page[: pages.FIRST_MS] = header
        found.append(page)
    return found


def with_jitter(written: Sequence[Page], jitter_ms: float, seed: int) -> list[Page]:
    """Beats timed less exactly, as by a 100 Hz detector (3 ms) or from a pulse (about 8 ms)."""
    random, found = np.random.default_rng(seed), []
    for page in written:
        if page[pages.SOURCE] != pages.FROM_RATES:
            page = page.copy()
            errors_ms = np.diff(random.normal(0, jitter_ms, len(page) - HEADER + 1))
            page[HEADER:] += np.where(page[HEADER:] > 0, errors_ms.round(), 0).astype(np.int16)
        found.append(page)
    return found


def as_watch(written: Sequence[Page]) -> list[Page]:
    """A smoothed heart rate every 5 s."""
    beats = np.concatenate(
        [pages.page_beats(page, float(EPOCH_S * (n + 1))) for n, page in enumerate(written)]
    )
    beats = beats[beats[:, GRADE] == NORMAL]
    if not len(beats):
        return list(written)
    ends_s = SLOT_S * np.arange(1, SLOTS * len(written) + 1)
    first, stop = (beats[:, AT].searchsorted(ends_s - each) for each in (_WATCH_SMOOTHING_S, 0))
    sums_s = np.append(0, beats[:, INTERVAL].cumsum())
    slots_ms = 1e3 * (sums_s[stop] - sums_s[first]) / np.maximum(stop - first, 1)
    table = np.zeros((len(written), HEADER + SLOTS), np.int16)
    table[:, pages.SOURCE], table[:, HEADER:] = pages.FROM_RATES, slots_ms.reshape(-1, SLOTS)
    return list(table)
