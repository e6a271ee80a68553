"""The ordered map, on local processes and on a real Dask cluster on loopback."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from physio_stream import parallel
from physio_stream.errors import PhysioError
from tests.analyze.recordings import swinging, write_intervals
from tests.support.processes import PATIENCE_S

# Kills its worker in the middle of the first file that it reads.
DOOMED = """
import os, signal
from physio_stream import analysis
analysis.estimates = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
"""


def test_one_item_needs_no_process():
    assert list(parallel.map(lambda _: os.getpid(), [0])) == [os.getpid()]


def test_order_errors_and_a_dead_process():
    results = parallel.map(int, ["3", "1", "2", "x"], jobs=2)
    assert [next(results) for _ in range(3)] == [3, 1, 2]
    with pytest.raises(ValueError, match="x"):
        next(results)
    with pytest.raises(PhysioError, match="died"):
        list(parallel.map(os._exit, [1, 1], jobs=2))


def test_a_cluster_that_loses_a_worker_gives_the_same_results(command, tmp_path):
    from distributed import Client, LocalCluster

    names = [f"{number}.csv" for number in range(6)]
    for number, name in enumerate(names):
        write_intervals(name, swinging(700 + 50 * number, 20, 200))
    line = f"analyze {' '.join(names)} missing.csv --csv --mode day"
    expected = command(f"{line} --jobs 1")[:2]

    Path("elsewhere").mkdir()
    Path("doomed.py").write_text(DOOMED)
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, **settings) as cluster, ExitStack() as started:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--no-nanny"]
        start += ["--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        workers = []
        for more in [f"--preload={tmp_path / 'doomed.py'}"], []:
            worker = subprocess.Popen([*start, *more], cwd="elsewhere", stderr=subprocess.DEVNULL)
            workers.append(started.enter_context(worker))
            started.callback(worker.kill)
        with Client(address) as client:
            client.wait_for_workers(2, PATIENCE_S)
        assert command(f"{line} --cluster {address}")[:2] == expected
        assert [worker.poll() for worker in workers] == [-9, None]
    assert expected[0] == 2 and len(expected[1].splitlines()) > 200
