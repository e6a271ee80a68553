"""Score the sleeps of an open night, provisionally or for good, and tell naps from nights."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.night.detection import sleeps
from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR, EpochLog
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.night.scoring import SHORTEST_NIGHT, Night, score_night
from physio_stream.engine.night.staging import WAKE
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.night import LastNight, NightState, Span, UnscoredNight
from physio_stream.engine.state.profile import Profile
from physio_stream.engine.steps import Steps
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.kinds import CUT_SHORT, NAP, PROVISIONAL

LOOK_BACK = 3 * EPOCHS_PER_HOUR  # hindsight may put the start this far before the live onset
LONGEST_NAP = 3 * EPOCHS_PER_HOUR
_LONGEST_SECOND_SLEEP = 5 * EPOCHS_PER_HOUR  # a longer one is a night, whatever lies near it
_SAME_DAY_S = 12 * 3600.0
_NEWS = 20  # epochs by which the end must have moved, for another provisional night
_LAST_EPOCHS = 20  # someone who takes the sensor off has woken within these


@dataclass
class NightReporter:
    """Notes each scored night in `profile`, and passes it to `on_night` if there is one.

    Only the last step of a report changes or publishes anything, so one that a crash interrupts
    can be made again. `is_live` tells whether anyone is waiting for provisional nights.
    """

    models: NightModels
    profile: Profile
    batches: Batches
    on_night: Callable[[Night, Publisher], None] | None
    is_live: Callable[[], bool] = lambda: False

    def preview(
        self, unscored: UnscoredNight, epoch_log: EpochLog, publisher: Publisher
    ) -> Steps[None]:
        """Score the last sleep of a night that is still open, and report it if it is news.

        A nap waits, unless the result was asked for.
        """
        state, is_asked = unscored.state, unscored.is_asked
        if self.on_night is None or not (spans := self._spans(state, epoch_log)):
            return
        yield
        night = yield from score_night(epoch_log, *spans[-1], self.models, state.apnea_minutes)
        yield
        flags, stop = self._flags(state, night, spans), spans[-1][1]
        if not is_asked and (NAP in flags or len(night.stages) < LONGEST_NAP):
            return
        # A signal that ends in sleep may be about to come back.
        night = replace(night, flags=(PROVISIONAL, *(flag for flag in flags if flag != CUT_SHORT)))
        self._note(night)
        is_news = is_asked or all(abs(stop - end) > _NEWS for _, end in state.provisional)
        if is_news and self.is_live():
            others = [span for span in state.provisional if not _overlap(span, spans[-1])]
            state.provisional = (*others, spans[-1])
            self.on_night(night, publisher)

    def conclude(
        self, unscored: UnscoredNight, epoch_log: EpochLog, publisher: Publisher
    ) -> Steps[None]:
        """Report each sleep of a night that has ended."""
        state, nights = unscored.state, []
        spans = self._spans(state, epoch_log)
        spans += [each for each in state.provisional if not any(_overlap(each, s) for s in spans)]
        spans.sort()
        if self.on_night is not None:
            for span in spans:
                yield
                scoring = score_night(epoch_log, *span, self.models, state.apnea_minutes)
                nights.append((yield from scoring))
            yield
            for night in nights:
                self._note(night := replace(night, flags=self._flags(state, night, spans)))
                self.on_night(night, publisher)
        if spans:
            state.ended = spans[-1][1]

    def _spans(self, state: NightState, epoch_log: EpochLog) -> list[Span]:
        detector, origin = self.models.detector, epoch_log.first
        if state.is_declared or detector is None:
            return declared_spans(state, origin)
        earliest = max(state.first - LOOK_BACK, state.ended, origin)
        words = [(epoch - origin, is_bed) for epoch, is_bed in state.words]
        table = epoch_log.table(origin, max(state.last_valid, origin))
        found = sleeps(detector, table, earliest - origin, words)
        return [(origin + first, origin + stop) for first, stop in found]

    def _flags(self, state: NightState, night: Night, spans: list[Span]) -> tuple[str, ...]:
        first, stop = night.first, night.first + len(night.stages)
        is_cut_short = (
            not (state.is_declared or any(not is_bed for _, is_bed in state.words[-1:]))
            and stop == state.last_valid
            and bool((night.stages[-_LAST_EPOCHS:] > WAKE).all())
        )
        longest = max(self._night_before(first), *(end - start for start, end in spans))
        is_second = stop - first < min(longest, _LONGEST_SECOND_SLEEP)
        is_short = stop - first < LONGEST_NAP and not (state.is_declared or is_cut_short)
        return (NAP,) * (is_second or is_short) + (CUT_SHORT,) * is_cut_short

    def _night_before(self, epoch: int) -> float:
        """The epochs of a night that ended on the same day before `epoch`, or 0."""
        last = self.profile.last_night
        if last is None or last.end_s is None or last.is_supplied:
            return 0
        is_same_day = 0 <= EPOCH_S * epoch - last.end_s <= _SAME_DAY_S
        return is_same_day * 60 * last.measures.get("in_bed_min", 0) / EPOCH_S

    def _note(self, night: Night) -> None:
        if NAP not in night.flags:
            end_s = EPOCH_S * (night.first + len(night.stages))
            self.profile.last_night = LastNight(end_s, night.measures, False, night.rough)


def declared_spans(state: NightState, origin: int) -> list[Span]:
    """The open night as one sleep, if it is long enough. Its epoch log starts at `origin`."""
    first = max(state.first, origin)
    return [(first, state.last_valid)] if state.last_valid - first >= SHORTEST_NIGHT else []


def _overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
