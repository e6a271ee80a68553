"""`analyze`, the whole command, beside NeuroKit2's `ecg_process` on samples already in memory."""

import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import edfio
import numpy as np
import wfdb

from benchmarks.speed.contenders import COMMAND, answered
from benchmarks.speed.crowds import ECG_HZ, long_ecg

HOURS = 8
_PEER_HOURS = 0.5
# A child's peak memory starts from its parent's, so a small parent goes between.
_MEASURE = """
import resource, subprocess, sys, time
started_s = time.monotonic()
subprocess.run(sys.argv[1:], check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.monotonic() - started_s, peak / 1e6 * (1 if sys.platform == "darwin" else 1024))
"""


def write_edf(folder, ecg):
    signal = edfio.EdfSignal(ecg, ECG_HZ, label="ECG", physical_dimension="mV")
    edfio.Edf([signal]).write(folder / "ecg.edf")
    return [folder / "ecg.edf"]


def write_wfdb(folder, ecg):
    samples = ecg[:, None].astype(float)
    wfdb.wrsamp("ecg", ECG_HZ, ["mV"], ["ECG"], samples, fmt=["16"], write_dir=str(folder))
    return [folder / "ecg.hea"]


def write_column(folder, ecg):
    with (folder / "ecg.txt").open("w") as file:
        file.writelines(map("{:.3f}\n".format, ecg.tolist()))
    return [folder / "ecg.txt", "--signal", "ecg", "--rate", str(ECG_HZ)]


def write_table(folder, ecg):
    times_s = np.arange(len(ecg)) / ECG_HZ
    with (folder / "ecg.csv").open("w") as file:
        file.write("time,ecg\n")
        file.writelines(map("{:.4f},{:.3f}\n".format, times_s.tolist(), ecg.tolist()))
    return [folder / "ecg.csv"]


WRITERS = {
    "EDF": write_edf,
    "WFDB": write_wfdb,
    "text, one column": write_column,
    "text, with times": write_table,
}


def analyze(write, hours):
    """Seconds by the clock, peak megabytes, and the messages."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMMAND, "analyze", "--json", *write(Path(folder), long_ecg(hours))]
        done = subprocess.run([sys.executable, "-c", _MEASURE, *command], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    *messages, figures = done.stdout.splitlines()
    return *map(float, figures.split()), messages


def peer_s(hours):
    import neurokit2

    ecg = long_ecg(hours)
    with warnings.catch_warnings(action="ignore"):
        neurokit2.ecg_process(ecg[: 30 * ECG_HZ], sampling_rate=ECG_HZ)  # its lazy imports
        started_s = time.monotonic()
        neurokit2.ecg_process(ecg, sampling_rate=ECG_HZ)
    return time.monotonic() - started_s


def table(is_full):
    yield "", "hours", "seconds", "times NeuroKit2", "peak MB (at one hour)", "answered"
    timed_hours = HOURS if is_full else _PEER_HOURS
    hour_s = peer_s(timed_hours) / timed_hours
    scaled = "" if is_full else f", scaled from {timed_hours:g} h"
    yield f"`ecg_process`{scaled}", str(HOURS), f"{HOURS * hour_s:.0f}", "1", "", ""
    for name, hours in [*((name, HOURS) for name in WRITERS), ("EDF", 10 * HOURS)]:
        short_mb = analyze(WRITERS[name], 1)[1]
        seconds, peak_mb, messages = analyze(WRITERS[name], hours)
        ratio, memory = f"{hours * hour_s / seconds:.0f}", f"{peak_mb:.0f} ({short_mb:.0f})"
        yield name, str(hours), f"{seconds:.2f}", ratio, memory, answered(messages)
