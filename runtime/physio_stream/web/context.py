"""What request handlers may use: a narrow handle on the hub, and the state that they share."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, TypeVar

import msgspec

from physio_stream.engine.engine import Phase
from physio_stream.engine.state.profile import SavedProfile
from physio_stream.errors import HubError, PacketError
from physio_stream.hub.hub import Hub
from physio_stream.models.model import Model
from physio_stream.store.queries import History
from physio_stream.web.latest import Latest
from physio_stream.web.sse_queue import Listener
from physio_stream.wire import Estimate

_TIMEOUT_S = 10
_Result = TypeVar("_Result")


def saved_profile(history: History, wearer: str) -> SavedProfile | None:
    """Return the stored profile of `wearer`, unless there is none or it is damaged."""
    with history.open() as store:
        content = store.profile(wearer)
    try:
        return msgspec.msgpack.decode(content, type=SavedProfile) if content else None
    except ValueError:
        return None


class HubHandle:
    """All that the web server's thread may do with a running hub."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self.kinds = hub, hub.engine.kinds

    async def submit(self, frames: list[bytes]) -> list[PacketError | None]:
        """Give the hub encoded packets, and return each one's error or None.

        Raises:
            HubError: The hub is too busy, or a check-in among the packets is not on disk.
        """
        refusals, published = await self._call(lambda: self._process(frames))
        for each in published:
            if each.kind == "notice" and each.values and each.values["code"] == "checkin_unsaved":
                raise HubError(each.values["message"])
        return refusals

    async def phase_of(self, wearer: str) -> Phase | None:
        """Return the mode and the night of `wearer`, or None if the hub has no profile of them."""
        if phase := await self._call(lambda: self._hub.engine.phase_of(wearer)):
            return phase
        saved = await asyncio.to_thread(saved_profile, History(self._hub.store.path.parent), wearer)
        if saved is None:
            return None
        mode = saved.mode or self._hub.engine.mode
        return Phase(mode, mode == "night", False)

    async def dismiss(self, wearer: str) -> None:
        """Stop asking for attention to the sensors of `wearer`, until each has worked again."""
        await self._call(lambda: self._hub.attention.dismiss(wearer))
        await self.submit([])

    def standing(self) -> dict[str, Estimate]:
        """Return at once the `attention` message of each wearer who needs it."""
        return self._hub.attention.standing.copy()

    async def is_storing(self) -> bool:
        """Return whether the store can be written. An answer also shows that the hub responds."""
        return not await self._call(lambda: self._hub.store.is_failing)

    def want_beats(self, wearer: str, listener: Listener, wanted: bool) -> Future[None]:
        """Queue the start or end of a listener's request for the beats of `wearer`."""
        return self._hub.calls.submit(lambda: self._hub.want_beats(wearer, listener, wanted))

    def counters(self) -> tuple[int, bool, dict[str, int]]:
        """Return at once the packets received, whether the store works, and the losses by cause."""
        return self._hub.packet_count, not self._hub.store.is_failing, self._hub.losses()

    def _process(self, frames: list[bytes]) -> tuple[list[PacketError | None], list[Estimate]]:
        held_before = self._hub.held.checkins
        outcome = self._hub.process(frames, chores_s=0.0)
        if self._hub.held.checkins > held_before:
            raise HubError("the check-in was taken, but is not on disk until the hub has compiled")
        return outcome

    async def _call(self, call: Callable[[], _Result]) -> _Result:
        future = asyncio.wrap_future(self._hub.calls.submit(call))
        try:
            return await asyncio.wait_for(future, _TIMEOUT_S)
        except TimeoutError:
            raise HubError("the hub is too busy to answer") from None


class Context(NamedTuple):
    """What the handlers share.

    Attributes:
        hub: The way to the running hub.
        history: The stored messages.
        models: The hub's models, whose cards the reports quote.
        latest: Each wearer's current estimates.
        listeners: The open event streams. The server's thread changes the list, so the hub's
            thread reads a copy.
        is_demo: Whether the wearers are simulated.
    """

    hub: HubHandle
    history: History
    models: Sequence[Model]
    latest: Latest
    listeners: list[Listener]
    is_demo: bool
