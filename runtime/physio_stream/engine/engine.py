"""Packets in, estimates out, driven by the samples' own time."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from physio_stream import wire
from physio_stream.engine.clock import TICK_S, RunClock
from physio_stream.engine.config import ActiveKind, EngineConfig
from physio_stream.engine.episodes import EpisodeTracker
from physio_stream.engine.estimators import ESTIMATORS, estimator_of
from physio_stream.engine.estimators.model import ModelEstimator
from physio_stream.engine.events import take_event
from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.inference.inputs import InputPlan
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.storage import Storage
from physio_stream.engine.steps import Steps
from physio_stream.engine.streams.device_status import Sensor
from physio_stream.engine.wearer import Wearer
from physio_stream.errors import PacketError, PhysioError
from physio_stream.kinds import KINDS, Kind, check_kinds
from physio_stream.models.card import WindowSpec
from physio_stream.models.model import Model, load_models

MAX_WEARERS = 100_000
WINDOW = "window"  # the kind of the messages that `hand_out_windows` asks for
_MOST_IN_STEP = 48  # with more, their state leaves the cache from one step to the next
_log = logging.getLogger(__name__)


class Phase(NamedTuple):
    """A wearer's mode, whether the kinds of the night are on, and whether a night is open."""

    mode: wire.Mode
    is_night: bool
    is_night_open: bool


