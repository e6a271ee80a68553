"""Where an engine keeps wearers between runs of the hub. The engine itself opens no files."""

from collections.abc import Iterable
from typing import Any, Protocol

from physio_stream.wire import Estimate


class EpochSource(Protocol):
    """Gives stored epoch records. Epoch n is the 30 s from Unix time 30 n."""

    def epochs(self, wearer: str, first: int, stop: int) -> Iterable[tuple[int, bytes]]:
        """The records of `wearer` from epoch `first` up to `stop`, in order, with their epochs."""


class Storage(EpochSource, Protocol):
    """Keeps profiles, baseline updates and epoch records, all as opaque bytes."""

    def save_profile(
        self, wearer: str, profile: bytes, night_is_open: bool, next_update: int
    ) -> None:
        """Replace the `profile` of `wearer`, and drop the updates numbered below `next_update`.

        `night_is_open` is what `wearers_in_bed` goes by. A night is open until it is scored.
        """

    def save_baseline_updates(self, wearer: str, number: int, baseline_updates: bytes) -> None:
        """Save one lot of `baseline_updates` of `wearer`, under a rising `number`."""

    def save_epoch(self, wearer: str, epoch: int, record: bytes) -> None:
        """Save the `record` of one `epoch` of `wearer`."""

    def set_aside(self, wearer: str, from_s: float, name: str) -> None:
        """Move the messages and epoch records of `wearer` after Unix time `from_s` to `name`."""

    def will_retain(self, epoch: int, for_s: float) -> bool:
        """Whether a record of `epoch`, once stored, will stay for `for_s` seconds from now."""

    def profile(self, wearer: str) -> bytes | None:
        """The saved profile of `wearer`, if there is one."""

    def baseline_updates(self, wearer: str) -> Iterable[tuple[int, bytes]]:
        """The updates of `wearer` since their profile, in order, each with its number."""

    def nights(self, wearer: str, start_s: float, end_s: float, most: int) -> list[Estimate]:
        """The last `most` nights of `wearer` that end in a span, as published, without `course`."""

    def wearers_in_bed(self) -> Iterable[str]:
        """The wearers whose last profile has an open night."""


class EpochCollector(Storage):
    """A storage that has no past, and only gathers in `kept` the epoch records from Unix time 0."""

    def __init__(self) -> None:
        self.kept: list[tuple[int, bytes]] = []

    def save_epoch(self, wearer: str, epoch: int, record: bytes) -> None:
        """Keep the `record` of `epoch`."""
        if epoch >= 0:
            self.kept.append((epoch, record))

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    def _nothing(self, *_: object, **__: object) -> list[Any]:
        return []

    def will_retain(self, epoch: int, for_s: float) -> bool:
        """Never, since nothing can be read back."""
        return False

    save_profile = save_baseline_updates = set_aside = profile = _ignore
    epochs = baseline_updates = nights = wearers_in_bed = _nothing
