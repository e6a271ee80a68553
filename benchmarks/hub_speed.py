"""Wearers per core: seconds of 130 Hz ECG served per CPU second, the hub beside two peer loops.

Every contender is a process of its own that gets the same packets over TCP, flat out. Its CPU time
counts all of its threads, from the end of a lead-in that fills the windows to the last estimate.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager

import msgspec
import numpy as np
import psutil
import zmq
from scipy.signal import resample_poly

from benchmarks.data import data_set
from physio_stream import wire
from physio_stream.sources import simulator
from physio_stream.sources.files import read_recording
from physio_stream.sources.files.recording import Hints

RATE_HZ = 130
PACKET_SAMPLES = 73
START_S = 1_798_848_000.0
LEAD_IN_S = 200
ANY_PORT = "tcp://127.0.0.1:*"
PEER = "SleepECG loop"
# The records of mitdb with a mostly regular rhythm, so that the models have work to do.
RECORDS = (101, 109, 112, 115, 116, 118, 122, 205, 209, 220, 230)


def ecg_signals(seconds):
    try:
        folder = data_set("mitdb")
    except FileNotFoundError:
        beats_s = simulator.beat_times(seconds, lambda _: 72)
        return "simulated ECG", [simulator.ecg(beats_s, seconds, RATE_HZ)]
    tracks = [read_recording(folder / f"{record}.hea", Hints()).tracks[0] for record in RECORDS]
    return "mitdb ECG", [resample_poly(track.values, RATE_HZ, 360) for track in tracks]


def make_frames(signals, wearers, seconds):
    """The frames before and after the lead-in."""
    count = int((LEAD_IN_S + seconds + 3) * RATE_HZ) // PACKET_SAMPLES * PACKET_SAMPLES
    samples = [
        np.resize(np.roll(signals[index % len(signals)], -index * 997), count).astype("<f4")
        for index in range(wearers)
    ]
    lead_in, timed = [], []
    for first in range(0, count, PACKET_SAMPLES):
        offset_s = first / RATE_HZ
        for index in range(wearers):
            data = samples[index][first : first + PACKET_SAMPLES].tobytes()
            packet = wire.Packet(f"w{index}", "ecg", data, START_S + offset_s, RATE_HZ, "mV")
            (lead_in if offset_s < LEAD_IN_S + 2.5 else timed).append(wire.encode_packet(packet))
    return lead_in, timed


@contextmanager
def running(command):
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = []
            for line in process.stderr:
                said.append(line)
                if found := re.match(r"ready: input (\S+), output (\S+)", line):
                    yield psutil.Process(process.pid), *found.groups()
                    return
            raise RuntimeError("".join(said))
        finally:
            process.terminate()


def measure(command, frames, wearers, seconds, asleep):
    """Wearers per core, and the share of each kind's windows that were answered."""
    with (
        running(command) as (process, input_address, output_address),
        zmq.Context() as context,
        context.socket(zmq.PUSH) as sender,
        context.socket(zmq.SUB) as subscriber,
    ):
        subscriber.rcvhwm, subscriber.rcvtimeo = 0, 120_000
        subscriber.subscribe("")
        subscriber.connect(output_address)
        sender.connect(input_address)
        time.sleep(0.3)
        for index in range(round(asleep * wearers)):
            sender.send(wire.encode_packet(wire.Packet(f"w{index}", event="mode", value="night")))
        cpu_s = []
        for part, until_s in zip(frames, (LEAD_IN_S, LEAD_IN_S + seconds), strict=True):
            for frame in part:
                sender.send(frame)
            windows, answered = collect(subscriber, wearers, START_S + until_s)
            time.sleep(0.7)  # the hub's store writes twice a second
            cpu_s.append(sum(process.cpu_times()[:2]))
    shares = {kind: answered[kind] / count for kind, count in windows.items() if kind != "notice"}
    return wearers * seconds / (cpu_s[1] - cpu_s[0]), shares


def collect(subscriber, wearers, last_end_s):
    windows, answered = Counter(), Counter()
    while wearers:
        message = msgspec.json.decode(subscriber.recv_multipart()[1])
        windows[message["kind"]] += 1
        answered[message["kind"]] += message.get("status") == "ok"
        wearers -= message["kind"] == "heart" and message["end"] == last_end_s
    return windows, answered


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wearers", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=600, help="of signal, a multiple of 5")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--skip", default="^$", help="a pattern of contenders to leave out")
    arguments = parser.parse_args()
    source, signals = ecg_signals(LEAD_IN_S + arguments.seconds)
    frames = make_frames(signals, arguments.wearers, arguments.seconds)

    peer = [sys.executable, "-m", "benchmarks.peer_loop"]
    serve = [sys.executable, "-m", "physio_stream", "serve", "--input", ANY_PORT]
    serve += ["--output", ANY_PORT, "--http", "127.0.0.1:0", "--data-dir", "{folder}"]
    contenders = {
        "NeuroKit2 loop": ([*peer, "neurokit2", ANY_PORT, ANY_PORT], 0),
        PEER: ([*peer, "sleepecg", ANY_PORT, ANY_PORT], 0),
        "serve --only heart": ([*serve, "--only", "heart"], 0),
        "serve, all awake": (serve, 0),
        "serve, a third asleep": (serve, 1 / 3),
        "serve, all asleep": (serve, 1),
    }
    results = {name: [] for name in contenders if not re.search(arguments.skip, name)}
    for repeat in range(arguments.repeats):
        for name, runs in results.items():
            if repeat and name.startswith("NeuroKit2"):
                continue  # slow, and far from the others
            command, asleep = contenders[name]
            print(f"{name}, run {repeat + 1}", file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder:
                command = [part.replace("{folder}", folder) for part in command]
                runs.append(measure(command, frames, arguments.wearers, arguments.seconds, asleep))

    speeds = {name: statistics.median(run[0] for run in runs) for name, runs in results.items()}
    print(f"{arguments.wearers} wearers, {arguments.seconds} s each of {source}; median of runs\n")
    print(f"| contender | wearers per core | times the {PEER} | answered |\n|---|---|---|---|")
    for name, speed in speeds.items():
        shares = ", ".join(f"{kind} {share:.0%}" for kind, share in results[name][0][1].items())
        ratio = speed / speeds.get(PEER, np.nan)
        print(f"| {name} | {round(speed, -2):,.0f} | {ratio:.1f} | {shares} |")


if __name__ == "__main__":
    main()
