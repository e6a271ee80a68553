"""Pass packets to a hub's input without ever waiting: a sensor cannot be told to slow down."""

import logging
import math
from typing import Self

import zmq

from physio_stream import wire
from physio_stream.sockets import close_socket, open_socket

QUEUE_PACKETS = 20_000  # over an hour of an H10
_FAREWELL_S = 1.0
_HEARTBEAT_MS = 5000
_log = logging.getLogger(__name__)


class Relay:
    """Packets queue while the hub is away or busy. Beyond that, they are dropped and counted."""

    def __init__(self, address: str, queue_packets: int = QUEUE_PACKETS) -> None:
        self.dropped = 0
        self._address = address.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
        # Heartbeats notice a hub that has lost power, which closes no connection.
        options: dict[int, int] = {
            zmq.SNDHWM: queue_packets,
            zmq.HEARTBEAT_IVL: _HEARTBEAT_MS,
            zmq.HEARTBEAT_TIMEOUT: 6 * _HEARTBEAT_MS,
        }
        self._socket = open_socket(zmq.PUSH, self._address, options)

    def send(self, packet: wire.Packet) -> None:
        try:
            self._socket.send(wire.encode_packet(packet), zmq.NOBLOCK)
        except zmq.Again:
            self.dropped += 1
            if math.log10(self.dropped).is_integer():
                self._warn()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        close_socket(self._socket, _FAREWELL_S)
        if self.dropped:
            self._warn()

    def _warn(self) -> None:
        _log.warning("the hub at %s is not taking packets; %d dropped", self._address, self.dropped)
