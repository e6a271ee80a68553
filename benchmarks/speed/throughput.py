"""Wearers per core: seconds of signal served per CPU second, with packets sent flat out."""

import http.client
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice
from typing import NamedTuple

from benchmarks.speed import crowds
from benchmarks.speed.contenders import HUB_LEAD_IN_S, PEER_LEAD_IN_S, answered, hub, peer

PEER = "SleepECG loop"
CYCLE_S = 300  # of mood and of the night detector, the hub's slowest schedules
_PEER_WEARER_S = 30_000
_POSTS = 5_000
_MOST_FOR_SLOW_PEERS = 200  # beyond this, filling their windows takes too long


class Trial(NamedTuple):
    """`seconds` of signal from each wearer. With `per_post`, packets go by HTTP."""

    name: str
    seconds: int
    as_json: bool = False
    per_post: int = 0


class Entry(NamedTuple):
    """One process, and the trials that follow each other in it."""

    start: Callable
    crowd: Callable
    trials: list[Trial]
    is_hub: bool = True


def entries(wearers):
    # The peers do the same work in every 5 s, so a short trial tells as much as a long one.
    peer_s, slow_s, posts_s = (
        5 * max(round(wearer_s / wearers / 5), 1)
        for wearer_s in (_PEER_WEARER_S, _PEER_WEARER_S / 6, _POSTS * crowds.ECG_PACKET_S)
    )
    peer_s, slow_s, posts_s = (min(each, CYCLE_S) for each in (peer_s, slow_s, posts_s))
    ecg = crowds.chest_straps
    loop = [Trial(PEER, peer_s), Trial(f"{PEER}, JSON", peer_s, as_json=True)]
    served = [
        Trial("`serve`", CYCLE_S),
        Trial("`serve`, JSON", CYCLE_S, as_json=True),
        Trial("`serve`, HTTP, 100 JSON packets a request", CYCLE_S, as_json=True, per_post=100),
        Trial("`serve`, HTTP, one JSON packet a request", posts_s, as_json=True, per_post=1),
    ]
    found = [
        Entry(partial(peer, "peer_loop", "sleepecg"), ecg, loop, False),
        Entry(hub, ecg, served),
        Entry(partial(hub, "--only", "heart"), ecg, [Trial("`serve --only heart`", CYCLE_S)]),
        Entry(hub, crowds.interval_straps, [Trial("`serve`, intervals only", CYCLE_S)]),
        Entry(hub, crowds.wristbands, [Trial("`serve`, wristbands", CYCLE_S)]),
        Entry(hub, crowds.rings, [Trial("`serve`, rings", CYCLE_S)]),
    ]
    if wearers <= _MOST_FOR_SLOW_PEERS:
        for name, *command in (
            ("SleepECG in ezmsg", "peer_graph", "sleepecg"),
            ("NeuroKit2 loop", "peer_loop", "neurokit2"),
        ):
            found.append(Entry(partial(peer, *command), ecg, [Trial(name, slow_s)], False))
    return found


def measure(entry, wearers):
    """For each trial: its name, wearers per core, and the messages."""
    crowd, from_s = entry.crowd(), HUB_LEAD_IN_S if entry.is_hub else PEER_LEAD_IN_S
    with entry.start() as contender:
        if entry.is_hub:
            contender.send(crowds.bedtimes(wearers))
        contender.send(crowd.frames(wearers, 0, from_s))
        for trial in entry.trials:
            frames = list(crowd.frames(wearers, from_s, from_s + trial.seconds, trial.as_json))
            from_s += trial.seconds
            if trial.per_post:
                _load_web_server(contender.http_address)
            if trial.per_post or trial is entry.trials[0]:
                contender.finish()
            before_s = contender.cpu_s()
            if trial.per_post:
                _post(contender.http_address, frames, trial.per_post)
            else:
                contender.send(frames)
            messages = contender.finish()
            yield trial.name, wearers * trial.seconds / (contender.cpu_s() - before_s), messages


def _load_web_server(address):
    with closing(http.client.HTTPConnection(address)) as connection:
        connection.request("GET", "/api/health")
        connection.getresponse().read()


def _post(address, frames, per_post):
    headers = {"Content-Type": "application/json" if per_post == 1 else "application/x-ndjson"}
    waiting = iter(frames)
    with closing(http.client.HTTPConnection(address)) as connection:
        while body := b"\n".join(islice(waiting, per_post)):
            connection.request("POST", "/api/packets", body, headers)
            response = connection.getresponse()
            answer = response.read()
            if response.status != 200:
                raise RuntimeError(answer)


def table(sizes):
    yield "wearers", "contender", "wearers per core", f"times the {PEER}", "answered"
    for wearers in sizes:
        speeds = {}
        for entry in entries(wearers):
            for name, speeds[name], messages in measure(entry, wearers):
                speed, ratio = f"{round(speeds[name], -2):,.0f}", speeds[name] / speeds[PEER]
                yield f"{wearers:,}", name, speed, f"{ratio:.2f}", answered(messages)
