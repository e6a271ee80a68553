"""A wearer's recent pages, and their summaries. Epoch n is the 30 s from Unix time 30 n."""

from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from physio_stream.features import pages, slow_waves
from physio_stream.features.pages import EPOCH_S, Page
from physio_stream.features.summaries import SUMMARIES, summarise
from physio_stream.signals.stage import Rows

EPOCHS_PER_HOUR = 3600 // EPOCH_S
_SPARE_ROWS = 60
_BLANK = np.zeros(pages.HEADER, np.int16)


class Diary:
    """Holds every epoch from `first` up to `stop`; one without a page is blank."""

    __slots__ = ("_ends", "_pages", "_table", "_waves", "first", "stop")

    def __init__(self, first: int, written: Iterable[tuple[int, Page]] = ()) -> None:
        self.first = self.stop = first
        self._table: Page = np.empty((0, len(SUMMARIES)), np.int16)
        self._pages, self._ends = bytearray(), array("I", [0])
        self._waves = slow_waves.new_state()
        for epoch, page in written:
            self.write(epoch, page)

    def write(self, epoch: int, page: Page) -> Page:
        """Add an epoch from `stop` on, and return its summaries."""
        self.fill_until(epoch)
        row = self.stop - self.first
        if row == len(self._table):
            self._table = _with_room(self._table)
        summarise(page, self._waves, self._table, row)
        self._pages += page.data
        self._ends.append(self._ends[-1] + page.nbytes)
        self.stop += 1
        summaries: Page = self._table[row]
        return summaries

    def fill_until(self, epoch: int) -> None:
        while self.stop < epoch:
            self.write(self.stop, _BLANK)

    def forget_before(self, epoch: int) -> None:
        """Old epochs leave in lots, which is cheaper."""
        rows = min(epoch, self.stop - 1) - self.first
        if rows >= _SPARE_ROWS:
            self._table = _with_room(self._table[rows : self.stop - self.first])
            self._pages = self._pages[self._ends[rows] - self._ends[0] :]
            del self._ends[:rows]
            self.first += rows

    def table(self, first: int, stop: int) -> Page:
        """The summaries of those epochs, which must be held."""
        return self._table[first - self.first : stop - self.first]

    def page(self, epoch: int) -> Page:
        row, origin = epoch - self.first, self._ends[0]
        data = self._pages[self._ends[row] - origin : self._ends[row + 1] - origin]
        return np.frombuffer(data, np.int16)

    def beat_log(self, first: int, stop: int) -> Rows:
        """Those epochs' beats, in seconds from the start of the first."""
        return np.concatenate(
            [
                pages.page_beats(self.page(epoch), float(EPOCH_S * (epoch - first + 1)))
                for epoch in range(first, stop)
            ]
        )


def read_pages(stored: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, Page]]:
    """A damaged page is passed over, and so becomes a gap."""
    for epoch, data in stored:
        page = np.frombuffer(data, "<i2", len(data) // 2).astype(np.int16)
        if pages.is_page(page):
            yield epoch, page


def _with_room(table: Page) -> Page:
    return np.concatenate([table, np.empty((_SPARE_ROWS, len(SUMMARIES)), np.int16)])
