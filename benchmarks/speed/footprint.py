"""What a small computer notices: time to start, one wearer's share, and each further wearer's."""

import gc
import statistics
import subprocess
import tempfile
import time
import tracemalloc
import urllib.request
from contextlib import closing
from pathlib import Path

from benchmarks.speed import crowds
from benchmarks.speed.contenders import COMMAND, HUB_LEAD_IN_S, PEER_LEAD_IN_S, hub, peer
from benchmarks.speed.latency import pace
from benchmarks.speed.throughput import PEER
from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.sinks.store import Store
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.playback import packets

_PACED_S = 10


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


def wearer_kb(recording, spells):
    """What an engine holds for one wearer after each spell, which is a mode and its seconds.

    Python's allocator counts it, since one wearer is lost in the noise of a process's size.
    """
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        engine, held, until_s = Engine(), [], 0
        engine.use_memory(store)
        tracemalloc.start()
        cut = packets(recording, "w", crowds.START_S, 5)
        for mode, seconds in spells:
            engine.feed(wire.Packet("w", event="mode", value=mode))
            until_s += seconds
            for complete_s, packet in cut:
                engine.feed(packet)
                engine.collect()
                if complete_s >= until_s:
                    break
            store.add([], [])
            store.flush()
            held.append(_traced_kb())
        engine._wearers.clear()
        rest_kb = _traced_kb()
        tracemalloc.stop()
    return [each - rest_kb for each in held]


def _traced_kb():
    gc.collect()
    return tracemalloc.get_traced_memory()[0] / 1e3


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
        urllib.request.urlopen(f"http://{contender.http_address}/").close()
        yield "the same, once the page is opened", f"{contender.memory_mb():.0f} MB", ""
    ecg = Recording([Track("ecg", crowds.long_ecg(13), crowds.ECG_HZ)])
    spells = {
        "after 4 hours of day": ("day", 4 * 3600),
        "as 8 hours of night end": ("night", 8 * 3600),
        "10 minutes after that night": ("day", 600),
    }
    for when, size_kb in zip(spells, wearer_kb(ecg, spells.values()), strict=True):
        yield f"each further ECG wearer, {when}", f"{size_kb:.0f} KB", ""
    (size_kb,) = wearer_kb(crowds.wristband(0, 5 * 3600), [("day", 4 * 3600)])
    yield "each further wristband, after 4 hours of day", f"{size_kb:.0f} KB", ""
