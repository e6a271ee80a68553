"""Send packets to a hub, and subscribe to its estimates."""

import logging
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import zmq

from physio_stream import wire
from physio_stream.errors import HubError, PacketError, PhysioError
from physio_stream.sockets import attach, close_socket, new_socket, open_socket

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_QUIET_WAIT_MS = 1000
_log = logging.getLogger(__name__)


class Sender:
    """Sends one wearer's samples and events. It waits while the hub is busy or not yet there,
    and raises HubError after `timeout_s`.

        with Sender("ana") as sender:
            sender.send("ecg", samples, rate=130, t=first_sample_unix_s)
    """

    def __init__(
        self,
        wearer: str,
        address: str = wire.DEFAULT_INPUT,
        *,
        device: str = "",
        timeout_s: float = 60.0,
    ) -> None:
        wire.check_wearer(wearer)
        wire.check_device(device)
        self.wearer, self.address, self.device = wearer, address, device
        self._timeout_s = timeout_s
        options: dict[int, int] = {zmq.IMMEDIATE: 1, zmq.SNDTIMEO: round(timeout_s * 1e3)}
        self._socket = open_socket(zmq.PUSH, address, options)
        self._has_sent = False

    def send(
        self,
        signal: str,
        values: "ArrayLike",
        *,
        rate: float | None = None,
        t: float | None = None,
        unit: str | None = None,
    ) -> None:
        """`t` is the Unix time of the first sample; without it the hub stamps the packet."""
        wire.check_signal(signal, rate, unit)
        wire.check_stamp(t)
        data = wire.pack_array(values)
        self.send_packet(wire.Packet(self.wearer, signal, data, t, rate, unit, self.device))

    def event(self, event: str, value: Any = None, *, t: float | None = None) -> None:
        self.send_packet(
            wire.Packet(self.wearer, t=t, device=self.device, event=event, value=value)
        )

    def send_packet(self, packet: wire.Packet) -> None:
        frame = wire.encode_checked(packet)
        if len(frame) > wire.MAX_PACKET_BYTES:
            raise PacketError("too_large", "a packet holds at most 4 MiB; send shorter ones")
        if not self._has_sent and not self._socket.poll(_QUIET_WAIT_MS, zmq.POLLOUT):
            _log.info("waiting for a hub at %s; `physio-stream serve` starts one", self.address)
        try:
            self._socket.send(frame)
        except zmq.Again:
            raise HubError(
                f"no hub took a packet at {self.address} for {self._timeout_s:g} s; "
                "is `physio-stream serve` running?"
            ) from None
        self._has_sent = True

    def close(self) -> None:
        """Wait until all that was sent has left."""
        started_s = time.monotonic()
        close_socket(self._socket, self._timeout_s)
        if time.monotonic() - started_s >= self._timeout_s - 1e-3 > 0:
            raise HubError(f"the hub at {self.address} did not take the last packets")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure is None:
            self.close()
        else:
            close_socket(self._socket, min(self._timeout_s, 1.0))


class Subscription:
    """An iterator of estimates, listening from the moment it is made. See `subscribe`."""

    def __init__(
        self, wearer: str | None, kinds: Iterable[str] | None, address: str, timeout_s: float | None
    ) -> None:
        self._kinds = wire.check_kinds(kinds)
        if kinds is None:
            self._kinds -= {"beat"}
        self._all_but_beats = kinds is None
        if wearer is not None:
            wire.check_wearer(wearer)
        elif "beat" in self._kinds:
            raise PhysioError("beats are published by name, so give the wearer too")
        self._timeout_s = timeout_s
        self._socket = new_socket(zmq.SUB, {})
        self._socket.subscribe("" if wearer is None else f"{wearer}/")
        if wearer is not None and "beat" in self._kinds:
            self._socket.subscribe(wire.topic(wearer, "beat"))
        try:
            self.found_hub = self._connect(address)
        except BaseException:
            self.close()
            raise

    def _connect(self, address: str) -> bool:
        # A hub publishes only to those it has met, so wait briefly for the handshake.
        with self._socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED) as monitor:
            try:
                attach(self._socket, address)
                return bool(monitor.poll(_QUIET_WAIT_MS))
            finally:
                self._socket.disable_monitor()

    def receive(self, timeout_s: float | None = None) -> wire.Estimate | None:
        """The next estimate, or None if none comes in time."""
        deadline_s = time.monotonic() + (timeout_s or 0.0)
        while True:
            wait_ms = None if timeout_s is None else max(deadline_s - time.monotonic(), 0) * 1e3
            if not self._socket.poll(None if wait_ms is None else round(wait_ms)):
                return None
            estimate = wire.decode_estimate(self._socket.recv_multipart()[-1])
            if estimate.kind in self._kinds or (self._all_but_beats and estimate.kind != "beat"):
                return estimate

    def close(self) -> None:
        close_socket(self._socket)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> wire.Estimate:
        estimate = self.receive(self._timeout_s)
        if estimate is None:
            raise StopIteration
        return estimate

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def subscribe(
    wearer: str | None = None,
    kinds: Iterable[str] | None = None,
    *,
    address: str = wire.DEFAULT_OUTPUT,
    timeout_s: float | None = None,
) -> Subscription:
    """A hub's estimates for one wearer or all; `beat` only when `kinds` names it.

    Iteration ends after `timeout_s` without one, or by default never.
    """
    return Subscription(wearer, kinds, address, timeout_s)
