"""ZeroMQ sockets whose failures to bind or connect are errors that a user can act on."""

import logging
from collections.abc import Mapping
from typing import TypeAlias

import zmq

from physio_stream.errors import HubError

Socket: TypeAlias = zmq.Socket[bytes]

_LOCAL = ("tcp://127.", "tcp://localhost:", "tcp://[::1]:", "ipc://", "inproc://")
_log = logging.getLogger(__name__)


def open_socket(
    kind: int, address: str, options: Mapping[int, int], listen_as: str | None = None
) -> Socket:
    socket = new_socket(kind, options)
    try:
        attach(socket, address, listen_as)
    except HubError:
        close_socket(socket)
        raise
    return socket


def new_socket(kind: int, options: Mapping[int, int]) -> Socket:
    """Each socket has its own context, so that `close_socket` waits for its messages alone."""
    socket: Socket = zmq.Context().socket(kind)
    socket.setsockopt(zmq.LINGER, 0)
    for option, value in options.items():
        socket.setsockopt(option, value)
    return socket


def attach(socket: Socket, address: str, listen_as: str | None = None) -> None:
    """Connect, or listen if `listen_as` names the option that set the address."""
    socket.setsockopt(zmq.IPV6, "[" in address)
    try:
        if listen_as:
            socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        else:
            socket.connect(address)
    except zmq.ZMQError as error:
        if error.errno == zmq.EADDRINUSE:
            raise HubError(
                f"{address} is in use, perhaps by another hub; stop that, or choose another "
                f"address with {listen_as}"
            ) from error
        raise HubError(
            f"cannot use the address {address!r} ({zmq.strerror(error.errno or 0)}); "
            "one looks like tcp://127.0.0.1:5555"
        ) from error
    if listen_as and not address.startswith(_LOCAL):
        _log.warning("%s is open to the network, unencrypted and without any login", address)


def close_socket(socket: Socket, wait_s: float = 0.0) -> None:
    """Close, waiting up to `wait_s` for queued messages to leave."""
    if not socket.closed:
        socket.close(linger=round(wait_s * 1e3))
        socket.context.term()


def address_of(socket: Socket) -> str:
    """With the port that the system chose, where `*` was asked for."""
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)
