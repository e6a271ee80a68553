"""One unbroken stretch of a wearer's time, whose windows close as the samples pass them.

Times here are seconds since the run's origin, a whole minute. Results then depend on when a
recording starts only through where the minutes fall.
"""

import math
from collections.abc import Container

import numpy as np

from physio_stream.engine.clock import LOOKAHEAD_S, SKEW_S, TICK_S
from physio_stream.engine.config import ActiveKind, EngineConfig
from physio_stream.engine.estimators.base import Estimator, WearerContext
from physio_stream.engine.night.recording import read_epoch
from physio_stream.engine.persistence import ProfileSaver
from physio_stream.engine.steps import Steps, finished
from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stream_set import StreamSet
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.features.heart import VARIABILITY_WINDOW_S, judge_beats

_QUIET_S = 2 * VARIABILITY_WINDOW_S  # after this long without samples, no window has any


class Run:
    """A wearer's streams and estimators, from a first sample at `unix_s`.

    Attributes:
        due_s: How far the samples must come before the next windows can close.
        overdue_s: From here on they close even if a signal is behind.
        late_s: Samples before this are too late, since their windows have closed.
        requested: The estimators that run after each packet because someone asked.
    """

    __slots__ = (
        *("_clock", "_config", "_estimators", "_first_s", "_saver", "_tick_s", "_tracker"),
        *("_wearer", "_written_s", "due_s", "late_s", "overdue_s", "requested", "stream_set"),
    )

    def __init__(
        self, config: EngineConfig, wearer: WearerContext, saver: ProfileSaver | None, unix_s: float
    ) -> None:
        wearer.profile.begin(unix_s)
        wearer.clock.origin_s = unix_s // 60 * 60
        self.stream_set = StreamSet()
        self.late_s = self._written_s = -math.inf
        self.requested: list[Estimator] = []
        self._config, self._wearer = config, wearer
        self._clock, self._tracker = wearer.clock, wearer.tracker
        has_state = wearer.tracker or any(each.needs.plans for each in config.active)
        self._saver = saver if has_state else None
        self._estimators: list[Estimator] = []
        self._first_s = unix_s - wearer.clock.origin_s
        self._start_after(self._first_s)
        self._start_estimators({None}, self._first_s)

    def add(self, stream: Stream, first_s: float) -> None:
        """Add a `stream` whose first sample lies at `first_s`."""
        new_outputs = stream.buffers.keys() - self.stream_set.by_output.keys()
        self._start_estimators(new_outputs, max(first_s, self._tick_s - TICK_S))
        self.stream_set.add(stream)
        stream.origin_s = self._clock.origin_s
        stream.period_s = math.gcd(60, *(self._config.period_s[each] for each in stream.buffers))
        # The signal that arrived first need not be the one that began first.
        if self._first_s - SKEW_S <= first_s < self._first_s:
            self._first_s = first_s
            if self.late_s == -math.inf:  # no window has closed yet
                self._start_after(first_s)

    def request(self, kinds: Container[str]) -> None:
        """Of the kinds that run only on request, run `kinds` and no others."""
        running = {each.kind.name: each for each in self.requested}
        wanted = [each for each in self._config.active if each.kind.name in kinds]
        self.requested = [running.get(w.kind.name) or self._new_estimator(w) for w in wanted]

    def advance(self) -> Steps[None]:
        """Close the windows that every active signal has passed, or that one is far beyond."""
        latest_s = self._clock.latest_s
        while latest_s > self.due_s and (latest_s > self.overdue_s or not self.awaited()):
            yield from self._tick()
        for estimator in self.requested:
            estimator.on_samples()

    def awaited(self) -> Stream | None:
        """The last of the active streams that have yet to pass `due_s`, if any has."""
        due_s = self.due_s
        for stream in reversed(self.stream_set.streams.values()):
            if stream.passed_s <= due_s < stream.passed_s + SKEW_S:
                return stream
        return None

    def report_at_s(self, stream: Stream, awaited: Stream | None) -> float:
        """How far `stream` may come before `advance` can have anything to do.

        No window closes in time before the `awaited` stream has come, so the others need not tell.
        """
        if self.requested:
            return -math.inf
        is_needed = stream is awaited if awaited else stream.passed_s <= self.due_s
        return self.due_s if is_needed else self.overdue_s

    def write_complete(self) -> None:
        """Log the epoch that has ended, without waiting for what would follow it."""
        end_s = (self._clock.latest_s + 1e-6) // EPOCH_S * EPOCH_S
        if end_s >= self._tick_s:
            self.stream_set.advance()
            self._end_epoch(end_s)

    def finish(self) -> None:
        """Publish all that the samples so far can give, since no more will follow."""
        for stream in self.stream_set.streams.values():
            stream.interrupt()
        self._close_complete()
        for estimator in self.requested:
            estimator.on_samples()
        for estimator in self._estimators:
            # A recording too short for any window still gets an answer.
            end_s = estimator.next_end_s
            if end_s - estimator.kind.period_s <= self._first_s and estimator.is_on(end_s):
                estimator.publish_unavailable(end_s, "warming_up")

    def fall_silent(self) -> None:
        """Close the windows that have ended, and publish `no_signal` for the next ones."""
        self._close_complete()
        for estimator in self._estimators:
            if estimator.is_on(estimator.next_end_s):
                estimator.publish_absent(estimator.next_end_s, "no_signal")

    def _new_estimator(self, active: ActiveKind) -> Estimator:
        return active.estimator(active.kind, active.needs.plans, self.stream_set, self._wearer)

    def _start_estimators(self, starting_with: Container[str | None], after_s: float) -> None:
        for each in self._config.active:
            is_periodic = each.kind.period_s and each.needs.has_windows
            if is_periodic and each.estimator.starts_with in starting_with:
                self._estimators.append(self._new_estimator(each))
                self._estimators[-1].start_after(after_s)

    def _close_complete(self) -> None:
        """Close the windows that have ended, without waiting for what would follow them."""
        latest_s = self._clock.latest_s + 1e-6
        while self._tick_s <= latest_s:
            finished(self._tick())
        self.stream_set.advance()
        for estimator in self._estimators:
            while estimator.next_end_s <= latest_s:
                self._close(estimator)
        if self._tracker:
            self._tracker.judge_if_due()

    def _tick(self) -> Steps[None]:
        if self._tracker:
            self._tracker.judge_if_due()
        tick_s = self._tick_s
        self.late_s = min(self.due_s, self._clock.latest_s - SKEW_S)
        quiet = True
        for stream in self.stream_set.streams.values():
            stream.closed_s = tick_s
            if tick_s % stream.period_s == 0:
                stream.advance()
                yield
            quiet = quiet and not stream.present_s(tick_s - _QUIET_S, tick_s)
            if stream.signal == "ppg" and tick_s % 60 == 10:
                self._check_pulse(stream, tick_s)
        if self.stream_set.contact.bands:
            self.stream_set.contact.judge_if_due(tick_s)
        for estimator in self.requested:
            estimator.on_samples(tick_s)
        if tick_s % EPOCH_S == 0:
            self._end_epoch(tick_s)
            yield
        for estimator in self._estimators:
            if estimator.next_end_s + estimator.delay_s <= tick_s:
                self._close(estimator)
                yield
        if tick_s % 60 == 0 and self._wearer.episodes:
            self._wearer.episodes.pass_time(self._clock.origin_s + tick_s)
        self._tick_s += TICK_S
        self.due_s += TICK_S
        self.overdue_s += TICK_S
        if quiet:
            self._skip_gap(tick_s)

    def _end_epoch(self, end_s: float) -> None:
        unix_s = self._clock.origin_s + end_s
        if self._tracker and self.stream_set.logged and end_s > self._written_s:
            self._written_s = end_s
            epoch, record = round(unix_s / EPOCH_S) - 1, read_epoch(self.stream_set, end_s)
            self._tracker.write(epoch, record, self.stream_set.is_off())
            if self._saver:
                self._saver.save_epoch(epoch, record)
        if self._saver:
            self._saver.save_if_due(unix_s, self._tracker)

    def _start_after(self, time_s: float) -> None:
        self._tick_s = (time_s // TICK_S + 1) * TICK_S
        self.due_s = self._tick_s + LOOKAHEAD_S
        self.overdue_s = self.due_s + SKEW_S
        for estimator in self._estimators:
            estimator.start_after(time_s)

    def _close(self, estimator: Estimator) -> None:
        end_s = estimator.next_end_s
        estimator.next_end_s = end_s + estimator.kind.period_s
        if not estimator.is_on(end_s):
            return
        if end_s - self._first_s < SKEW_S:
            estimator.publish_unavailable(end_s, "warming_up")  # other signals may be on their way
        else:
            estimator.estimate(end_s)

    def _skip_gap(self, tick_s: float) -> None:
        streams = [s for s in self.stream_set.streams.values() if s.passed_s > tick_s]
        resumes_s = min((stream.resumes_s(tick_s) for stream in streams), default=math.inf)
        # Another signal may yet arrive from within the skew.
        resumes_s = min(resumes_s, self._clock.latest_s) - SKEW_S
        if resumes_s > self._tick_s:
            self._start_after(resumes_s)

    def _check_pulse(self, stream: Stream, tick_s: float) -> None:
        """Name the likely mistake when a `ppg` has no pulse, and its values all look like bpm."""
        beats = stream.buffers.get("beats")
        if beats is None or judge_beats(beats.rows, tick_s - 10, tick_s, tick_s)[0] > 5:
            return
        values = np.frombuffer(stream.last_data, np.float32)
        if 30 <= values.min() <= values.max() <= 220:
            self._wearer.publisher.notice(
                "bad_signal",
                "ppg shows no pulse, and its values lie between 30 and 220; "
                "if they are heart rates in bpm, the signal is hr",
            )
