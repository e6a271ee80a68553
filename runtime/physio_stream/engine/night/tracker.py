"""Keep one wearer's epoch log, and decide when it is night, and when a night has ended."""

from collections.abc import Iterable
from copy import copy
from operator import itemgetter

import numpy as np

from physio_stream.engine.night.backlog import Backlog, NightQueue
from physio_stream.engine.night.detection import BLOCK, WORD_EPOCHS, evidence
from physio_stream.engine.night.epoch_cache import StoredEpochs
from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR, LONGEST_NIGHT, EpochLog
from physio_stream.engine.night.reporting import (
    LONGEST_NAP,
    LOOK_BACK,
    NightReporter,
    declared_spans,
)
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.night import NightState, UnscoredNight
from physio_stream.features.epochs.records import EPOCH_S, EpochRecord
from physio_stream.features.epochs.summaries import LEAST_OXIMETRY, LEVEL, MISSING, OXIMETRY
from physio_stream.wire import Mode

_HOUR = EPOCHS_PER_HOUR
_LONGEST_BREAK = LOOK_BACK  # of silence, or out of bed, within one night
_NIGHTFALL_LOG_ODDS = 9.0
_DAYBREAK_LOG_ODDS = 3.0
_STIRRING_LOG_ODDS = 1.0  # enough for a provisional night, which costs little if it is early
_CACHED_EPOCHS = 10  # the latest records, which are still read
_MOST_WORDS = 32
# By then, an epoch's night has been scored.
_NEEDED_S = EPOCH_S * (LOOK_BACK + LONGEST_NIGHT + _LONGEST_BREAK + _HOUR)


