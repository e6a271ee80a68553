"""The live hub: sockets and the store around one engine."""

import gc
import logging
import math
import threading
import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from functools import partial
from itertools import compress, islice
from pathlib import Path

import msgspec
import zmq

from physio_stream import wire
from physio_stream.data_folder import locked
from physio_stream.engine import Engine
from physio_stream.errors import HubError, PacketError
from physio_stream.hub.attention import Attention
from physio_stream.hub.call_queue import CallQueue
from physio_stream.hub.chores import Chores
from physio_stream.hub.flushes import Flushes
from physio_stream.hub.held_packets import MOST_ENDINGS, HeldPackets
from physio_stream.hub.memory_watchdog import MemoryWatchdog
from physio_stream.sinks.observer import Observer
from physio_stream.sinks.zeromq import Output
from physio_stream.sources.zeromq import Input
from physio_stream.store.packet_file import Batch
from physio_stream.store.packet_recorder import PacketRecorder
from physio_stream.store.writer import Store
from physio_stream.transport.accounts import Accounts
from physio_stream.transport.keys import Keyring
from physio_stream.wire import Estimate

_IDLE_WAIT_MS = 100
_SLICE_S = 0.02
_HELD_S = 0.01  # after each batch
_CHORES_S = 0.005  # after each batch, for silences and nights
_BACKLOG_FRAMES = 512
_AWAIT_NIGHTS_S = 2.0  # for a receipt
_LAST_NIGHTS_S = 0.5  # on stopping; the store keeps those that still wait
# Each batch has a cost of its own, so after a small one the next is given time to grow.
_SMALL_BATCH, _GATHER_S = 32, 0.001
_FLUSH_WAIT_MS = 2
_LINGER_S = 0.2
_DRAIN_S = 0.5
_DAY_S = 86_400.0
_DRAINED_MS = 20
_LEAST_CLOCK_STEP_S = 5.0
_EXPECTED_S = 600.0  # a wearer who sent so lately before the start is expected back
_YOUNG_OBJECTS = 10_000  # so that most of a batch's objects are gone before the collector looks
_MOST_STANDING = 1000  # in a bookmark
_STOPPING = "packets are held, so the hub does not stop"
_log = logging.getLogger(__name__)


