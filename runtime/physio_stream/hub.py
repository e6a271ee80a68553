"""The live hub: sockets and the store around one engine."""

import gc
import logging
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import zmq

from physio_stream import wire
from physio_stream.engine import Engine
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


class Hub:
    """Listens from the start, so that early senders queue while the kernels compile."""

    def __init__(
        self, engine: Engine, input_address: str, output_address: str, data_dir: Path
    ) -> None:
        self._engine = engine
        self._expired_s = 0.0
        with ExitStack() as opened:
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
            self._engine.save()
            self._store.add([], [])

    def warm_up(self) -> None:
        """Compile or load every kernel now, so that no wearer's first packet stalls the others."""
        slow = threading.Timer(3, _log.info, ["compiling the signal code; later starts are quick"])
        slow.daemon = True
        slow.start()
        seconds = 200.0
        self._rehearse(simulator.chest_strap(seconds), "day")
        self._rehearse(simulator.wristband(seconds), "day")
        # Long enough for the night detector to be asked, and for a night to be scored.
        self._rehearse(simulator.sleeper(2 * seconds), "auto")
        self._rehearse(simulator.sleeper(4 * seconds), "night")
        slow.cancel()
        # The collector would otherwise walk numba's many objects again and again.
        gc.collect()
        gc.freeze()

    def _rehearse(self, recording: Recording, mode: wire.Mode) -> None:
        engine = Engine(mode, self._engine.kinds, self._engine.models)
        engine.want_beats("rehearsal")
        for _, packet in packets(recording, "rehearsal", 0.0, 5.0):
            engine.feed(packet)
        engine.collect()

    def run(self, stop: threading.Event) -> None:
        poller = zmq.Poller()
        poller.register(self._input.socket, zmq.POLLIN)
        poller.register(self._output.socket, zmq.POLLIN)
        while not stop.is_set():
            if self._output.socket in dict(poller.poll(_IDLE_WAIT_MS)):
                for wearer, wanted in self._output.beat_requests():
                    self._engine.want_beats(wearer, wanted)
            self._serve_waiting()
        # Senders count what has reached the socket as delivered.
        deadline_s = time.monotonic() + _DRAIN_S
        while self._input.socket.poll(_DRAINED_MS) and time.monotonic() < deadline_s:
            self._serve_waiting()

    def _serve_waiting(self) -> None:
        engine, feed = self._engine, self._engine.feed
        now_s = time.time()
        for frame in self._input.frames():
            feed(frame, now_s)
        if abs(now_s - self._expired_s) > _EXPIRE_EVERY_S:
            engine.expire(now_s)
            self._expired_s = now_s
        estimates = engine.collect()
        messages = list(map(wire.encode_estimate, estimates))
        self._store.add(estimates, messages)
        if estimates:
            self._output.publish(estimates, messages)
