"""At the pace of life: the time from the packet that closes a window to its message's arrival.

All wearers share one clock, so their windows close within one packet's time. The hub's trial holds
the tick at which every kind falls due.
"""

import gc
import time
from collections import defaultdict

import msgspec
import numpy as np

from benchmarks.speed import crowds
from benchmarks.speed.contenders import PEER_LEAD_IN_S, answered, hub, peer
from benchmarks.speed.throughput import PEER
from physio_stream.engine.clock import LOOKAHEAD_S

_HUB_SPAN_S = (244, 304)
_PEER_SPAN_S = (PEER_LEAD_IN_S, PEER_LEAD_IN_S + 10)


def pace(contender, timed_frames):
    """Send each frame on time. Return each wearer's (signal time, sending time), and arrivals."""
    sent, arrived = defaultdict(list), []
    clock = time.perf_counter

    def listen(wait_ms):
        if contender.subscriber.poll(wait_ms):
            for message in contender.waiting():
                arrived.append((clock(), message))

    gc.disable()
    origin_s = clock() - timed_frames[0][0]
    for complete_s, wearer, frame in timed_frames:
        while (wait_s := origin_s + complete_s - clock()) > 0:
            listen(1 + int(1e3 * wait_s))
        # A sender that runs late must not hide a delay.
        sent[wearer].append((complete_s, clock() if wait_s > -0.01 else origin_s + complete_s))
        contender.sender.send(frame)
    while contender.subscriber.poll(1000):
        listen(0)
    gc.enable()
    return sent, arrived


def delays_ms(sent, arrived, closes_after_s):
    """`heart` is the first message of each tick, and so dates those that follow it."""
    sent = {wearer: np.array(rows).T for wearer, rows in sent.items()}
    closed_s, delays_s = {}, []
    for arrival_s, text in arrived:
        message = msgspec.json.decode(text)
        wearer = message["wearer"]
        if message["kind"] == "heart":
            signal_s, sending_s = sent[wearer]
            due_s = message["end"] - crowds.START_S + closes_after_s
            # If a packet ends just as the window is due, rounding may leave that to the next.
            first, last = signal_s.searchsorted([due_s - 1e-6, due_s + 1e-6])
            sendings_s = sending_s[first : last + 1]
            closed_s[wearer] = sendings_s[sendings_s < arrival_s].max(initial=sendings_s[0])
        if message["kind"] not in ("attention", "notice"):  # which no packet closes
            delays_s.append(arrival_s - closed_s[wearer])
    return 1e3 * np.array(delays_s)


def measure(contender, wearers, span_s, closes_after_s):
    crowd, idle_mb = crowds.chest_straps(), contender.memory_mb()
    contender.send(crowd.frames(wearers, 0, span_s[0]))
    timed_frames = list(crowd.timed_frames(wearers, *span_s))
    contender.finish()
    before_s, before_mb = contender.cpu_s(), contender.written_mb()
    sent, arrived = pace(contender, timed_frames)
    share = (contender.cpu_s() - before_s) / (span_s[1] - span_s[0])
    delays = np.percentile(delays_ms(sent, arrived, closes_after_s), [50, 99, 100])
    return (
        *(f"{delay_ms:.1f}" for delay_ms in delays),
        f"{len(arrived):,}",
        f"{share:.1%}",
        f"{contender.memory_mb():.0f} (+{contender.memory_mb() - idle_mb:.0f})",
        f"{(contender.written_mb() - before_mb) / (span_s[1] - span_s[0]):.2f}",
        answered(message for _, message in arrived),
    )


def table(sizes):
    yield (
        *("wearers", "contender", "median, ms", "99%, ms", "most, ms", "messages"),
        *("of a core", "MB (over idle)", "written, MB/s", "answered"),
    )
    for wearers in sizes:
        with hub() as contender:
            contender.send(crowds.bedtimes(wearers))
            cells = measure(contender, wearers, _HUB_SPAN_S, LOOKAHEAD_S)
        yield f"{wearers:,}", "`serve`", *cells
        with peer("peer_loop", "sleepecg") as contender:
            cells = measure(contender, wearers, _PEER_SPAN_S, crowds.ECG_PACKET_S)
        yield f"{wearers:,}", PEER, *cells
