"""A real Dask cluster on loopback, one of whose two worker processes dies at work."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.support.processes import PATIENCE_S

_DOOM = """
import os, signal
import {module}
{module}.{function} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""


@contextmanager
def cluster_losing_a_worker(folder, fatal, threads=1):
    """Its address. The first worker is killed on calling `fatal`, which is MODULE.FUNCTION."""
    from distributed import Client, LocalCluster

    module, _, function = fatal.rpartition(".")
    elsewhere, doom = folder / "elsewhere", folder / "doomed.py"
    elsewhere.mkdir()
    doom.write_text(_DOOM.format(module=module, function=function))
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **settings) as cluster, ExitStack() as started:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        start += [f"--nthreads={threads}", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        workers = []
        for more in [f"--preload={doom}"], []:
            worker = subprocess.Popen([*start, *more], cwd=elsewhere, stderr=subprocess.DEVNULL)
            workers.append(started.enter_context(worker))
            started.callback(worker.kill)
        with Client(address) as client:
            client.wait_for_workers(2, PATIENCE_S)
        yield address
        assert [worker.poll() for worker in workers] == [-9, None]
