"""The records of an epoch log. Those that are seen to be safe in the store leave memory."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import NamedTuple

import numpy as np

from physio_stream.engine.state.storage import Storage
from physio_stream.errors import HubError, PhysioError
from physio_stream.features.epochs import records
from physio_stream.features.epochs.records import EpochRecord

BLANK = np.zeros(records.HEADER, np.int16)


class StoredEpochs(NamedTuple):
    """One wearer's epoch records in the storage."""

    storage: Storage
    wearer: str

    def stored(self, first: int, stop: int) -> Iterable[tuple[int, bytes]]:
        """The packed records from epoch `first` up to `stop`, each with its epoch."""
        return self.storage.epochs(self.wearer, first, stop)


class EpochCache:
    """The records from epoch `first` on. Those before `held` are in `stored_epochs` alone."""

    __slots__ = ("_data", "_ends", "_evicted", "_stored", "held")

    def __init__(self, first: int, stored_epochs: StoredEpochs | None) -> None:
        self.held = first
        self._stored = stored_epochs
        self._data, self._ends = bytearray(), array("I", [0])
        self._evicted = 0  # bit n is set if the record n + 1 epochs before `held` is stored

    def append(self, record: EpochRecord) -> None:
        """Add the `record` of the next epoch."""
        content = records.packed(record)
        self._data += content
        self._ends.append(self._ends[-1] + len(content))

    def snapshot(self) -> "EpochCache":
        """A copy that later changes leave as it is."""
        kept = copy(self)
        kept._data, kept._ends = self._data[:], self._ends[:]
        return kept

    def read(self, first: int, stop: int) -> list[EpochRecord]:
        """The records from epoch `first` up to `stop`.

        Raises:
            HubError: The store has lost one, which must not pass for a time awake.
        """
        found = [BLANK] * (stop - first)
        if self._stored is not None and first < self.held:
            for epoch, record in unpack_records(self._stored.stored(first, min(stop, self.held))):
                found[epoch - first] = record
            for epoch in range(first, min(stop, self.held)):
                if found[epoch - first] is BLANK and self._evicted >> (self.held - 1 - epoch) & 1:
                    raise HubError("some of its beats are no longer in the store")
        for epoch in range(max(first, self.held), stop):
            if content := self._content(epoch):
                found[epoch - first] = records.unpacked(content)
        return found

    def evict_before(self, stop: int, for_s: float) -> None:
        """Drop the records before epoch `stop` that the store will keep for `for_s` seconds.

        The store may lag, fail, or hold another recording of the same name and time. So a record
        leaves only when it reads back the same.
        """
        if self._stored is None or not self._stored.storage.will_retain(self.held, for_s):
            return
        with suppress(PhysioError):
            stored, epoch = dict(self._stored.stored(self.held, stop)), self.held
            while epoch < stop and stored.get(epoch, b"") == self._content(epoch):
                epoch += 1
            self._drop_before(epoch)

    def forget_before(self, epoch: int) -> None:
        """Drop the records before `epoch`, which nothing will read again."""
        self._drop_before(epoch)
        self._evicted &= (1 << (self.held - epoch)) - 1

    def _drop_before(self, epoch: int) -> None:
        if (count := epoch - self.held) > 0:
            for row in range(count):
                self._evicted = self._evicted << 1 | (self._ends[row + 1] > self._ends[row])
            self._data = self._data[self._ends[count] - self._ends[0] :]
            self._ends = self._ends[count:]
            self.held = epoch

    def _content(self, epoch: int) -> bytearray:
        row, origin = epoch - self.held, self._ends[0]
        return self._data[self._ends[row] - origin : self._ends[row + 1] - origin]


class UnpackedEpochs(EpochCache):
    """Records from epoch `first` on that are all in memory, and quick to read many times."""

    __slots__ = ("_records",)

    def __init__(self, first: int) -> None:
        super().__init__(first, None)
        self._records: list[EpochRecord] = []

    def append(self, record: EpochRecord) -> None:
        """Add the `record` of the next epoch."""
        self._records.append(record)

    def read(self, first: int, stop: int) -> list[EpochRecord]:
        """The records from epoch `first` up to `stop`."""
        return self._records[first - self.held : stop - self.held]


def unpack_records(stored: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, EpochRecord]]:
    """The `stored` records with their epochs. A damaged one is skipped, and so becomes a gap."""
    for epoch, content in stored:
        if records.is_record(record := records.unpacked(content)):
            yield epoch, record
