import asyncio
import os
import time

import psutil
import pytest

from physio_stream import kinds
from physio_stream.errors import HubError, PhysioError
from physio_stream.web import worker as module
from physio_stream.web.worker import Worker
from tests.support.waiting import until


def with_a_worker(scenario):
    async def run():
        worker = Worker()
        await scenario(worker)
        last = await worker.call(os.getpid)
        await worker.close()
        assert not psutil.pid_exists(last)

    asyncio.run(run())


async def ended(pid):
    await asyncio.to_thread(until, lambda: not psutil.pid_exists(pid))


def test_one_other_process_answers_and_knows_the_hubs_kinds(monkeypatch):
    monkeypatch.setitem(kinds.KINDS, "effort", kinds.Kind("effort", "Effort", 10, 40, ()))

    async def scenario(worker):
        first = await worker.call(os.getpid)
        assert await worker.call(kinds.check_kinds, "effort") == {"effort"}
        with pytest.raises(PhysioError, match="unknown kind 'hart'"):
            await worker.call(kinds.check_kinds, "hart")
        assert await worker.call(bytes, 10**7) == bytes(10**7)
        assert await worker.call(os.getpid) == first != os.getpid()

    with_a_worker(scenario)


def test_a_death_fails_one_call_alone():
    async def scenario(worker):
        with pytest.raises(HubError, match="out of memory"):
            await worker.call(os._exit, 9)
        assert await worker.call(abs, -2) == 2

    with_a_worker(scenario)


def test_it_ends_when_its_caller_leaves_or_none_comes(monkeypatch):
    async def scenario(worker):
        first = await worker.call(os.getpid)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(worker.call(time.sleep, 3600), 0.1)
        await ended(first)
        monkeypatch.setattr(module, "_IDLE_S", 0)
        await ended(await worker.call(os.getpid))

    with_a_worker(scenario)
