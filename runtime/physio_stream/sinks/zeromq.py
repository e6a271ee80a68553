"""The hub's output socket."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

import zmq

from physio_stream import wire
from physio_stream.transport.accounts import Accounts
from physio_stream.transport.keys import Keyring
from physio_stream.transport.server_socket import ServerSocket

BACKLOG = 200_000  # messages that the hub keeps for one subscriber
STALL_S = 5.0  # to read half of a full backlog; ZeroMQ shows no smaller progress
_WAIT_MS = 50
_MOST_REQUESTS = 1024
_MORE = int(zmq.SNDMORE)
_log = logging.getLogger(__name__)


class Output(ServerSocket):
    """Publishes at `address`. It waits for a slow subscriber, and skips one that has stalled.

    Once `stop` is set it waits for no one. `wants_bookmark` says that a subscriber asked for one.
    """

    def __init__(
        self, address: str, keyring: Keyring | None = None, accounts: Accounts | None = None
    ) -> None:
        options: dict[int, int] = {
            zmq.SNDHWM: BACKLOG,
            zmq.XPUB_NODROP: 1,
            zmq.XPUB_VERBOSE: 1,
            zmq.SNDTIMEO: _WAIT_MS,
            zmq.MAXMSGSIZE: 4096,
        }
        super().__init__(zmq.XPUB, address, options, "subscribe", keyring, accounts)
        self._revocations = keyring.revocations() if keyring else 0
        self.stop = threading.Event()
        self.wants_bookmark = False
        self.skipped_subscribers = 0
        self._beat_topics: set[bytes] = set()
        self._run, self._bookmarks = secrets.token_hex(3), 0

    def publish(self, estimates: list[wire.Estimate], messages: list[bytes]) -> None:
        """Send each of the JSON `messages` under the topic of its estimate."""
        self.cut_revoked()
        send = super(zmq.Socket, self.socket).send  # the compiled one, at a third of the cost
        for estimate, message in zip(estimates, messages, strict=True):
            topic = wire.topic(estimate.wearer, estimate.kind)
            try:
                send(topic, _MORE)
            except zmq.Again:
                self._publish_when_full(topic, message)
            else:
                send(message)

    def cut_revoked(self) -> None:
        """Cut the subscribers whose keys have been revoked since the last call."""
        if self._keyring is None or (count := self._keyring.revocations()) == self._revocations:
            return
        self._revocations, grants = count, self._keyring.current()
        # One that has not subscribed yet has an unknown key, and loses nothing by reconnecting.
        for connection in self._admission.connections.copy().values():
            grant = grants.get(connection.key or "")
            if grant is None or "subscribe" not in grant.rights:
                connection.close(reset=True)

    def publish_bookmark(self, values: dict[str, object]) -> None:
        """Publish a bookmark. Its `run` changes whenever a subscriber may have been skipped."""
        now_s = time.time()
        head = wire.VERSION, "", wire.BOOKMARK, self._run, self._bookmarks, now_s, now_s
        bookmark = wire.Estimate(*head, "ok", values)
        self.wants_bookmark, self._bookmarks = False, self._bookmarks + 1
        self.publish([bookmark], [wire.encode_estimate(bookmark)])

    def beat_requests(self) -> Iterator[tuple[str, bool]]:
        """Read new subscriptions, and yield each wearer named with whether beats are wanted."""
        for _ in range(_MOST_REQUESTS):
            if not self.socket.poll(0):
                return
            frame = self.socket.recv(copy=False)
            if self._keyring and (connection := self._admission.connection_of(frame)):
                connection.key = self._admission.key_of(frame)
            request = frame.bytes
            subscribes, topic = request[:1] == b"\x01", request[1:]
            wearer, kind = topic.partition(b"/")[::2]
            if subscribes and topic == wire.topic("", wire.BOOKMARK):
                self.wants_bookmark = True
            elif kind in (b"beat", b"beat/") and request[0] in (0, 1):
                (self._beat_topics.add if subscribes else self._beat_topics.discard)(topic)
                spellings = {wearer + b"/beat", wearer + b"/beat/"}
                yield wearer.decode(errors="replace"), bool(spellings & self._beat_topics)

    def _publish_when_full(self, topic: bytes, message: bytes) -> None:
        deadline_s = time.monotonic() + STALL_S
        while time.monotonic() < deadline_s and not self.stop.is_set():
            with suppress(zmq.Again):
                self.socket.send_multipart([topic, message])
                return
        # After one dropped message, ZeroMQ skips that subscriber until it reads.
        _log.warning("a subscriber is %d messages behind, and now misses some", BACKLOG)
        self.skipped_subscribers += 1
        self._run, self._bookmarks = secrets.token_hex(3), 0
        self.socket.setsockopt(zmq.XPUB_NODROP, 0)
        self.socket.send_multipart([topic, message])
        self.socket.setsockopt(zmq.XPUB_NODROP, 1)