class NightTracker:
    """Follows one wearer's nights for `reporter`.

    Its state lies in the reporter's profile, so that it survives a restart. Its nights take their
    turn in `queue`, and without one they are scored at once.
    """

    def __init__(
        self,
        reporter: NightReporter,
        publisher: Publisher,
        stored_epochs: StoredEpochs | None,
        queue: NightQueue | None = None,
    ) -> None:
        self.epoch_log: EpochLog | None = None
        self.models, self._profile = reporter.models, reporter.profile
        self._batches = reporter.batches
        self.backlog = Backlog(reporter, publisher, queue or NightQueue())
        self._publisher, self._stored, self._is_live = publisher, stored_epochs, reporter.is_live

    def resume(self, first: int, stop: int, written: Iterable[tuple[int, EpochRecord]]) -> None:
        """Rebuild the log from epoch `first` up to `stop`, out of the stored records `written`."""
        epoch_log = self.epoch_log = EpochLog(first, written, self._stored)
        epoch_log.fill_until(stop)
        epoch_log.sums_from(max(self._profile.night.first, first))  # now, while that is quick
        self._hold_little(epoch_log)
        self.evict()

    def evict(self) -> None:
        """Let the records that are safely stored leave memory."""
        if self.epoch_log is not None:
            self.epoch_log.epochs.evict_before(self.epoch_log.stop - _CACHED_EPOCHS, _NEEDED_S)

    def write(self, epoch: int, record: EpochRecord, sensor_is_off: bool = False) -> None:
        """Log the `record` of `epoch`. `sensor_is_off` is as for `pass_silence`."""
        self.backlog.note_epoch()
        self.judge_if_due()
        epoch_log = self.epoch_log
        if epoch_log is not None and epoch < epoch_log.stop:
            if epoch >= max(epoch_log.first, epoch_log.stop - _HOUR):
                return  # a sender repeats what the hub had before it restarted
            self.finish()
        state = self._profile.night
        if epoch - state.last_valid >= BLOCK:
            self.pass_silence(epoch - state.last_valid, sensor_is_off)
        if self.epoch_log is None or epoch - self.epoch_log.stop > LOOK_BACK:
            self.epoch_log = EpochLog(epoch, stored_epochs=self._stored)
            state.began, self._profile.is_dirty = epoch, True
        epoch_log, mode = self.epoch_log, self._profile.mode_at(EPOCH_S * (epoch + 1))
        self.apply_mode(mode)
        if state.is_open and epoch - state.first >= LONGEST_NIGHT:
            self.close()

        summary = epoch_log.write(epoch, record)
        is_valid = summary[LEVEL] != MISSING or summary[OXIMETRY] >= LEAST_OXIMETRY
        state.epoch_log = epoch_log.first, epoch_log.stop
        if is_valid:
            if epoch - state.last_valid >= _HOUR:
                state.cusum, state.cusum_start = 0.0, epoch
            state.last_valid = epoch_log.stop
            if mode == "night" and not state.is_declared:
                self._open(epoch, is_declared=True)
        state.is_block_due = (epoch_log.stop - state.began) % BLOCK == 0
        if state.words_ahead and is_valid:
            self._take_words_ahead(epoch)

    def pass_silence(self, epochs: int, sensor_is_off: bool) -> None:
        """Act on so many `epochs` without a usable signal.

        It is day sooner if the `sensor_is_off`, but not at once, since a sensor also loses contact
        when a sleeper turns over.
        """
        state = self._profile.night
        if not state.is_open:
            return
        if epochs >= _LONGEST_BREAK:
            self.close()
        elif state.is_night and epochs >= (_HOUR // 6 if sensor_is_off else _HOUR):
            self._get_up(state.last_valid)
        elif epochs >= BLOCK and (state.is_night or state.is_declared):
            self._preview_early()

    def take_word(self, is_bed: bool, epoch: int | None, is_ahead: bool) -> None:
        """Take the wearer's word that they go to bed, or get up, at the start of `epoch`.

        One that `is_ahead` of the samples waits for them. Without an `epoch`, it is of the next.
        """
        state, self._profile.is_dirty = self._profile.night, True
        ends_a_night = state.is_open and not is_bed
        if epoch is None or is_ahead or not (ends_a_night or self._is_near(epoch)):
            state.words_ahead = (*state.words_ahead, (epoch, is_bed))[-_MOST_WORDS:]
            return
        self.judge_if_due()
        if self._profile.mode_at(EPOCH_S * (epoch + 1)) == "auto" and (is_bed or state.is_open):
            state.words = tuple(sorted((*state.words, (epoch, is_bed)), key=itemgetter(0)))[
                -_MOST_WORDS:
            ]
            if is_bed:
                self._fall_asleep(epoch)
            elif state.is_night:
                state.woke = epoch
                self._turn(self._stop)
            state.cusum = 0.0
        if not is_bed:
            self._preview(is_asked=True)

    def judge_if_due(self) -> None:
        """Ask the detector about a finished block. This waits a tick, for a less busy moment."""
        state, epoch_log = self._profile.night, self.epoch_log
        if not state.is_block_due or epoch_log is None:
            return
        state.is_block_due, epoch = False, epoch_log.stop - 1
        if self._profile.mode_at(EPOCH_S * epoch_log.stop) == "auto":
            self._judge(epoch_log)
        else:
            state.cusum = 0.0
        needed = state.first if state.is_open else state.cusum_start if state.cusum else epoch
        epoch_log.forget_before(max(needed - LOOK_BACK, epoch - 2 * LONGEST_NIGHT))
        self._hold_little(epoch_log)

    def apply_mode(self, mode: Mode) -> None:
        """End the open night if `mode` does."""
        state = self._profile.night
        if state.is_open and (mode == "day" or (state.is_declared and mode == "auto")):
            self.close()

    def close(self) -> None:
        """End the open night, and report its sleeps."""
        self.judge_if_due()
        state = self._profile.night
        ended = copy(state)
        # First, so that a fault in scoring cannot keep the night open for good.
        state.is_open = state.is_declared = False
        self._profile.is_dirty = True
        if self.epoch_log is not None and state.is_night:
            self._turn(self._stop)
        if ended.is_open:
            self._batches.run()  # for the last apnea minutes
            state.apnea_minutes, state.words, state.provisional = {}, (), ()
            if (log := self.epoch_log) is not None:
                if ended.is_declared and declared_spans(ended, log.first):
                    state.ended = ended.last_valid  # the morning's stress need not wait for this
                self.backlog.add(UnscoredNight(ended, (log.first, log.stop), True), log.epochs)

    def finish(self) -> None:
        """End the night and the epoch log, since what follows may have any clock."""
        self.close()
        self.backlog.start_afresh()
        self.epoch_log, self._profile.night = None, NightState()

    @property
    def _stop(self) -> int:
        return self._profile.night.last_valid if self.epoch_log is None else self.epoch_log.stop

    def _is_near(self, epoch: int) -> bool:
        """Whether there was a signal just before `epoch`, or since."""
        return self.epoch_log is not None and epoch - self._profile.night.last_valid <= BLOCK

    def _take_words_ahead(self, epoch: int) -> None:
        state = self._profile.night
        waiting, state.words_ahead = state.words_ahead, ()
        for said, is_bed in waiting:
            said = epoch if said is None else said
            if epoch - said <= WORD_EPOCHS:  # an older one was about a night without the sensor
                self.take_word(is_bed, said, is_ahead=said > epoch + 1)

    def _hold_little(self, epoch_log: EpochLog) -> None:
        detector = self.models.live_detector
        # A sender that repeats itself has epochs staged again.
        reaches = [stager.reach + _HOUR + BLOCK for stager in self.models.live_stagers]
        epoch_log.hold_last(max([BLOCK, detector.reach + 1 if detector else 0, *reaches]))

    def _open(self, first: int, is_declared: bool) -> None:
        state = self._profile.night
        if not state.is_open:
            state.first = first
        state.is_open, state.is_declared, self._profile.is_dirty = True, is_declared, True

    def _judge(self, epoch_log: EpochLog) -> None:
        """Gather evidence against the present state, and change it when there is enough."""
        state, detector = self._profile.night, self.models.live_detector
        if detector is None:
            return
        table = epoch_log.table(epoch_log.held, epoch_log.stop)
        log_odds = float(evidence(detector, table, np.array([len(table) - 1]))[0])
        if not state.cusum:
            state.cusum_start = epoch_log.stop - BLOCK
        state.cusum = max(state.cusum + (-log_odds if state.is_night else log_odds), 0.0)
        said, is_bed = state.words[-1] if state.words else (None, False)
        if said is not None and epoch_log.stop - said < WORD_EPOCHS // (1 if is_bed else 4):
            state.cusum = 0.0  # people lie awake at first, and the detector is slow to see them up
        if not state.is_night and state.cusum >= _NIGHTFALL_LOG_ODDS:
            self._fall_asleep(state.cusum_start)
        elif state.is_night and state.cusum >= _DAYBREAK_LOG_ODDS:
            self._get_up(state.cusum_start)
        elif state.is_night and state.cusum >= _STIRRING_LOG_ODDS and log_odds < 0:
            self._preview_early()
        elif state.is_open and not state.is_night:
            # No sleep could join across a break that is longer than the sleep before it.
            patience = min(max(state.woke - state.first, _HOUR), _LONGEST_BREAK)
            if (table[-_HOUR:, LEVEL] == MISSING).mean() > 0.5:  # the gap may have been sleep
                patience = _LONGEST_BREAK
            # Evidence of a return to sleep is given time to build up.
            if epoch_log.stop - state.woke >= patience + _HOUR * bool(state.cusum):
                self.close()

    def _fall_asleep(self, epoch: int) -> None:
        state = self._profile.night
        if any(each.is_final for each in self._profile.unscored):
            self.backlog.finish()  # to know where that night ended
        first = epoch if self.epoch_log is None else max(epoch, self.epoch_log.first)
        self._open(max(first, state.ended), is_declared=False)
        if not state.is_night:
            self._profile.forget_young_baselines()
            self._turn(self._stop)

    def _get_up(self, epoch: int) -> None:
        self._profile.night.woke = epoch
        self._turn(self._stop)
        self._preview()  # also for a file, since the morning's mood reads the night

    def _preview_early(self) -> None:
        state = self._profile.night
        is_news = state.last_valid - state.previewed >= 2 * BLOCK
        if is_news and self._is_live():
            self._preview()

    def _preview(self, is_asked: bool = False) -> None:
        state = self._profile.night
        # Hindsight seldom adds more than an hour.
        if state.is_open and (is_asked or state.last_valid - state.first >= LONGEST_NAP - _HOUR):
            state.previewed, self._profile.is_dirty = state.last_valid, True
            if (log := self.epoch_log) is not None:
                self._batches.run()  # for the last apnea minutes
                so_far = copy(state)
                so_far.apnea_minutes = {
                    name: {**kept} for name, kept in state.apnea_minutes.items()
                }
                night = UnscoredNight(so_far, (log.first, log.stop), False, is_asked)
                self.backlog.add(night, log.epochs)

    def _turn(self, epoch: int) -> None:
        state = self._profile.night
        state.is_night, state.changed, state.cusum = not state.is_night, epoch, 0.0
        self._profile.is_dirty = True
        if self._profile.mode_at(EPOCH_S * epoch + 1) == "auto":
            now, unix_s = "night" if state.is_night else "day", float(EPOCH_S * epoch)
            self._publisher.announce("mode", f"it is now {now} for this wearer", unix_s, now=now)
