"""The live hub: sockets and the store around one engine."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol, Self

import zmq

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.errands import Errands
from physio_stream.errors import PacketError
from physio_stream.sinks.store import Store
from physio_stream.sinks.zeromq import Output
from physio_stream.sockets import address_of, close_socket
from physio_stream.sources import simulator
from physio_stream.sources.files.recording import Recording
from physio_stream.sources.playback import packets
from physio_stream.sources.zeromq import Input

_IDLE_WAIT_MS = 250
_EXPIRE_EVERY_S = 0.5
_FAREWELL_S = 1.0
_DRAIN_S = 3.0
_DRAINED_MS = 20
_log = logging.getLogger(__name__)


class Sink(Protocol):
    """Called on the hub's thread, so `publish` must never wait."""

    def publish(self, estimates: list[wire.Estimate], messages: list[bytes]) -> None: ...

    def close(self) -> None: ...


class Hub:
    """Listens from the start, so that early senders queue while the kernels compile.

    Further `sinks` get every message, and are closed with the hub. A `tap` sees every frame.
    """

    def __init__(
        self, engine: Engine, input_address: str, output_address: str, data_dir: Path
    ) -> None:
        self.engine = engine
        self.sinks: list[Sink] = []
        self.tap: Callable[[list[bytes], float], None] | None = None
        self.packet_count = 0
        self._beat_askers: set[tuple[str, object]] = set()
        self._expired_s = 0.0
        with ExitStack() as opened:
            self.errands = Errands()
            opened.callback(self.errands.close)
            self._input = Input(input_address)
            opened.callback(close_socket, self._input.socket)
            self._output = Output(output_address)
            opened.callback(close_socket, self._output.socket, _FAREWELL_S)
            self._store = Store(data_dir)
            opened.callback(self._store.close)
            engine.use_memory(self._store, time.time())
            self._opened = opened.pop_all()
        self.input_address = address_of(self._input.socket)
        self.output_address = address_of(self._output.socket)
        self.store_path = self._store.path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._opened:
            for sink in self.sinks:
                self._opened.callback(sink.close)
            self.engine.save()
            self._store.add([], [])

    @property
    def is_storing(self) -> bool:
        return not self._store.is_failing

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no wearer's first packet stalls the others."""
        slow = threading.Timer(3, _log.info, ["compiling the signal code; later starts are quick"])
        slow.daemon = True
        slow.start()
        seconds = 200.0
        self._rehearse(simulator.chest_strap(seconds), "day")
        self._rehearse(simulator.wristband(1.6 * seconds), "day")  # long enough for a mood
        # Long enough for the night detector to be asked, and for a night to be scored.
        self._rehearse(simulator.sleeper(2 * seconds), "auto")
        self._rehearse(simulator.sleeper(4 * seconds), "night")
        slow.cancel()
        # The collector would otherwise walk numba's many objects again and again.
        gc.collect()
        gc.freeze()

    def _rehearse(self, recording: Recording, mode: wire.Mode) -> None:
        engine = Engine(mode, self.engine.kinds, self.engine.models)
        engine.want_beats("rehearsal")
        for _, packet in packets(recording, "rehearsal", 0.0, 5.0):
            engine.feed(packet)
        engine.collect()

    def run(self, stop: threading.Event) -> None:
        poller = zmq.Poller()
        poller.register(self._input.socket, zmq.POLLIN)
        poller.register(self._output.socket, zmq.POLLIN)
        poller.register(self.errands.bell, zmq.POLLIN)
        while not stop.is_set():
            ready = dict(poller.poll(_IDLE_WAIT_MS))
            if self._output.socket in ready:
                for wearer, wanted in self._output.beat_requests():
                    self.want_beats(wearer, self._output, wanted)
            if self.errands.bell in ready:
                self.errands.run()
            self.take(self._input.frames())
        # Senders count what has reached the socket as delivered.
        deadline_s = time.monotonic() + _DRAIN_S
        while self._input.socket.poll(_DRAINED_MS) and time.monotonic() < deadline_s:
            self.take(self._input.frames())

    def want_beats(self, wearer: str, asker: object, wanted: bool) -> None:
        """A wearer's beats are published while anyone asks for them."""
        (self._beat_askers.add if wanted else self._beat_askers.discard)((wearer, asker))
        self.engine.want_beats(wearer, any(name == wearer for name, _ in self._beat_askers))

    def take(self, frames: list[bytes]) -> tuple[list[PacketError | None], list[wire.Estimate]]:
        """Feed frames and publish the outcome; return each frame's refusal, and that outcome."""
        engine, feed = self.engine, self.engine.feed
        now_s = time.time()
        refusals = [feed(frame, now_s) for frame in frames]
        self.packet_count += len(frames)
        if self.tap:
            self.tap(frames, now_s)
        if abs(now_s - self._expired_s) > _EXPIRE_EVERY_S:
            engine.expire(now_s)
            self._expired_s = now_s
        estimates = engine.collect()
        messages = list(map(wire.encode_estimate, estimates))
        self._store.add(estimates, messages)
        if estimates:
            self._output.publish(estimates, messages)
            for sink in self.sinks:
                sink.publish(estimates, messages)
        return refusals, estimates
