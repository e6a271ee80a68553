"""Child processes for long work, which on a thread would keep Python's lock from the hub."""

import asyncio
import pickle
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple

from physio_stream.errors import HubError, PhysioError
from physio_stream.hub.children import lower_priority, module_command
from physio_stream.kinds import KINDS

_IDLE_S = 60
_SIZE_BYTES = 8
_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")


async def start_module(module: str, *arguments: str, **options: Any) -> Process:
    """Run `module` at a low priority, with the `options` of `subprocess.Popen`."""
    process = await asyncio.create_subprocess_exec(
        *module_command(module), *arguments, process_group=0, **options
    )
    lower_priority(process.pid)
    return process


class Worker:
    """A process that makes one call at a time. It starts when needed, and ends when left idle."""

    def __init__(self) -> None:
        self._process: Process | None = None
        self._killed: Process | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._one_at_a_time = asyncio.Lock()

    async def call(
        self, function: Callable[[*_Arguments], _Result], *arguments: *_Arguments
    ) -> _Result:
        """Return what `function` does, or raise its `PhysioError`. Cancelling stops the work."""
        async with self._one_at_a_time:
            if self._idle:
                self._idle.cancel()
            try:
                # The hub's own models may have brought kinds.
                outcome = await self._ask(pickle.dumps((KINDS, function, arguments)))
            except BaseException:
                self._kill()
                raise
            self._idle = asyncio.get_running_loop().call_later(_IDLE_S, self._kill)
        result: _Result | PhysioError = pickle.loads(outcome)
        if isinstance(result, PhysioError):
            raise result
        return result

    async def close(self) -> None:
        """End the process, and wait for that, so that its pipes close before the event loop."""
        self._kill()
        if self._killed:
            await self._killed.communicate()

    def _kill(self) -> None:
        if self._process:
            self._killed, self._process = self._process, None
            with suppress(ProcessLookupError):
                self._killed.kill()

    async def _ask(self, call: bytes) -> bytes:
        try:
            if self._process is None or self._process.returncode is not None:
                self._process = await start_module(__name__, stdin=PIPE, stdout=PIPE)
            calls, outcomes = self._process.stdin, self._process.stdout
            assert calls and outcomes
            calls.write(call)
            size = int.from_bytes(await outcomes.readexactly(_SIZE_BYTES))
            return await outcomes.readexactly(size)
        except (OSError, EOFError) as error:
            raise HubError("the work failed, perhaps out of memory; see the hub's log") from error


def _answer_calls() -> None:
    """Its input ends with the hub, however that ends."""
    with suppress(EOFError, BrokenPipeError), open(1, "wb") as outcomes:
        while True:
            kinds, function, arguments = pickle.load(sys.stdin.buffer)
            KINDS.update(kinds)
            try:
                outcome = pickle.dumps(function(*arguments))
            except PhysioError as error:
                outcome = pickle.dumps(error)
            outcomes.write(len(outcome).to_bytes(_SIZE_BYTES) + outcome)
            outcomes.flush()


if __name__ == "__main__":
    _answer_calls()
