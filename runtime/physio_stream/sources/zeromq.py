"""The hub's input socket."""

import logging
import time
from collections.abc import Callable, Mapping

import zmq

from physio_stream import wire
from physio_stream.errors import PacketError
from physio_stream.transport.accounts import Accounts
from physio_stream.transport.keys import Grant, Keyring
from physio_stream.transport.server_socket import ServerSocket

_BATCH = 1024
_REFILL_S = 0.003
_NO_WAIT = int(zmq.NOBLOCK)
_QUEUE_FRAMES = 100  # for each sender: 400 MiB at most, within the memory watchdog's headroom
_LARGEST_FRAME_BYTES = 4 * wire.MAX_PACKET_BYTES
_log = logging.getLogger(__name__)


class Input(ServerSocket):
    """Receives packets at `address`. If the hub falls behind, senders wait and nothing is dropped.

    `refusals` holds an error for each frame of the last batch whose key may not send it.

    A message of two empty frames asks for a receipt. This socket cannot reply, so the receipt is
    that the sender's connection is closed.
    """

    def __init__(
        self, address: str, keyring: Keyring | None = None, accounts: Accounts | None = None
    ) -> None:
        # Over ipc, ZeroMQ discards what a full queue has not yet read when the sender closes.
        queue_frames = 0 if address.startswith("ipc://") else _QUEUE_FRAMES
        # A frame a little over the limit gets a notice. One far over it only loses its connection.
        options: dict[int, int] = {
            zmq.MAXMSGSIZE: _LARGEST_FRAME_BYTES,
            zmq.RCVHWM: queue_frames,
        }
        super().__init__(zmq.PULL, address, options, "send", keyring, accounts)
        self.refusals: list[PacketError] = []
        self._grants: Mapping[str, Grant] = {}
        self._logged_keys: set[str] = set()
        self._receipts: list[zmq.Frame] = []
        self._receive = self._receive_allowed if keyring else self.socket.recv

    def frames(self) -> list[bytes]:
        """Return the frames that are waiting, up to a batch. It waits only behind a full queue."""
        frames: list[bytes] = []
        room, receive, until_s = _LARGEST_FRAME_BYTES, self._receive, time.monotonic() + _REFILL_S
        self.refusals.clear()
        if self._keyring:
            self._grants = self._keyring.current()
        for _ in range(_BATCH):
            try:
                frame = receive(_NO_WAIT)
            except zmq.Again:
                # A queue holds far less than a batch, and ZeroMQ's thread is now filling it again.
                was_full = len(frames) >= _QUEUE_FRAMES // 2  # it is filled once half empty
                if was_full and time.monotonic() < until_s and self.socket.poll(1):
                    continue
                break
            if frame:
                frames.append(frame)
                if (room := room - len(frame)) < 0:
                    break
            elif frame is not None and self.socket.rcvmore:
                self._receipts.append(self.socket.recv(copy=False))
            elif frame is not None:
                frames.append(frame)
        return frames

    @property
    def owes_receipts(self) -> bool:
        """Whether a sender waits to hear that the frames given out so far have been processed."""
        return bool(self._receipts)

    def promise_receipts(self) -> Callable[[], None]:
        """Return what tells those senders, and no later ones, that they have."""
        owed, self._receipts = self._receipts, []

        def give() -> None:
            for receipt in owed:
                self.disconnect(receipt)

        return give

    def _receive_allowed(self, flags: int) -> bytes | None:
        frame = self.socket.recv(flags, copy=False)
        key = self._admission.key_of(frame)
        if self._keyring and key not in self._grants:  # it may be newer than this batch
            self._grants = self._keyring.current()
        grant = self._grants.get(key)
        if grant is None or "send" not in grant.rights:
            self.disconnect(frame)  # its sender is told when it reconnects
            self.refusals.append(PacketError("not_allowed", "the sender's key was revoked"))
            return None
        if grant.wearers is None:
            return frame.bytes
        try:
            wearer = wire.decode_packet(frame.bytes).wearer
        except PacketError as error:
            wearer = error.wearer  # the engine would send this wearer a notice
        if not wearer or wearer in grant.wearers:
            return frame.bytes
        message = f"the key {grant.name!r} may not send for the wearer that it named"
        if grant.name not in self._logged_keys:  # ZeroMQ cannot tell the sender
            self._logged_keys.add(grant.name)
            _log.warning("%s, only for %s", message, ", ".join(sorted(grant.wearers)))
        self.refusals.append(PacketError("not_allowed", message))
        return None