class Engine:
    """Turns packets into estimates: the one code path behind `serve`, `analyze` and training.

    An engine has no socket, thread or clock. The time stamps of the samples drive it.

    Args:
        mode: Each wearer's mode at first. `day` gives stress and mood, `night` gives sleep and
            apnea, and `auto` works out which it is.
        only: The kinds to compute, by default all. Notices are always given.
        models: A folder whose models outrank the shipped ones, or the models themselves, best
            first.

    Raises:
        PhysioError: The mode or a kind is unknown, or a model cannot be used.

    Examples:
        >>> engine = Engine(only=["heart"])
        >>> engine.feed({"wearer": "ana", "signal": "rr", "t": 0.8, "values": [800.0] * 22})
        >>> [estimate.reason or estimate.values for estimate in engine.collect()]
        ['warming_up', 'warming_up', {'hr_bpm': 75.0, 'rejected_share': 0.0}]
    """

    def __init__(
        self,
        mode: wire.Mode = "auto",
        only: Iterable[str] | None = None,
        models: Path | str | Sequence[Model] | None = None,
    ) -> None:
        if isinstance(models, Path | str):
            models = load_models(models)  # first, since they may bring kinds
        kinds = check_kinds(only)
        if mode not in wire.MODES:
            raise PhysioError(f"unknown mode {mode!r}; use one of {', '.join(wire.MODES)}")
        if models is None:
            uses_models = any(ESTIMATORS[name].uses_models for name in kinds & ESTIMATORS.keys())
            models = load_models() if uses_models else []
        self.kinds = kinds
        self.models: Sequence[Model] = models
        self.mode = mode
        self.config = EngineConfig(kinds, models)
        self._batches = Batches()
        self._storage: Storage | None = None
        self._published: list[wire.Estimate] = []
        self._wearers: dict[str, Wearer] = {}
        self._nobody = Publisher("", self._published, RunClock())
        self._beats_wanted: set[str] = set()
        self._paused: set[str] = set()
        # A hub sets this. It says whether the hub keeps a packet, to feed it later.
        self.holds: Callable[[wire.Packet, float | None], bool] | None = None

    def feed(
        self, packet: bytes | str | wire.Packet | Mapping[str, Any], arrival_s: float | None = None
    ) -> PacketError | None:
        """Take one packet. A bad one raises nothing, and becomes a notice.

        Args:
            packet: A JSON or MessagePack frame, a `Packet`, or a mapping of its fields.
            arrival_s: The Unix time at which it arrived. This stamps a packet that has no `t`, and
                is what `expire` goes by. An engine that is never given one publishes only final
                nights.

        Returns:
            Why the packet was refused, or None if it was taken.
        """
        wearer = None
        if arrival_s is not None:
            self.config.is_live = True
        try:
            if isinstance(packet, bytes):
                packet = wire.decode_packet(packet)
            elif not isinstance(packet, wire.Packet):
                packet = _as_packet(packet)
            if self.holds is not None and self.holds(packet, arrival_s):
                return None
            wearer = self._wearers.get(packet.wearer) or self._admit(packet.wearer)
            if packet.replay is not wearer.profile.is_replay:
                wearer = self._route(wearer, packet, arrival_s)
            if packet.arrived is not None:
                wire.check_stamp(packet.arrived)
                wearer.clock_shift_s = 0.0 if arrival_s is None else packet.arrived - arrival_s
                arrival_s = packet.arrived
            if packet.event is None:
                wearer.take_samples(packet, arrival_s)
            else:
                wearer.close_streams()
                take_event(wearer, packet, arrival_s)
        except Exception as error:
            return self._refuse_packet(error, wearer, arrival_s)
        return None

    def feed_frames(
        self, frames: Sequence[bytes], arrival_s: float, goes_on: Callable[[], bool] = lambda: True
    ) -> list[PacketError | None]:
        """Do as `feed` does for each of several frames, more quickly.

        Args:
            frames: JSON or MessagePack frames.
            arrival_s: The Unix time at which they arrived.
            goes_on: Asked after each frame that may have taken long. If it says no, the rest of the
                frames are left.

        Returns:
            For each frame that was fed, why it was refused, or None.
        """
        self.config.is_live = True
        refusals: list[PacketError | None] = [None] * len(frames)
        due: dict[Wearer, Steps[None]] = {}
        for index, stream in self.config.open_streams.extend(frames, arrival_s):
            if stream is None:
                _in_step(due)
                refusals[index] = self.feed(frames[index], arrival_s)
            else:
                if (wearer := self._wearers[stream.key[0]]) in due:
                    _in_step(due)
                if wearer.is_due(stream):
                    due[wearer] = _advance(wearer, arrival_s)
                if len(due) < _MOST_IN_STEP and wearer.may_defer:
                    continue
                _in_step(due)
            if not goes_on():
                return refusals[: index + 1]
        _in_step(due)
        return refusals

    def collect(self) -> list[wire.Estimate]:
        """Run the models on the windows that have closed.

        Returns:
            Every message since the last call, in order.
        """
        self._batches.run()
        unpublished = self.config.unpublished
        estimates = [each for each in self._published if each.kind not in unpublished]
        self._published.clear()
        return estimates

    def hand_out_windows(
        self, specs: Sequence[WindowSpec], period_s: int, like: str | None = None
    ) -> None:
        """Also give out model inputs, for a table of features or for training.

        Call it before the first packet. `collect` then returns a message of the kind `window` each
        period. Its `values` hold an array for each input by name, or it has a `reason`.

        Args:
            specs: The inputs and the signals that they need. A window goes by the first that its
                signals allow.
            period_s: The seconds from one window to the next, a multiple of 5.
            like: A kind with a model, such as `stress`, whose rules on exercise and baselines
                apply. By default, every window with usable signals is given.

        Raises:
            PhysioError: The period or the kind is not such a one.
        """
        estimator = estimator_of(like) if like else ModelEstimator
        is_periodic = period_s > 0 and period_s % TICK_S == 0
        if not (is_periodic and like in (None, *KINDS) and issubclass(estimator, ModelEstimator)):
            raise PhysioError("windows need a kind with a model, and a multiple of 5 s as period")
        needs = estimator.needs_of(map(InputPlan, specs))
        self.config.add(ActiveKind(Kind(WINDOW, "", period_s, 0, ()), estimator, needs))

    def want_beats(self, wearer: str, wanted: bool = True) -> None:
        """Start or stop a wearer's `beat` messages, which cost more than all others.

        Args:
            wearer: The wearer's name. They need not have sent anything yet.
            wanted: True to start, and False to stop.
        """
        (self._beats_wanted.add if wanted else self._beats_wanted.discard)(wearer)
        if wearer in self._wearers:
            self._wearers[wearer].request(["beat"] if wanted else [])

    def pause(self, wearer: str, is_paused: bool = True) -> None:
        """Note whether a hub is holding a wearer's packets, so that this is no silence.

        Args:
            wearer: The wearer's name. They need not have sent anything yet.
            is_paused: True while packets are held, and False once all have been fed.
        """
        (self._paused.add if is_paused else self._paused.discard)(wearer)
        if wearer in self._wearers:
            self._wearers[wearer].close_streams()  # or `feed_frames` would not ask `holds`

    def is_paused(self, wearer: str) -> bool:
        """Look up whether a hub is holding a wearer's packets.

        Args:
            wearer: The wearer's name.

        Returns:
            What `pause` was last told.
        """
        return wearer in self._paused

    def mode_of(self, wearer: str) -> wire.Mode | None:
        """Look up the mode that was last set for a wearer.

        Args:
            wearer: The wearer's name.

        Returns:
            The mode, or None until their first packet.
        """
        return self._wearers[wearer].profile.mode_at(math.inf) if wearer in self._wearers else None

    def phase_of(self, wearer: str) -> Phase | None:
        """Look up where a wearer stands between day and night.

        Args:
            wearer: The wearer's name.

        Returns:
            That, or None until their first packet.
        """
        if (known := self._wearers.get(wearer)) is None:
            return None
        profile = known.profile
        return Phase(profile.mode_at(math.inf), profile.is_night(math.inf), profile.night.is_open)

    def wearers(self) -> list[str]:
        """List the wearers who are in memory.

        Returns:
            Their names.
        """
        return list(self._wearers)

    def sensors_of(self, wearer: str, now_s: float) -> dict[str, Sensor] | None:
        """Look up what a wearer's sensors have reported, and whether each is sending.

        Args:
            wearer: The wearer's name.
            now_s: The present Unix time, by the clock that gave `feed` its `arrival_s`.

        Returns:
            The sensors by device, or None if nothing has come since an `end` event.
        """
        return self._wearers[wearer].sensors(now_s) if wearer in self._wearers else {}

    @property
    def wearer_count(self) -> int:
        """How many wearers are in memory."""
        return len(self._wearers)

    def refuse(self, error: PacketError, arrival_s: float | None) -> None:
        """Report a packet that was refused before `feed`, in a notice that names no wearer.

        Args:
            error: Why it was refused.
            arrival_s: The Unix time at which it arrived, if known.
        """
        self._nobody.refuse(error.code, str(error), arrival_s)

    def expire(
        self, now_s: float, may_evict: bool = True, wearers: Iterable[str] | None = None
    ) -> list[str]:
        """Act on silences. Call this about once a second when packets arrive live.

        A wearer whose samples stopped arriving 15 s ago gets `no_signal`, once. A long silence ends
        an open night.

        Args:
            now_s: The present Unix time, by the clock that gave `feed` its `arrival_s`.
            may_evict: Whether wearers who have long been idle may be saved and leave memory.
            wearers: Whom to look at, so that a crowd can be taken in parts. By default, everyone.

        Returns:
            The names of the wearers who were evicted.
        """
        idle, queue = [], self.config.night_queue
        self.config.is_live, queue.now_s = True, now_s
        for name in self._wearers if wearers is None else wearers:
            if name in self._paused:
                continue
            wearer = self._wearers[name]
            try:
                is_idle = wearer.pass_time(now_s + wearer.clock_shift_s)
                if is_idle and may_evict and name not in queue.wearers:
                    wearer.save()
                    idle.append(name)
                wearer.save(only_changes=True)
            except Exception:
                _restart_wearer(wearer, now_s)
        for name in idle:
            del self._wearers[name]
        return idle

    def defer_nights(self) -> None:
        """Leave nights to `score_next`, so that no packet takes long. Call it before all else."""
        self.config.night_queue.may_wait = True

    @property
    def has_unscored_nights(self) -> bool:
        """Whether `score_next` has anything to do."""
        return bool(self.config.night_queue.wearers)

    def score_next(self) -> None:
        """Score the night that has waited longest, for a few milliseconds more."""
        queue = self.config.night_queue
        for name, backlog in list(islice(queue.wearers.items(), 1)):
            wearer = self._wearers[name]
            try:
                backlog.step()
                wearer.save(only_changes=True)
            except Exception:
                _restart_wearer(wearer, queue.now_s)

    def shift_clock(self, step_s: float, now_s: float) -> None:
        """Allow for a step in the clock of `arrival_s`, so that it does not pass for a silence.

        Args:
            step_s: How far the clock was set forward, or back if negative.
            now_s: The present Unix time, after the step.
        """
        for wearer in self._wearers.values():
            wearer.close_streams()
            if wearer.clock_shift_s:
                wearer.clock_shift_s -= step_s
            else:
                wearer.silence.shift(step_s)
        message = f"the hub's clock went {abs(step_s):.0f} s {'ahead' if step_s > 0 else 'back'}"
        _log.warning("%s: it was set, or the computer slept", message)
        self._nobody.announce("hub_clock", message, now_s)

    def use_storage(self, storage: Storage, now_s: float | None = None) -> None:
        """Save wearers, and restore each one as they return. Call it before the first packet.

        Args:
            storage: Where profiles and epoch records are kept, such as a hub's store.
            now_s: The present Unix time. Wearers with an open night are restored at once, as
                silent since then.
        """
        self._storage = storage
        for name in storage.wearers_in_bed():
            silence = self._admit(name).silence
            silence.in_night_since_s, silence.is_known = now_s, True

    def save(self) -> None:
        """Give the storage every profile as it is now. Open nights stay open."""
        for wearer in self._wearers.values():
            wearer.save()

    def end_episodes(self) -> None:
        """End every episode of stress, as before stopping. `collect` gives the messages."""
        for wearer in self._wearers.values():
            wearer.end_episode()

    def end_stored_episode(self, started: wire.Estimate, stress: Iterable[wire.Estimate]) -> None:
        """End an episode that an earlier engine left open. `collect` gives the message.

        Args:
            started: The message that began it.
            stress: That engine's `stress` messages for the wearer since then, in order.
        """
        wearer = self._wearers.get(started.wearer) or self._admit(started.wearer)
        EpisodeTracker(wearer.publisher, self._batches).close_stored(started, stress)

    def _refuse_packet(
        self, error: Exception, wearer: Wearer | None, arrival_s: float | None
    ) -> PacketError:
        if not isinstance(error, PacketError):
            if wearer is None:
                raise error
            return _restart_wearer(wearer, arrival_s)
        if wearer is None and error.wearer and len(self._wearers) < MAX_WEARERS:
            wearer = self._wearers.get(error.wearer) or self._admit(error.wearer)
        if wearer is not None:
            wearer.close_streams()  # the notice is dated by their clock
        (wearer.publisher if wearer else self._nobody).refuse(error.code, str(error), arrival_s)
        # A copy: the traceback would tie the caller's frame, and all it holds, into a cycle.
        return PacketError(error.code, str(error), error.wearer)

    def _route(self, wearer: Wearer, packet: wire.Packet, arrival_s: float | None) -> Wearer:
        """Choose who takes `packet`, so that replayed and live samples never share a profile."""
        name, profile, has_samples = packet.wearer, wearer.profile, packet.signal is not None
        if has_samples:
            wire.check_signal(packet.signal or "", packet.rate, packet.unit)
            wire.check_stamp(packet.t)
        if packet.replay and profile.is_replay is False:
            live, aside = wearer, wire.replay_name(name)
            wearer = self._wearers.get(aside) or self._admit(aside)
            if has_samples and wearer.clock.latest_s == -math.inf:
                message = f"{name} has been live on this hub, so the replay goes to {aside}"
                _log.info("%s", message)
                live.publisher.announce("replay", message, arrival_s or 0.0, wearer=aside)
        elif has_samples and profile.is_replay:
            wearer = self._go_live(wearer, (arrival_s or 0.0) if packet.t is None else packet.t)
        if has_samples and wearer.profile.is_replay is None:
            wearer.profile.is_replay, wearer.profile.is_dirty = packet.replay, True
        return wearer

    def _go_live(self, replayed: Wearer, from_s: float) -> Wearer:
        """Start afresh, at the Unix time `from_s`, a wearer of whom there were only replays."""
        name = replayed.publisher.wearer
        aside = wire.replay_name(name)
        replayed.close_streams()
        replayed.end_episode()
        replayed.score_nights()
        # A fast replay may have run into the time that the wearer is about to fill. An episode
        # must end under the name that it started with.
        for estimate in self._published:
            if estimate.wearer == name and estimate.end > from_s and estimate.kind != "episode":
                estimate.wearer = aside
        if self._storage is not None:
            self._storage.set_aside(name, from_s, aside)
        wearer = self._admit(name, replayed)
        wearer.save()
        message = f"{name} is live now, so what replays taught the hub is dropped"
        wearer.publisher.announce("replay", message, from_s, wearer=aside)
        return wearer

    def _admit(self, name: str, replayed: Wearer | None = None) -> Wearer:
        wire.check_wearer(name)
        if len(self._wearers) >= MAX_WEARERS:
            raise PacketError("too_large", f"a hub serves at most {MAX_WEARERS} wearers")
        wearer = Wearer(
            name, self.mode, self.config, self._batches, self._storage, self._published, replayed
        )
        self._wearers[name] = wearer
        self.want_beats(name, name in self._beats_wanted)
        return wearer


def _as_packet(packet: str | bytearray | memoryview | Mapping[str, Any]) -> wire.Packet:
    if isinstance(packet, str):
        return wire.decode_packet(packet.encode(errors="replace"))
    if isinstance(packet, bytearray | memoryview):
        return wire.decode_packet(bytes(packet))
    return wire.convert_packet(packet)


def _advance(wearer: Wearer, arrival_s: float) -> Steps[None]:
    try:
        yield from wearer.advance()
    except Exception:
        _restart_wearer(wearer, arrival_s)


def _in_step(due: dict[Wearer, Steps[None]]) -> None:
    """Take each step for all wearers before the next, as code that has just run is quicker."""
    if due:
        for _ in zip_longest(*due.values()):
            pass
        due.clear()


def _restart_wearer(wearer: Wearer, now_s: float | None) -> PacketError:
    """Log the exception and drop this wearer's run, so that a bug does not stop the others."""
    _log.exception("starting wearer %r afresh", wearer.publisher.wearer)
    error = PacketError("internal_error", "the hub failed on it; see its log")
    wearer.publisher.refuse(error.code, str(error), now_s)
    wearer.abandon_run()
    return error
