"""One wearer: route their samples to streams, and start and end their runs."""

import math
from collections import deque
from collections.abc import Container
from functools import partial

from physio_stream import wire
from physio_stream.engine.clock import RunClock
from physio_stream.engine.config import EngineConfig
from physio_stream.engine.episodes import LAPSE_S, EpisodeTracker
from physio_stream.engine.estimators.base import WearerContext
from physio_stream.engine.estimators.trend import NightHistory
from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.night.epoch_cache import StoredEpochs
from physio_stream.engine.night.reporting import NightReporter
from physio_stream.engine.night.scoring import Night
from physio_stream.engine.night.tracker import NightTracker
from physio_stream.engine.persistence import ProfileSaver
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.run import Run
from physio_stream.engine.silence import SilenceMonitor
from physio_stream.engine.state.profile import Profile
from physio_stream.engine.state.storage import Storage
from physio_stream.engine.steps import Steps, finished
from physio_stream.engine.streams.clock_jumps import ClockJumpFilter, HeldPacket
from physio_stream.engine.streams.clock_steps import ClockSteps
from physio_stream.engine.streams.device_status import Devices, Sensor
from physio_stream.engine.streams.irregular import open_stream
from physio_stream.engine.streams.sampled import Stream, stream_key
from physio_stream.errors import PacketError
from physio_stream.features.epochs.records import EPOCH_S

MAX_STREAMS = 32
_RATE_TOLERANCE = 0.01  # senders that measure their rate report it a little differently each time
_NO_STREAMS: dict[tuple[str, str | None], Stream] = {}


