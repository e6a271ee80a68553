"""The hub and its peers, each a process of its own on loopback, with a sender and a subscriber."""

import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import psutil
import zmq

COMMAND = [sys.executable, "-m", "physio_stream"]
HUB_LEAD_IN_S = 303  # every kind is then past its warm-up
PEER_LEAD_IN_S = 63
_ANY_PORT = "tcp://127.0.0.1:*"
_REST_S = 0.6  # the hub's store writes twice a second
_PATIENCE_S = 1200  # a thousand nights take a slow machine over five minutes to read


@dataclass
class Contender:
    process: psutil.Process
    sender: zmq.Socket
    subscriber: zmq.Socket
    http_address: str | None
    folder: str
    ready_after_s: float

    def cpu_s(self):
        """Of all its threads."""
        return sum(self.process.cpu_times()[:2])

    def memory_mb(self):
        return self.process.memory_info().rss / 1e6

    def written_mb(self):
        """To disk; macOS does not say."""
        return self.process.io_counters().write_bytes / 1e6 if psutil.LINUX else float("nan")

    def send(self, frames):
        send = super(zmq.Socket, self.sender).send  # the compiled method, to outrun any contender
        for frame in frames:
            send(frame)

    def finish(self):
        """Wait until it rests, and return what it has published."""
        for _ in range(round(_PATIENCE_S / _REST_S)):
            before_s = self.cpu_s()
            time.sleep(_REST_S)
            if self.cpu_s() - before_s < 0.025:
                return list(self.waiting())
        raise TimeoutError("the contender never came to rest")

    def waiting(self):
        receive = self.subscriber.recv
        while True:
            try:
                receive(zmq.NOBLOCK)
            except zmq.Again:
                return
            yield receive()


@contextmanager
def hub(*options, is_lazy=False):
    options = options if is_lazy else ("--precompile", *options)
    with tempfile.TemporaryDirectory() as folder:
        places = ["--input", _ANY_PORT, "--output", _ANY_PORT, "--http", "127.0.0.1:0"]
        with _running([*COMMAND, "serve", *places, "--data-dir", folder, *options], folder) as it:
            yield it


def peer(module, detector):
    command = [sys.executable, "-m", f"benchmarks.speed.{module}", detector, _ANY_PORT, _ANY_PORT]
    return _running(command, "")


@contextmanager
def _running(command, folder):
    started_s = time.monotonic()
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process,
        zmq.Context() as context,
        context.socket(zmq.PUSH) as sender,
        context.socket(zmq.SUB) as subscriber,
    ):
        try:
            printed = ""
            while not (ready := re.search(r"ready: input (\S+), output (\S+)", printed)):
                if not (line := process.stderr.readline()):
                    raise RuntimeError(printed)
                printed += line
            ready_after_s = time.monotonic() - started_s
            sender.linger, sender.sndhwm, sender.sndtimeo = 0, 100_000, 1000 * _PATIENCE_S
            sender.connect(ready[1])
            subscriber.rcvhwm = 0
            subscriber.subscribe("")
            subscriber.connect(ready[2])
            time.sleep(0.2)
            page = re.search(r"the page is at http://([\d.:]+)", printed)
            watched = psutil.Process(process.pid)
            yield Contender(watched, sender, subscriber, page and page[1], folder, ready_after_s)
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()


def answered(messages):
    """The share of each kind's windows that got a value, in words."""
    windows, answers = Counter(), Counter()
    for message in map(msgspec.json.decode, messages):
        windows[message["kind"]] += 1
        answers[message["kind"]] += message.get("status") == "ok"
    del windows["notice"]
    return ", ".join(f"{kind} {answers[kind] / windows[kind]:.0%}" for kind in sorted(windows))
