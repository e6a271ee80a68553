"""The hub's output socket."""

import logging
from collections.abc import Iterator

import zmq

from physio_stream import wire
from physio_stream.sockets import open_socket

BACKLOG = 200_000  # messages that the hub keeps for one subscriber
_PATIENCE_MS = 5000  # to read half of a full backlog; ZeroMQ shows no smaller progress
_MORE = int(zmq.SNDMORE)
_log = logging.getLogger(__name__)


class Output:
    """Waits for a subscriber whose backlog is full, and passes over one that has stalled."""

    def __init__(self, address: str) -> None:
        options: dict[int, int] = {
            zmq.SNDHWM: BACKLOG,
            zmq.XPUB_NODROP: 1,
            zmq.SNDTIMEO: _PATIENCE_MS,
            zmq.MAXMSGSIZE: 4096,
        }
        self.socket = open_socket(zmq.XPUB, address, options, listen_as="--output")
        # The compiled method: its Python wrapper would double the cost of a message.
        self._send = super(zmq.Socket, self.socket).send
        self._beat_topics: set[bytes] = set()

    def publish(self, estimates: list[wire.Estimate], messages: list[bytes]) -> None:
        send = self._send
        for estimate, message in zip(estimates, messages, strict=True):
            topic = wire.topic(estimate.wearer, estimate.kind)
            try:
                send(topic, _MORE)
            except zmq.Again:
                # After one dropped message, ZeroMQ skips that subscriber until it reads.
                _log.warning("a subscriber is %d messages behind, and now misses some", BACKLOG)
                self.socket.setsockopt(zmq.XPUB_NODROP, 0)
                self.socket.send_multipart([topic, message])
                self.socket.setsockopt(zmq.XPUB_NODROP, 1)
            else:
                send(message)

    def beat_requests(self) -> Iterator[tuple[str, bool]]:
        """Wearers whose beats have gained their first subscriber (True) or lost their last."""
        while self.socket.poll(0):
            request = self.socket.recv()
            subscribes, topic = request[:1] == b"\x01", request[1:]
            wearer, _, rest = topic.partition(b"/")
            if rest in (b"beat", b"beat/") and request[0] in (0, 1):
                (self._beat_topics.add if subscribes else self._beat_topics.discard)(topic)
                spellings = {wearer + b"/beat", wearer + b"/beat/"}
                yield wearer.decode(errors="replace"), bool(spellings & self._beat_topics)