class Wearer:
    """Takes the packets of the wearer `name`, and appends their messages to `published`.

    They start from their saved profile, or else from what a wearer `replayed` under their name was
    told by the person.

    While packets simply extend the wearer's open streams, the wearer's clocks lag by up to a tick.

    Attributes:
        clock_shift_s: From the hub's clock to that of a recording that is being replayed.
        may_defer: Whether `advance` may wait for other wearers, since `is_due` was last true. It
            may not if a lagging stream's next packet could come too late, or if it will take long.
    """

    __slots__ = (
        *("_config", "_devices", "_has_ended", "_jumps", "_requested", "_run", "_saver"),
        *("_steps", "_streams", "clock", "clock_shift_s", "context", "history"),
        *("_is_open", "may_defer", "profile", "publisher", "silence"),
    )

    def __init__(
        self,
        name: str,
        mode: wire.Mode,
        config: EngineConfig,
        batches: Batches,
        storage: Storage | None,
        published: list[wire.Estimate],
        replayed: "Wearer | None" = None,
    ) -> None:
        self.clock, self.profile, self.silence = RunClock(), Profile(mode), SilenceMonitor()
        self.publisher = publisher = Publisher(name, published, self.clock)
        self.clock_shift_s = 0.0
        self._config, self._streams = config, _NO_STREAMS
        self._is_open = self.may_defer = False
        self._run: Run | None = None
        self._devices, self._jumps = Devices(publisher), ClockJumpFilter(self.clock, publisher)
        self._steps = ClockSteps(self.clock, publisher)
        self._requested: Container[str] = ()
        self._has_ended = False
        self._saver: ProfileSaver | None = None
        self.history = history = NightHistory(storage) if config.has_trend else None
        tracker = None
        if (models := config.night_models) is not None:
            stored = None if storage is None else StoredEpochs(storage, name)
            on_end = partial(_on_night_end, config, history) if config.scores_nights else None
            reporter = NightReporter(models, self.profile, batches, on_end, lambda: config.is_live)
            tracker = NightTracker(reporter, publisher, stored, config.night_queue)
        episodes = None
        if config.finds_episodes:
            episodes = EpisodeTracker(publisher, batches)
            publisher.listeners["stress"] = episodes.note
        self.context = WearerContext(
            self.clock, publisher, self.profile, tracker, batches, episodes
        )
        if storage is not None:
            self._saver = ProfileSaver(storage, self.profile, publisher)
        if replayed is not None:
            self.profile.restore(replayed.profile.without_replays())
            self.silence.is_known = True
        if self._saver is not None:
            self._saver.restore(tracker, replayed._saver if replayed else None)

    def take_samples(self, packet: wire.Packet, arrival_s: float | None) -> None:
        """Take a `packet` of samples that arrived at `arrival_s`, in Unix time if it is known."""
        values = packet.values
        if values is None or packet.signal is None:
            raise PacketError("malformed", "a packet needs `signal` and `values`, or an `event`")
        data = values if isinstance(values, bytes) else wire.pack_values(values)
        stream = self._config.open_streams.find(stream_key(self.publisher.wearer, packet))
        if stream and packet.t is not None and stream.extend(data, packet.t, arrival_s):
            if stream.passed_s > stream.report_at_s and self.is_due(stream):
                finished(self.advance())
            return
        self.close_streams()
        if arrival_s is not None:
            corrected = self._steps.corrected(packet, data, arrival_s)
            if stream := self._streams.get((packet.device, packet.signal)):
                stream.sender_clock = self._steps.unshifted(packet)
            if corrected is None:
                return
            packet = corrected
        if self._jumps.short_jump is not None:
            self.settle_jump(packet)
        self._take_released(self._place(HeldPacket(packet, data, arrival_s)))
        self._open_streams()

    def is_due(self, stream: Stream) -> bool:
        """Whether `advance` has anything to do, now that `stream` has passed `report_at_s`."""
        if (run := self._run) is None or not (stream.passed_s > run.due_s or run.requested):
            return False
        self._note_extensions()
        table, is_in_time = self._config.open_streams.table, stream.passed_s <= run.overdue_s
        due_s, is_lagging = run.due_s, False
        for each in self._streams.values():
            if each.passed_s <= due_s:
                is_lagging = True
                if is_in_time and not run.requested and (awaited := run.awaited()):
                    table.report_at(stream, run.overdue_s)
                    table.report_at(awaited, due_s)
                    return False
        # Later windows need more of this stream, so its next packet must not overtake `advance`.
        table.report_at(stream, -math.inf)
        self.may_defer = is_in_time and not is_lagging
        return True

    def advance(self) -> Steps[None]:
        """Close the windows that are due."""
        if (run := self._run) is not None:
            open_streams, streams = self._config.open_streams, self._streams.values()
            if len(streams) > 1:  # the others may have come further since `is_due`
                for each in streams:
                    open_streams.table.drain(each)
            yield from run.advance()
            awaited = run.awaited() if len(streams) > 1 else None
            for each in streams:
                open_streams.table.report_at(each, run.report_at_s(each, awaited))
                if each.passed_s < run.late_s:
                    open_streams.close(each)

    def close_streams(self) -> None:
        """Bring the clocks up to date, and let the next packet be placed with every check."""
        if self._is_open:
            self._is_open = False
            self._note_extensions()
            for stream in self._streams.values():
                self._config.open_streams.close(stream)

    def settle_jump(self, following: wire.Packet | None = None) -> None:
        """Take a packet that is held for jumping ahead, unless `following` speaks against it."""
        self._take_released(self._jumps.settle_short(following))

    def request(self, kinds: Container[str]) -> None:
        """Of the kinds that run only on request, run `kinds` and no others."""
        self.close_streams()
        self._requested = kinds
        if self._run is not None:
            self._run.request(kinds)

    def save(self, only_changes: bool = False) -> None:
        """Save the profile, or with `only_changes` no more than a crash would otherwise lose."""
        if self._saver is not None and self.silence.is_known:
            (self._saver.save_if_changed if only_changes else self._saver.save)()

    def pass_time(self, now_s: float) -> bool:
        """Act on any silence up to `now_s`, and return whether the wearer may be evicted."""
        silence, tracker = self.silence, self.context.tracker
        self._note_extensions()
        if silence.is_receiving(now_s):
            return False
        self.close_streams()
        if silence.arrived_s is not None:
            self.settle_jump()
            if self._run is not None:
                self._run.fall_silent()
            silence.begin_silence(self.profile.night.is_open)
        if silence.silent_for_s(now_s) > LAPSE_S:
            self.end_episode()
        if (since_s := silence.in_night_since_s) is not None:
            if tracker is not None:
                is_off = self._run is not None and self._run.stream_set.is_off()
                tracker.pass_silence(int((now_s - since_s) // EPOCH_S), is_off)
            if tracker is None or not self.profile.night.is_open:
                silence.in_night_since_s = None
        if not silence.is_idle(now_s):
            return False
        if silence.silent_since_s is not None:
            self.abandon_run()
        return self._saver is not None or not silence.is_known

    def apply_mode(self, mode: wire.Mode, unix_s: float) -> None:
        """End the night if `mode` does, unless the samples have yet to reach `unix_s`."""
        run, tracker = self._run, self.context.tracker
        if tracker is None or not self.profile.night.is_open:
            return
        if run is None:
            tracker.apply_mode(mode)
        elif unix_s <= self.clock.latest_unix_s:
            run.write_complete()
            tracker.apply_mode(mode)

    def take_word(self, is_bed: bool, unix_s: float | None, now_s: float) -> None:
        """Take the wearer's word that at `unix_s` they went to bed, or got up.

        Without a time, it holds from the next samples. By the samples' clock, it is `now_s`.
        """
        if (tracker := self.context.tracker) is None:
            return
        is_ahead = unix_s is not None and unix_s > now_s + 2 * EPOCH_S
        if self._run is not None and not is_ahead:
            self._run.write_complete()
        tracker.take_word(is_bed, None if unix_s is None else int(unix_s // EPOCH_S), is_ahead)
        if self.profile.night.is_open and self.silence.arrived_s is None:
            self.silence.in_night_since_s = (
                self.silence.in_night_since_s or self.silence.silent_since_s
            )

    def update_sensor(self, device: str, reported: wire.SensorState, unix_s: float) -> None:
        """Note the state that `device` has `reported` at `unix_s`."""
        self._devices.update(device, reported, unix_s)
        self._has_ended &= not reported.connected
        for stream in self._streams.values():
            if stream.device == device:
                stream.sensor_fault = self._devices.fault(device)
                if stream.sensor_fault:
                    stream.interrupt()

    def sensors(self, now_s: float) -> dict[str, Sensor] | None:
        """What is known of each device at `now_s`, or None if the wearer's last word was `end`."""
        if self._has_ended:
            return None
        self._note_extensions()
        silence = self.silence
        arrived_s = silence.silent_since_s if silence.arrived_s is None else silence.arrived_s
        quiet_s = 0.0 if arrived_s is None else max(now_s + self.clock_shift_s - arrived_s, 0.0)
        return self._devices.sensors(self._streams.values(), self.clock.latest_s + quiet_s)

    def end(self) -> None:
        """End the run and any open night, and publish what they still give."""
        self._has_ended = True
        self._jumps.drop_long()
        if self._run is not None:
            self._run.finish()
        if self.context.tracker is not None:
            self.context.tracker.finish()
        if self._run is not None:
            self.abandon_run()

    def score_nights(self) -> None:
        """Score the nights that wait, before something that must follow them."""
        if self.context.tracker is not None:
            self.context.tracker.backlog.finish()

    def end_episode(self) -> None:
        """End any episode of stress."""
        if self.context.episodes is not None:
            self.context.episodes.close()

    def abandon_run(self) -> None:
        """Drop the run as it is. The next samples start a new one."""
        self.close_streams()
        self.end_episode()
        self.profile.settle(self.clock.latest_unix_s)
        self._run, self._streams = None, _NO_STREAMS
        self._jumps.short_jump, self.clock_shift_s = None, 0.0
        self._steps.reset()
        self.silence.reset()
        self.clock.reset()
        self.publisher.renew()

    def _open_streams(self) -> None:
        run, is_live = self._run, self._config.is_live
        if run is not None and self._jumps.short_jump is None and not self._jumps.long_jump:
            self._is_open = True
            for stream in self._streams.values():
                if stream.passed_s >= run.late_s and (stream.sender_clock or not is_live):
                    self._config.open_streams.open(stream, run.report_at_s(stream, None))

    def _note_extensions(self) -> None:
        clock, silence = self.clock, self.silence
        for stream in self._streams.values():
            if stream.row:
                self._config.open_streams.table.drain(stream)
            if (stamp_s := stream.unreported_stamp_s) is None:
                continue
            stream.unreported_stamp_s, arrived_s = None, stream.arrived_s
            if stream.passed_s > clock.latest_s:
                clock.latest_s = stream.passed_s
            if arrived_s is not None:
                if silence.arrived_s is None or arrived_s > silence.arrived_s:
                    silence.arrived_s = arrived_s
                if stream.sender_clock is not None:
                    stream.sender_clock.note(stamp_s, arrived_s, stream.earlier_stamp_s)

    def _take_released(self, released: list[HeldPacket]) -> None:
        queue = deque(released)
        while queue:
            if confirmed := self._jumps.settle_short(queue[0].packet):
                queue.extendleft(confirmed)
            held = queue.popleft()
            queue.extendleft(reversed(self._place(held)))
            if held.resets_clock:
                message = "the clock went back over an hour: a new run starts"
                self.publisher.notice("clock_reset", message)

    def _place(self, held: HeldPacket) -> list[HeldPacket]:
        """Take or hold a packet that does not simply continue. Return any that it releases."""
        packet, data, arrival_s = held[:3]
        wire.check_stamp(packet.t)
        stream, clock, jumps = self._stream_for(packet), self.clock, self._jumps
        ticks, lead_s = stream.measure(data)
        if not data:
            return []
        span_s = stream.span_s(ticks)
        if packet.t is not None:
            start_s = packet.t - lead_s
        elif arrival_s is not None:
            start_s = arrival_s - span_s
        else:
            passed_s = stream.passed_s if stream.last_data else clock.latest_s
            start_s = max(clock.origin_s + passed_s, 0.0)
        timed = held._replace(start_s=start_s, end_s=start_s + span_s)
        if self._run is not None and jumps.is_long(timed, stream):
            released = jumps.hold_long(timed, self._streams.values())
            if released and released[0].resets_clock:
                self.end()
            elif released:
                clock.latest_s = released[0].start_s - clock.origin_s
            return released
        jumps.drop_long()
        # After a silence, a short jump is no surprise.
        was_silent = self.silence.arrived_s is None and self.silence.silent_since_s is not None
        if not was_silent and jumps.hold_short(timed, stream):
            return []
        # A beat before a recording's first stamp must not move its origin back a minute.
        run = self._run or self._start_run(start_s + lead_s)
        if self._streams.get((stream.device, stream.signal)) is not stream:
            run.add(stream, start_s + lead_s - clock.origin_s)
        passed_s = stream.passed_s
        is_alike = packet.rate == stream.rate_hz and passed_s >= run.late_s
        if is_alike and packet.t is not None and stream.extend(data, packet.t, arrival_s):
            stream.unreported_stamp_s = None
        else:
            stream.accept(start_s - clock.origin_s, data, packet.t is None, run.late_s)
        # Packets that are all dropped must not pass for a signal, or nothing would be said.
        if stream.passed_s > passed_s:
            self.silence.arrived_s = arrival_s
            clock.latest_s = max(clock.latest_s, stream.passed_s)
            finished(run.advance())
        return []

    def _start_run(self, first_unix_s: float) -> Run:
        self._run = run = Run(self._config, self.context, self._saver, first_unix_s)
        self._streams, self.silence.is_known = run.stream_set.streams, True
        self._has_ended = False
        run.request(self._requested)
        return run

    def _stream_for(self, packet: wire.Packet) -> Stream:
        """The packet's stream, or a new one that is not yet part of the run."""
        stream = self._streams.get((packet.device, packet.signal))
        if stream is not None:
            if (packet.rate, packet.unit) == (stream.rate_hz, stream.unit):
                return stream
            scale = wire.check_signal(stream.signal, packet.rate, packet.unit)
            rates_hz = (packet.rate or 0.0, stream.rate_hz or 0.0)
            if scale == stream.scale and math.isclose(*rates_hz, rel_tol=_RATE_TOLERANCE):
                return stream
        elif len(self._streams) >= MAX_STREAMS:
            raise PacketError("too_large", f"a wearer has at most {MAX_STREAMS} signals")
        wire.check_device(packet.device)
        stream = open_stream(packet, self.publisher, self._config.history_s)
        stream.sensor_fault = self._devices.fault(packet.device)
        return stream


def _on_night_end(
    config: EngineConfig, history: NightHistory | None, night: Night, publisher: Publisher
) -> None:
    for active in config.active:
        if (message := active.estimator.on_night_end(night, publisher)) and history:
            history.add(message, publisher)
