"""What a small computer notices: time to start, and one wearer's share of it."""

import os
import statistics
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlencode

import numpy as np

from benchmarks.speed import crowds
from benchmarks.speed.contenders import COMMAND, HUB_LEAD_IN_S, PEER_LEAD_IN_S, hub, peer
from benchmarks.speed.latency import pace
from benchmarks.speed.throughput import PEER
from physio_stream import wire
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording
from physio_stream.sources.replay.packetize import packets

_PACED_S = 10
_FIRST_S = 300
_PATIENCE_MS = 600_000


def help_s():
    started_s = time.monotonic()
    subprocess.run([*COMMAND, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started_s


def ready_s():
    with hub() as contender:
        return contender.ready_after_s


def one_wearer(contender, from_s):
    """Its share of a core at the pace of life."""
    crowd = crowds.chest_straps()
    contender.send(crowd.frames(1, 0, from_s))
    contender.finish()
    before_s, started_s = contender.cpu_s(), time.monotonic()
    pace(contender, list(crowd.timed_frames(1, from_s, from_s + _PACED_S)))
    return (contender.cpu_s() - before_s) / (time.monotonic() - started_s)


@contextmanager
def new_install():
    """Commands that start within this find nothing compiled."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
        yield Path(folder)


def ended_children_cpu_s():
    return os.times().children_user + os.times().children_system


def first_analysis():
    """The CPU seconds and the seconds that `analyze` takes for five minutes of ECG."""
    with new_install() as folder:
        np.savetxt(path := folder / "ecg.csv", crowds.long_ecg(_FIRST_S / 3600), "%.4f")
        command = [*COMMAND, "analyze", path, "--signal", "ecg", "--rate", str(crowds.ECG_HZ)]
        before_s, started_s = ended_children_cpu_s(), time.monotonic()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return ended_children_cpu_s() - before_s, time.monotonic() - started_s


def await_heart(contender, wearer, end_s):
    """Wait for the heart message whose window ends at `end_s` or later."""
    contender.subscriber.rcvtimeo = _PATIENCE_MS
    while True:
        each = wire.decode_estimate(contender.subscriber.recv_multipart()[1])
        if (each.wearer, each.kind) == (wearer, "heart") and each.end >= end_s:
            return


def first_serving(contender):
    """The same from the start of a hub, with its child processes, to the last of the results."""
    started_s = time.monotonic() - contender.ready_after_s
    contender.send(crowds.chest_straps().frames(1, 0, _FIRST_S))
    await_heart(contender, "w0", crowds.START_S + _FIRST_S - 5)
    return sum(contender.process.cpu_times()[:4]), time.monotonic() - started_s


def delays_beside_compiling_ms(contender):
    """From each closing packet of a strap to its message, until a first wristband has results."""
    strap = Recording(simulator.chest_strap(3600).tracks[:1])
    closing = packets(strap, "strap", crowds.START_S + 2.5, 5.0)
    band = [packet for _, packet in packets(simulator.wristband(60), "band", crowds.START_S, 1.0)]
    contender.send(wire.encode_packet(next(closing)[1]) for _ in range(3))
    await_heart(contender, "strap", crowds.START_S + 15)
    contender.send(map(wire.encode_packet, band))
    delays_ms, wearers = [], set()
    for complete_s, packet in closing:
        sent_s, each = time.monotonic(), None
        contender.send([wire.encode_packet(packet)])
        while not each or (each.wearer, each.kind, each.end) != (
            "strap",
            "heart",
            crowds.START_S + complete_s,
        ):
            each = wire.decode_estimate(contender.subscriber.recv_multipart()[1])
            wearers.add(each.wearer)
        delays_ms.append(1e3 * (time.monotonic() - sent_s))
        if "band" in wearers:
            return delays_ms
        time.sleep(0.1)
    raise TimeoutError("the wristband got no results")


def first_start():
    yield "From a new install, for five minutes of ECG", "CPU time", "time"
    yield "`analyze`", *(f"{each:.1f} s" for each in first_analysis())
    crowds.chest_straps()  # made now, so that no hub waits for it
    with new_install(), hub(is_lazy=True) as contender:
        yield "`serve`", *(f"{each:.1f} s" for each in first_serving(contender))
        yield "the hub's memory then", f"{contender.memory_mb():.0f} MB", ""
        delays_ms = delays_beside_compiling_ms(contender)
        yield (
            "a strap's delay while a first wristband is compiled: median, longest",
            "",
            f"{statistics.median(delays_ms):.0f} ms, {max(delays_ms):.0f} ms",
        )


def table():
    yield "", "`serve`", PEER
    ready_s()  # the first start may compile
    with peer("peer_loop", "sleepecg") as other:
        other_share, other_mb = one_wearer(other, PEER_LEAD_IN_S), other.memory_mb()
    yield "`--help`", f"{statistics.median(help_s() for _ in range(5)):.2f} s", ""
    median_s = statistics.median(ready_s() for _ in range(3))
    yield "ready to serve", f"{median_s:.2f} s", f"{other.ready_after_s:.2f} s"
    with hub() as contender:
        share = one_wearer(contender, HUB_LEAD_IN_S)
        yield "one wearer, share of a core", f"{share:.1%}", f"{other_share:.1%}"
        yield "one wearer, memory", f"{contender.memory_mb():.0f} MB", f"{other_mb:.0f} MB"
        span = urlencode({"wearer": "w0", "start": crowds.START_S, "end": crowds.START_S + 600})
        for path in ("", f"page/charts?{span}"):
            urllib.request.urlopen(f"http://{contender.http_address}/{path}").close()
        yield "the same, once the page has drawn its charts", f"{contender.memory_mb():.0f} MB", ""