class Hub(AbstractContextManager["Hub"]):
    """Feeds an engine from the input socket, and stores and publishes its estimates.

    It listens from the moment that it is made, so early senders queue while the kernels load.
    While `run` is running, other threads must reach the engine through `calls`.

    Args:
        engine: A new engine, which the hub connects to the store.
        input_address: The ZeroMQ address that senders connect to.
        output_address: The ZeroMQ address that subscribers connect to.
        data_dir: The data folder, which is locked until the hub closes.
        keyring: The keys that both sockets demand, or None to demand none.
        record: Whether to keep the packets too.
        keep_days: The age at which stored data is deleted.
        accounts: Who gets in on loopback without a token or key; by default, the hub's own account.
    """

    def __init__(
        self,
        engine: Engine,
        input_address: str,
        output_address: str,
        data_dir: Path,
        keyring: Keyring | None = None,
        record: bool = False,
        keep_days: float = math.inf,
        accounts: Accounts | None = None,
    ) -> None:
        self.engine = engine
        self.keyring, self.accounts = keyring, accounts or Accounts()
        self.packet_count = self._refused_count = 0
        self.own_key = keyring.own if keyring else None
        self._observers: list[Observer] = []
        self._beat_requests: set[tuple[str, object]] = set()
        self._chores, self._started_s = Chores(engine), time.monotonic()
        self._clock_offset_s = time.time() - self._started_s
        self._receipts_due_s = math.inf
        self._recorder = None
        self._is_saved = False
        with ExitStack() as opened:
            opened.enter_context(locked(data_dir, "stop it, or choose another --data-dir"))
            self.calls = opened.enter_context(closing(CallQueue()))
            self._input = opened.enter_context(
                closing(Input(input_address, keyring, self.accounts))
            )
            self._output = Output(output_address, keyring, self.accounts)
            opened.callback(self._output.close, _LINGER_S)
            self.input_address, self.output_address = self._input.address, self._output.address
            self._watchdog = MemoryWatchdog(
                lambda: self._input.reset_connections() + self._output.reset_connections(),
                lambda: engine.wearer_count,
            )
            opened.callback(self._watchdog.close)
            self.store = opened.enter_context(closing(Store(data_dir, _DAY_S * keep_days)))
            self._flushes = opened.enter_context(closing(Flushes(self.store.flush)))
            if record:
                recorder = PacketRecorder(data_dir, math.inf if keep_days == math.inf else _DAY_S)
                self._recorder = opened.enter_context(closing(recorder))
            self.held = opened.enter_context(closing(HeldPackets(engine, self.store.profile)))
            self._first_cursor = self.store.cursor()
            engine.use_storage(self.store, self._now_s())
            for started, stress in self.store.open_episodes():  # the last hub was killed
                engine.end_stored_episode(started, stress)
            expected = self.store.wearers_sending(time.time() - _EXPECTED_S)
            self.attention = Attention(engine, self.store.standing_attention(), expected)
            self._opened = opened.pop_all()

    def __exit__(self, *_: object) -> None:
        with self._opened:
            if not self._is_saved:
                self._save()

    def attach(self, observer: Observer) -> None:
        """Tell `observer` of all that happens from now on, and close it with the hub."""
        self._observers.append(observer)
        self._opened.callback(observer.close)

    def losses(self) -> dict[str, int]:
        """Count what was refused or dropped since the start, by cause."""
        return {
            "refused_packets": self._refused_count + self.held.refused,
            "refused_keys": self._input.refused_keys + self._output.refused_keys,
            "refused_accounts": self.accounts.refused,
            "unstored_messages": self.store.lost_messages,
            "unrecorded_packets": self._recorder.lost_packets if self._recorder else 0,
            "subscribers_passed_over": self._output.skipped_subscribers,
            "memory_cuts": self._watchdog.cuts,
        }

    def load_kernels(self, signals: Iterable[str] = ()) -> None:
        """Load the compiled kernels, and take the memory then in use as the hub's normal size.

        Those of `signals` are compiled first, if need be. Any others are compiled in child
        processes once a packet needs them.
        """
        self.held.start(signals)
        # The collector would otherwise walk the libraries' many objects again and again.
        gc.collect()
        gc.freeze()
        gc.set_threshold(_YOUNG_OBJECTS)
        self._watchdog.calibrate()

    def run(self, stop: threading.Event) -> None:
        """Serve until `stop` is set, then process what has already arrived and save all wearers."""
        self._output.stop = stop
        poller = zmq.Poller()
        for source in (self._input.socket, self._output.socket, self.calls.wakeup_fd):
            poller.register(source, zmq.POLLIN)
        frames: list[bytes] = []
        while not stop.is_set():
            wait_ms = _FLUSH_WAIT_MS if self._flushes else _IDLE_WAIT_MS
            is_busy = frames or self._chores.are_left or self.held.can_feed
            ready = dict(poller.poll(0 if is_busy else wait_ms))
            if self._output.socket in ready:
                self._answer_subscribers()
            if self.calls.wakeup_fd in ready:
                self.calls.run()
            count_before = self.packet_count
            frames = self._process_some(frames)
            if not (is_busy or frames) and 0 < self.packet_count - count_before < _SMALL_BATCH:
                time.sleep(_GATHER_S)
        self.held.finish(_STOPPING)
        # Senders count what has reached the socket as delivered.
        deadline_s = time.monotonic() + _DRAIN_S
        while frames or self._input.socket.poll(_DRAINED_MS):
            if time.monotonic() > deadline_s:
                _log.warning("stopping while packets still arrive; those on their way are lost")
                break
            frames = self._process_some(frames)
        self.held.finish(_STOPPING)
        self.engine.end_episodes()
        self.process([], chores_s=_LAST_NIGHTS_S)
        if self._input.owes_receipts and not frames:
            self._flushes.then(self._input.promise_receipts())
        self._flushes.run(may_block=True)
        self._save()  # now, since a sensor can be slow to disconnect

    def want_beats(self, wearer: str, client: object, wanted: bool) -> None:
        """Note whether `client` wants the beats of `wearer`, which are published while any does."""
        (self._beat_requests.add if wanted else self._beat_requests.discard)((wearer, client))
        self.engine.want_beats(wearer, any(name == wearer for name, _ in self._beat_requests))

    def process(
        self, frames: list[bytes], within_s: float = math.inf, chores_s: float = math.inf
    ) -> tuple[list[PacketError | None], list[Estimate]]:
        """Feed encoded packets to the engine, and store and publish the outcome.

        Args:
            frames: The packets, as MessagePack or JSON.
            within_s: The time after which no further frame is fed. If it is limited, a crowd's
                endings are held, so that the frames behind them need not wait.
            chores_s: The further time for acting on silences and scoring nights. If it is limited,
                episodes are not waited for either, and are published once they are on disk.

        Returns:
            For each frame that was fed, its error or None; and the messages that were published.
            A frame that is held has no error yet.
        """
        now_s, until_s = self._now_s(), time.monotonic() + within_s
        self.held.endings_left = MOST_ENDINGS if within_s < math.inf else math.inf
        refusals = self.engine.feed_frames(frames, now_s, lambda: time.monotonic() < until_s)
        is_behind = len(refusals) < len(frames) or len(frames) >= _BACKLOG_FRAMES
        frames = frames[: len(refusals)]
        self.packet_count += len(frames)
        self._refused_count += len(frames) - refusals.count(None)
        for observer in self._observers:
            observer.on_frames(frames, now_s)
        if self._recorder and None in refusals:
            taken = [frame for frame, error in zip(frames, refusals, strict=True) if not error]
            self._recorder.add(Batch(now_s, self._chores.expired_s, taken))
        self.held.feed(_HELD_S)
        is_behind |= self.held.can_feed
        until_s, may_block = time.monotonic() + chores_s, chores_s == math.inf
        is_due, evicted = self._chores.expire(now_s, until_s, not self.store.is_failing)
        self._chores.score_nights(until_s, is_behind and not may_block)
        estimates = self.engine.collect()
        estimates += self.attention.follow(estimates, now_s, is_due)
        messages = list(map(wire.encode_estimate, estimates))
        self.store.add(estimates, messages)
        if evicted:
            self.store.flush()  # their next packet reads what was saved
            self.attention.forget(evicted)
            for observer in self._observers:
                observer.on_eviction(evicted)
        elif is_due:
            self.store.write_soon()
        if is_due:
            self._output.cut_revoked()
        self._flushes.run(may_block)
        return refusals, self._publish(estimates, messages, may_block) if estimates else []

    def _now_s(self) -> float:
        """Read the wall clock, and tell the engine if it has been set since the last reading."""
        before_s, now_s, after_s = time.monotonic(), time.time(), time.monotonic()
        if after_s - before_s < 1:  # else the process was held up between the readings
            step_s = now_s - after_s - self._clock_offset_s
            self._clock_offset_s += step_s
            if abs(step_s) >= _LEAST_CLOCK_STEP_S:
                self.engine.shift_clock(step_s, now_s)
        return now_s

    def _process_some(self, frames: list[bytes]) -> list[bytes]:
        """Process some of `frames`, or else of new ones, and return those that are left over.

        A batch of long packets must not keep all else waiting.
        """
        if not frames:
            frames = self._input.frames()
            for refusal in self._input.refusals:
                self._refused_count += 1
                self.engine.refuse(refusal, time.time())
        left = frames[len(self.process(frames, _SLICE_S, _CHORES_S)[0]) :]
        if self._input.owes_receipts:
            now_s = time.monotonic()
            self._receipts_due_s = min(self._receipts_due_s, now_s + _AWAIT_NIGHTS_S)
            is_due = now_s > self._receipts_due_s or not self.engine.has_unscored_nights
            if is_due and not (left or self.held):
                self._receipts_due_s = math.inf
                self._flushes.then(self._input.promise_receipts())
        return left

    def _publish(
        self, estimates: list[Estimate], messages: list[bytes], may_block: bool
    ) -> list[Estimate]:
        """Return what was published. A check-in is acknowledged only once it is on disk."""
        notices = [each for each in estimates if each.kind == "notice"]
        if any(map(_is_checkin, notices)) and not self.store.flush():
            estimates = [_unsaved(each) if _is_checkin(each) else each for each in estimates]
            messages = list(map(wire.encode_estimate, estimates))
        # After a crash, the store must know which episodes to end.
        episodes = [each for each in estimates if each.kind == "episode"]
        if episodes and may_block:
            self.store.flush()
        elif episodes:
            late = episodes, [*map(wire.encode_estimate, episodes)]
            self._flushes.then(partial(self._output.publish, *late))
        # Observers get the store's order, since an event stream resumes after its last message.
        for observer in self._observers:
            self._flushes.in_turn(partial(observer.publish, estimates, messages))
        if episodes and not may_block:
            is_sent = [each.kind != "episode" for each in estimates]
            estimates, messages = [*compress(estimates, is_sent)], [*compress(messages, is_sent)]
        self._output.publish(estimates, messages)
        return estimates

    def _answer_subscribers(self) -> None:
        for wearer, wanted in self._output.beat_requests():
            self.want_beats(wearer, self._output, wanted)
        if self._output.wants_bookmark:
            self._flushes.run(may_block=True)  # all up to its cursor must have been published
            if not self.store.is_failing:
                self.store.flush()
            with suppress(HubError):  # without an answer, a subscriber goes on with live messages
                uptime_s = round(time.monotonic() - self._started_s, 3)
                bookmark = wire.Bookmark(self.store.cursor(), self._first_cursor, uptime_s)
                bookmark.attention = list(islice(self.attention.standing.values(), _MOST_STANDING))
                for observer in self._observers:
                    observer.on_bookmark(bookmark, has_keys=self.own_key is not None)
                self._output.publish_bookmark(msgspec.to_builtins(bookmark))

    def _save(self) -> None:
        if self._recorder and self.packet_count:
            self._recorder.add(Batch(time.time(), self._chores.expired_s, []))
        self.engine.save()
        self.store.add([], [])
        self.store.write_soon()
        self._is_saved = True


def _is_checkin(estimate: Estimate) -> bool:
    return estimate.kind == "notice" and (estimate.values or {}).get("code") == "checkin"


def _unsaved(notice: Estimate) -> Estimate:
    message = "the check-in was taken but is not on disk yet; see the hub's log"
    return msgspec.structs.replace(notice, values={"code": "checkin_unsaved", "message": message})
