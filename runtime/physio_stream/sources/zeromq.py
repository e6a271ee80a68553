"""The hub's input socket."""

import zmq

from physio_stream import wire
from physio_stream.sockets import open_socket

_BATCH = 1024
_NO_WAIT = int(zmq.NOBLOCK)


class Input:
    """When the hub falls behind, senders' queues fill and they wait: nothing is dropped."""

    def __init__(self, address: str) -> None:
        # A frame a little over the limit gets a notice. One far over it only loses its connection.
        options: dict[int, int] = {zmq.MAXMSGSIZE: 4 * wire.MAX_PACKET_BYTES}
        if address.startswith("ipc://"):
            # Over ipc, ZeroMQ discards what a full queue has not yet read when the sender closes.
            options[zmq.RCVHWM] = 0
        self.socket = open_socket(zmq.PULL, address, options, listen_as="--input")

    def frames(self) -> list[bytes]:
        """The frames that are waiting, up to a batch."""
        frames, room, receive = [], 4 * wire.MAX_PACKET_BYTES, self.socket.recv
        try:
            for _ in range(_BATCH):
                frame = receive(_NO_WAIT)
                frames.append(frame)
                room -= len(frame)
                if room < 0:
                    break
        except zmq.Again:
            pass
        return frames
