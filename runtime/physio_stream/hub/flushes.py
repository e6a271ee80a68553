"""Wait for the disk on another thread, and then act on the hub's."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Flushes:
    """Calls that each wait for a `flush` of the store, in order."""

    def __init__(self, flush: Callable[[], bool]) -> None:
        self._flush, self._thread = flush, ThreadPoolExecutor(1, "flush")
        self._waiting: deque[tuple[Future[bool], Callable[[], None]]] = deque()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def then(self, call: Callable[[], None]) -> None:
        """Leave `call` for when all that the store has now is written, or has failed to be."""
        self._waiting.append((self._thread.submit(self._flush), call))

    def in_turn(self, call: Callable[[], None]) -> None:
        """Make `call` after those that wait, which is at once if none does."""
        if self._waiting:
            self._waiting.append((self._waiting[-1][0], call))
        else:
            call()

    def run(self, may_block: bool) -> None:
        """Make the calls whose time has come, or all of them if this `may_block`."""
        while self._waiting and (may_block or self._waiting[0][0].done()):
            flushed, call = self._waiting.popleft()
            flushed.result()
            call()

    def close(self) -> None:
        """Stop the thread."""
        self._thread.shutdown()
