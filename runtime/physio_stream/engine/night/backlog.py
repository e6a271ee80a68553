"""The nights that wait to be scored, in order for each wearer."""

import math
from copy import copy
from typing import NamedTuple

from physio_stream.engine.night.epoch_cache import EpochCache, StoredEpochs
from physio_stream.engine.night.epoch_log import whole_log
from physio_stream.engine.night.reporting import NightReporter
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.night import UnscoredNight
from physio_stream.engine.steps import Steps
from physio_stream.errors import HubError
from physio_stream.features.epochs.records import EPOCH_S

_MOST_UNSCORED = 4  # of one wearer; each may hold a night's records
# Samples outrun the clock if they come at twice its pace, and not just in bursts, as from a watch.
_FAST_PACE, _BURST_S = 2, 300.0


class NightQueue:
    """What the wearers of an engine share.

    Attributes:
        wearers: Those with nights that wait, by name, in the order of their turns.
        may_wait: Whether a night is left for `Backlog.step`. Otherwise it is scored at once.
        now_s: The present Unix time, as the engine was last told it.
    """

    def __init__(self) -> None:
        self.wearers: dict[str, Backlog] = {}
        self.may_wait = False
        self.now_s = 0.0


class _Job(NamedTuple):
    night: UnscoredNight
    steps: Steps[None]


class Backlog:
    """One wearer's nights that wait in `queue` for `reporter`. The profile keeps them meanwhile."""

    __slots__ = ("_epoch_at_s", "_jobs", "_lead_s", "_publisher", "_queue", "_reporter")

    def __init__(self, reporter: NightReporter, publisher: Publisher, queue: NightQueue) -> None:
        self._reporter, self._publisher, self._queue = reporter, publisher, queue
        self._jobs: list[_Job] = []
        self._epoch_at_s, self._lead_s = -math.inf, 0.0

    def note_epoch(self) -> None:
        """Note that an epoch has ended, to tell whether the samples outrun the clock."""
        now_s = self._queue.now_s
        lead_s = self._lead_s + EPOCH_S - _FAST_PACE * (now_s - self._epoch_at_s)
        self._epoch_at_s, self._lead_s = now_s, min(max(lead_s, 0.0), _BURST_S + EPOCH_S)

    def add(self, night: UnscoredNight, epochs: EpochCache) -> None:
        """Score `night` from `epochs` as they are now, when its turn comes."""
        self._enqueue(night, epochs.snapshot())
        self._score_down_to(_MOST_UNSCORED if self._queue.may_wait else 0)

    def resume(self, stored: StoredEpochs) -> None:
        """Take up the nights that the profile was saved with, whose records are `stored`."""
        for night in self._reporter.profile.unscored:
            self._enqueue(night, EpochCache(night.epochs[1], stored))
        if not self._queue.may_wait:
            self.finish()

    def start_afresh(self) -> None:
        """Keep what the waiting nights will find from the state that follows them."""
        if self._jobs:
            self._jobs[-1].night.is_last = True

    def step(self) -> None:
        """Do a few milliseconds of the first night's scoring. A fault drops that night."""
        try:
            next(self._jobs[0].steps)
        except StopIteration:
            self._drop_first()
        except Exception:
            self._drop_first()
            raise

    def finish(self) -> None:
        """Score every night now."""
        self._score_down_to(0)

    def _finish_for_estimate(self) -> None:
        """An estimate at the pace of life does without the night, rather than hold up a crowd."""
        if self._lead_s > _BURST_S or len(self._queue.wearers) == 1:
            self.finish()

    def _score_down_to(self, count: int) -> None:
        while len(self._jobs) > count:
            self.step()

    def _enqueue(self, night: UnscoredNight, epochs: EpochCache) -> None:
        # A copy goes on numbering messages in this run, also after the next has begun.
        self._jobs.append(_Job(night, self._score(night, epochs, copy(self._publisher))))
        self._note_change()

    def _score(self, night: UnscoredNight, epochs: EpochCache, publisher: Publisher) -> Steps[None]:
        try:
            epoch_log = yield from whole_log(epochs, *night.epochs)
        except HubError as error:
            if night.is_final:
                message, unix_s = f"the night cannot be scored: {error}", EPOCH_S * night.epochs[1]
                self._publisher.announce("night_lost", message, float(unix_s))
            return
        report = self._reporter.conclude if night.is_final else self._reporter.preview
        yield from report(night, epoch_log, publisher)

    def _drop_first(self) -> None:
        night = self._jobs.pop(0).night
        if not night.is_last:
            following = self._jobs[0].night.state if self._jobs else self._reporter.profile.night
            following.ended = night.state.ended
            following.provisional = () if night.is_final else night.state.provisional
        self._note_change()

    def _note_change(self) -> None:
        profile, name = self._reporter.profile, self._publisher.wearer
        profile.unscored, profile.is_dirty = tuple(job.night for job in self._jobs), True
        if self._jobs:
            self._queue.wearers[name], profile.await_nights = self, self._finish_for_estimate
        else:
            del self._queue.wearers[name]
            profile.await_nights = None
