"""Save one wearer's profile and epoch records, and restore them after a restart."""

import logging
import zlib

import msgspec

from physio_stream.engine.night.epoch_cache import StoredEpochs, unpack_records
from physio_stream.engine.night.tracker import NightTracker
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.profile import BaselineUpdate, Profile, SavedProfile
from physio_stream.engine.state.storage import Storage
from physio_stream.errors import PhysioError
from physio_stream.features.epochs.records import EPOCH_S, EpochRecord, packed

_SAVE_EVERY_S = 600
_log = logging.getLogger(__name__)


class ProfileSaver:
    """Saves `profile` to `storage` when it is dirty, when asked, and each ten minutes of signal.

    In between, it saves only the baselines' updates, which are a hundredth of their size.
    """

    def __init__(self, storage: Storage, profile: Profile, publisher: Publisher) -> None:
        self._storage, self._profile, self._publisher = storage, profile, publisher
        self._wearer = publisher.wearer
        # Wearers take turns, so that no moment has them all.
        self._turn_s = zlib.crc32(self._wearer.encode()) % _SAVE_EVERY_S
        self._round = 0.0
        self._may_save = True
        self._next_update = 0
        self._has_saved = False  # baseline updates are read only beside a profile

    def restore(self, tracker: NightTracker | None, replaced: "ProfileSaver | None") -> None:
        """Load the saved profile, and give `tracker` its epochs. A damaged one gives a notice.

        Nothing is loaded after a `replaced` saver, whose profile the next save overwrites.
        """
        try:
            if replaced is not None:
                self._next_update, self._may_save = replaced._next_update, replaced._may_save
            elif (content := self._storage.profile(self._wearer)) is not None:
                saved = msgspec.msgpack.decode(content, type=SavedProfile)
                self._profile.restore(saved)
                self._restore_updates(saved.next_update)
                if tracker is not None:
                    tracker.backlog.resume(StoredEpochs(self._storage, self._wearer))
                    if self._profile.night.epoch_log is not None:
                        self._restore_epoch_log(tracker, *self._profile.night.epoch_log)
            else:  # so that the first save clears those of a profile that was deleted
                for number, _ in self._storage.baseline_updates(self._wearer):
                    self._next_update = number + 1
        except (ValueError, PhysioError) as error:
            self._may_save = False
            message = f"the saved profile is not used, and is left as it is: {error}"
            _log.error("wearer %r: %s", self._wearer, message)
            self._publisher.notice("bad_profile", message)
        self._profile.baseline_updates = []

    def _restore_updates(self, first: int) -> None:
        self._next_update = first
        for number, content in self._storage.baseline_updates(self._wearer):
            if number < first:
                continue
            self._next_update = number + 1
            try:
                for update in msgspec.msgpack.decode(content, type=list[BaselineUpdate]):
                    self._profile.apply_update(update)
            except ValueError as error:
                _log.error(
                    "wearer %r: a damaged baseline update is skipped: %s", self._wearer, error
                )

    def _restore_epoch_log(self, tracker: NightTracker, first: int, stop: int) -> None:
        tracker.resume(first, stop, unpack_records(self._storage.epochs(self._wearer, first, stop)))
        # After a crash, these are newer than the profile, and tell it what it missed.
        later = self._storage.epochs(self._wearer, stop, stop + _SAVE_EVERY_S // EPOCH_S + 1)
        for epoch, record in unpack_records(later):
            tracker.write(epoch, record)

    def save_epoch(self, epoch: int, record: EpochRecord) -> None:
        """Save the `record` of `epoch`, unless it is blank."""
        if content := packed(record):
            self._storage.save_epoch(self._wearer, epoch, content)

    def save_if_due(self, unix_s: float, tracker: NightTracker | None) -> None:
        """Save if it is this wearer's turn at `unix_s`, and let `tracker` evict what is stored."""
        current = (unix_s + self._turn_s) // _SAVE_EVERY_S
        if self._profile.is_dirty or current != self._round:
            self._round = current
            self.save()
            if tracker is not None:
                tracker.evict()

    def save_if_changed(self) -> None:
        """Save the profile if it is dirty, and otherwise any new baseline updates."""
        profile = self._profile
        if profile.is_dirty or (profile.baseline_updates and not self._has_saved):
            self.save()
        elif profile.baseline_updates:
            content, profile.baseline_updates = msgspec.msgpack.encode(profile.baseline_updates), []
            self._storage.save_baseline_updates(self._wearer, self._next_update, content)
            self._next_update += 1

    def save(self) -> None:
        """Save the whole profile, unless the one on disk could not be read."""
        profile, number = self._profile, self._next_update
        profile.is_dirty, profile.baseline_updates = False, []
        if self._may_save:
            content = msgspec.msgpack.encode(profile.snapshot(number))
            has_night = profile.night.is_open or bool(profile.unscored)
            self._storage.save_profile(self._wearer, content, has_night, number)
            self._has_saved = True
