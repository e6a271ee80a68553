"""Hold the packets that would keep all other wearers waiting, and feed them in turns."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import NamedTuple

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.errors import PacketError, PhysioError
from physio_stream.hub.compilation import Compilation
from physio_stream.hub.rehearsal import CROWD, load_compiled

MOST_BYTES = 128 * 2**20  # within the memory watchdog's headroom
MOST_ENDINGS = 16  # in a batch; each costs as much as a hundred packets of samples
_ENDINGS = ("end", "mode", "up")  # the events that can end a night
_OVERHEAD_BYTES = 200
_RESTORING = "rr"  # taking up a saved profile, or its night, calls some of this signal's kernels
_log = logging.getLogger(__name__)


class _Held(NamedTuple):
    frame: bytes  # a decoded packet can be many times as large
    arrival_s: float | None
    needs: tuple[str, ...]


class HeldPackets:
    """Keeps `engine` from compiling, once `start` is called. It is true while any packet is held.

    A wearer is held from their first packet that needs kernels. All their packets then keep their
    order and their times of arrival, so the estimates are late but the same.

    The endings of a crowd are held too, each until its turn or its wearer's next packet.

    Attributes:
        endings_left: How many more events that can end a night are fed at once.
        checkins: How many check-ins have been held.
        refused: How many packets the engine refused once they were fed.
    """

    def __init__(self, engine: Engine, saved_profile: Callable[[str], bytes | None]) -> None:
        self.checkins = self.refused = self._bytes = 0
        self.endings_left = math.inf
        self._engine, self._saved_profile = engine, saved_profile
        self._compilation = Compilation(engine)
        self._queues: dict[str, deque[_Held]] = {}
        self._turns: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._queues)

    @property
    def can_feed(self) -> bool:
        """Whether `feed` has more to do at once."""
        return bool(self._turns)

    def start(self, signals: Iterable[str]) -> None:
        """Load what is in the cache, and wait for the rest that `signals` and open nights need."""
        compilation = self._compilation
        compilation.ready = load_compiled(self._engine)
        compilation.want([*signals, _RESTORING] if self._engine.wearer_count else signals)
        if compilation.advance(may_block=True):
            compilation.ready |= load_compiled(self._engine)
        self._engine.holds = self._hold
        self._engine.config.open_streams.may_gather = self._may_gather

    def feed(self, for_s: float) -> None:
        """Feed packets whose kernels are ready, `for_s` seconds, or all if too many are held."""
        if self._bytes > MOST_BYTES:
            self.finish(f"{MOST_BYTES >> 20} MiB of packets are held, so every sender waits")
        if self._compilation.advance():
            self._turns = dict.fromkeys(self._queues)
        if self._turns:
            self._take_turns(time.monotonic() + for_s)

    def finish(self, why: str) -> None:
        """Wait for the kernels, and feed every packet. If that means waiting, log `why`."""
        self._take_turns(math.inf)
        if self._queues:
            _log.info("%s until the compiling ends", why)
            self._compilation.finish()
            self._turns = dict.fromkeys(self._queues)
            self._take_turns(math.inf)

    def close(self) -> None:
        """Stop compiling."""
        self._compilation.close()

    def _hold(self, packet: wire.Packet, arrival_s: float | None) -> bool:
        name, ready = packet.wearer, self._compilation.ready
        if name in self._turns and len(self._queues[name]) == 1:
            self._take_turn(name)  # so that no more queues behind an ending
        needs = [] if packet.signal is None or packet.signal in ready else [packet.signal]
        if _RESTORING not in ready and self._is_to_be_restored(name):
            needs.append(_RESTORING)
        is_ending = packet.event in _ENDINGS
        self.endings_left -= is_ending
        must_wait = bool(needs) or name in self._queues
        if not (must_wait or (is_ending and self.endings_left < 0)):
            return False
        try:
            wire.check_wearer(name)
            if packet.signal is not None:
                wire.check_signal(packet.signal, packet.rate, packet.unit)
            if isinstance(packet.values, list):  # a JSON packet can grow in MessagePack
                packet.values = wire.pack_values(packet.values)
            frame = wire.encode_checked(packet)
        except PacketError:  # the engine will refuse it at once
            return False
        self._compilation.want(needs)
        if not must_wait:  # an ending, which needs only its turn
            self._turns[name] = None
        self._queues.setdefault(name, deque()).append(_Held(frame, arrival_s, (*needs,)))
        self._bytes += len(frame) + _OVERHEAD_BYTES
        self.checkins += packet.event == "checkin"
        self._engine.pause(name)
        return True

    def _may_gather(self) -> bool:
        self._compilation.want([CROWD])
        return CROWD in self._compilation.ready

    def _is_to_be_restored(self, name: str) -> bool:
        is_new = name not in self._queues and self._engine.mode_of(name) is None
        try:
            return is_new and self._saved_profile(name) is not None
        except PhysioError:  # the engine will report it
            return False

    def _take_turns(self, until_s: float) -> None:
        while self._turns and time.monotonic() < until_s:
            self._take_turn(next(iter(self._turns)))

    def _take_turn(self, name: str) -> None:
        engine, queue = self._engine, self._queues[name]
        if is_ready := self._compilation.ready.issuperset(queue[0].needs):
            held = queue.popleft()
            self._bytes -= len(held.frame) + _OVERHEAD_BYTES
            engine.holds = None
            self.refused += engine.feed(held.frame, held.arrival_s) is not None
            engine.holds = self._hold
        engine.pause(name, bool(queue))
        if not queue:
            del self._queues[name]
        if not (queue and is_ready):
            del self._turns[name]
