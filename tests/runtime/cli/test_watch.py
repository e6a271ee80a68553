"""The `watch` command, against a real hub."""

import json
import os
import select
import signal
import subprocess
import threading

import pytest

from physio_stream import Sender
from tests.support import Process, running_hub
from tests.support.signals import T0


@pytest.fixture(scope="module")
def hub():
    with running_hub("--only", "heart,beat") as hub:
        yield hub


def test_watch_prints_json_and_leaves_quietly_when_its_pipe_closes(hub):
    arguments = "watch", "--json", "--wearer", "ed", "--from", hub.output
    with Process(*arguments, stdout=subprocess.PIPE) as watch, Sender("ed", hub.input) as sender:
        watch.wait_for("watching|waiting")
        stop = threading.Event()

        def keep_marking():
            while not stop.wait(0.05):
                sender.event("marker", "hello")

        marking = threading.Thread(target=keep_marking)
        marking.start()
        try:
            assert json.loads(watch.process.stdout.readline())["wearer"] == "ed"
            watch.process.stdout.close()
            watch.wait()
        finally:
            stop.set()
            marking.join()
    assert len(watch.log) == 1


def test_watch_prints_beats_when_asked(hub):
    arguments = "watch", "--wearer", "gus", "--only", "beat", "--from", hub.output
    with Process(*arguments, stdout=subprocess.PIPE) as watch, Sender("gus", hub.input) as sender:
        lines = watch.process.stdout
        assert hub.output in lines.readline()
        for index in range(100):
            sender.send("rr", [800.0] * 25, t=T0 + 20 * index)
            if select.select([lines], [], [], 0.1)[0]:
                break
        watch.stop()
        assert "gus  beat: 800 ms\n" in lines.read()


@pytest.mark.parametrize(
    ("only", "words"),
    [((), (b"wearer", b"stress")), (("--only", "heart,workload"), (b"flo  heart: ",))],
)
def test_a_terminal_gets_a_table_unless_that_lacks_a_kind(hub, only, words):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "120", "LINES": "30"}
    arguments = "watch", "--wearer", "flo", "--from", hub.output, *only
    with (
        Process(*arguments, stdout=terminal, env=environment) as watch,
        Sender("flo", hub.input) as sender,
    ):
        os.close(terminal)
        watch.wait_for("watching|waiting")
        shown = b""
        for index in range(600):
            sender.send("rr", [800.0] * 25, t=T0 + 20 * index)
            if select.select([screen], [], [], 0.1)[0]:
                shown += os.read(screen, 65536)
            if b"75 bpm" in shown:
                break
        assert all(word in shown for word in (*words, b"flo", b"75 bpm"))
        assert watch.stop(signal.SIGINT) in (0, 130)
    os.close(screen)
    assert len(watch.log) == 1
