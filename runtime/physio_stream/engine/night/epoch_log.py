"""A wearer's epoch records, and their summaries. Epoch n is the 30 s from Unix time 30 n."""

from collections.abc import Iterable

import numpy as np

from physio_stream.engine.night.epoch_cache import BLANK, EpochCache, StoredEpochs, UnpackedEpochs
from physio_stream.engine.steps import Steps, finished
from physio_stream.features.epochs import hr_oscillation, records
from physio_stream.features.epochs.context import Sums, add_rows, new_sums
from physio_stream.features.epochs.records import EPOCH_S, EpochRecord
from physio_stream.features.epochs.summaries import SUMMARIES, SummaryTable, summarise
from physio_stream.signals.stage import Floats, Rows

EPOCHS_PER_HOUR = 3600 // EPOCH_S
LONGEST_NIGHT = 16 * EPOCHS_PER_HOUR
_LOT = 60  # epochs come and go in lots, which is cheaper
_STEP_EPOCHS = 2 * EPOCHS_PER_HOUR


class EpochLog:
    """Has every epoch from `first` up to `stop`, starting with the records in `written`.

    An epoch without a record is blank. So that a long night takes no more memory than a short one,
    a live log leaves its records to `stored_epochs`, and holds only the summaries from `held` on.
    """

    __slots__ = ("_oscillation", "_sums", "_sums_from", "_table", "epochs", "first", "held", "stop")

    def __init__(
        self,
        first: int,
        written: Iterable[tuple[int, EpochRecord]] = (),
        stored_epochs: StoredEpochs | None = None,
    ) -> None:
        self.first = self.held = self.stop = first
        self.epochs = EpochCache(first, stored_epochs)
        self._table: SummaryTable = np.empty((0, len(SUMMARIES)), np.int16)
        self._oscillation = hr_oscillation.new_state()
        self._sums_from: int | None = None
        self._sums = new_sums()  # of the summaries from then until `held`
        for epoch, record in written:
            self.write(epoch, record)

    def write(self, epoch: int, record: EpochRecord) -> SummaryTable:
        """Add the `record` of `epoch`, which is `stop` or later, and return its summaries."""
        self.fill_until(epoch)
        row = self.stop - self.held
        if row == len(self._table):
            self._table = _with_room(self._table)
        summarise(record, self._oscillation, self._table, row)
        self.epochs.append(record)
        self.stop += 1
        summaries: SummaryTable = self._table[row]
        return summaries

    def fill_until(self, epoch: int) -> None:
        """Add blank epochs up to `epoch`."""
        while self.stop < epoch:
            self.write(self.stop, BLANK)

    def forget_before(self, epoch: int) -> None:
        """Drop what lies before `epoch`, once that is enough to be worth the work."""
        epoch = min(epoch, self.stop - 1)
        if epoch - self.first >= _LOT:
            self.first = epoch
            self.epochs.forget_before(epoch)
            self._hold_from(epoch)

    def hold_last(self, epochs: int) -> None:
        """Keep in memory the summaries of only so many of the last `epochs`."""
        if self.stop - epochs - self.held >= _LOT:
            self._hold_from(self.stop - epochs)

    def table(self, first: int, stop: int) -> SummaryTable:
        """The summaries from epoch `first` up to `stop`, which must be held."""
        return self._table[first - self.held : stop - self.held]

    def sums_from(self, epoch: int) -> Sums:
        """The sums of the summaries from `epoch` on that are no longer held.

        It is quick for the epoch that was last asked for, and for one that is held.
        """
        if epoch != self._sums_from:
            epoch_log = self
            if epoch < self.held:
                epoch_log = finished(whole_log(self.epochs, self.first, self.stop))
            self._sums_from, self._sums = epoch, new_sums()
            add_rows(epoch_log.table(epoch, self.held), 1, self._sums)
        return self._sums

    def record(self, epoch: int) -> EpochRecord:
        """The record of `epoch`."""
        return self.epochs.read(epoch, epoch + 1)[0]

    def beat_log(self, first: int, stop: int) -> Rows:
        """The beats from epoch `first` up to `stop`, in seconds from the start of the first."""
        numbered = enumerate(self.epochs.read(first, stop), 1)
        beats = [records.record_beats(record, float(EPOCH_S * n)) for n, record in numbered]
        return np.concatenate(beats)

    def oxygen(self, first: int, stop: int) -> Floats:
        """The SpO2 of each second from epoch `first` up to `stop`, in percent, or NaN."""
        steps = np.concatenate(
            [record[records.OXYGEN : records.HEADER] for record in self.epochs.read(first, stop)]
        )
        return np.where(steps > 0, steps / records.STEPS_PER_PERCENT, np.nan)

    def rates(self, first: int, stop: int) -> Floats:
        """A device's heart rate in each second from epoch `first` up to `stop`, or NaN."""
        return np.concatenate(list(map(records.record_rates, self.epochs.read(first, stop))))

    def _hold_from(self, epoch: int) -> None:
        if epoch > self.held:
            if self._sums_from is not None:
                add_rows(self.table(max(self._sums_from, self.held), epoch), 1, self._sums)
            self._table, self.held = _with_room(self.table(epoch, self.stop)), epoch


def whole_log(epochs: EpochCache, first: int, stop: int) -> Steps[EpochLog]:
    """A log that holds all of `epochs` from `first` up to `stop`, and every summary of them."""
    epoch_log = EpochLog(first)
    epoch_log.epochs = UnpackedEpochs(first)
    for start in range(first, stop, _STEP_EPOCHS):
        for record in epochs.read(start, min(start + _STEP_EPOCHS, stop)):
            epoch_log.write(epoch_log.stop, record)
        yield
    return epoch_log


def _with_room(table: SummaryTable) -> SummaryTable:
    return np.concatenate([table, np.empty((_LOT, len(SUMMARIES)), np.int16)])
