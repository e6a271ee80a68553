"""The real commands, as processes."""

import json
import queue
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

COMMAND = (sys.executable, "-m", "physio_stream")
ANY_PORTS = (
    "--input",
    "tcp://127.0.0.1:*",
    "--output",
    "tcp://127.0.0.1:*",
    "--http",
    "127.0.0.1:0",
)
PATIENCE_S = 300  # a first start compiles every kernel; only a failing test waits this long


def run_command(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, **options)


class Process:
    """A command that runs until stopped. `log` holds the lines of its stderr so far."""

    def __init__(self, *arguments, **options):
        command = [*COMMAND, *map(str, arguments)]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)
        self.log = []
        self._unread = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                self.log.append(line)
                self._unread.put(line)
        self._unread.put(None)

    def wait_for(self, pattern):
        """The match in the next line of stderr that has one."""
        while (line := self._unread.get(timeout=PATIENCE_S)) is not None:
            if match := re.search(pattern, line):
                return match
        raise AssertionError(f"it ended without saying {pattern!r}:\n{''.join(self.log)}")

    def wait(self):
        status = self.process.wait(PATIENCE_S)
        self._reader.join()
        return status

    def stop(self, number=signal.SIGTERM):
        """Send a signal, and return the exit status."""
        self.process.send_signal(number)
        return self.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        if self.process.stdout:
            self.process.stdout.close()


class RunningHub(Process):
    """`input`, `output` and `page` are its addresses. Unless `is_lazy`, it holds no packets."""

    def __init__(self, data_dir, *arguments, is_lazy=False, **options):
        arguments = arguments if is_lazy else ("--precompile", *arguments)
        super().__init__("serve", *ANY_PORTS, "--data-dir", data_dir, *arguments, **options)
        self.data_dir = Path(data_dir)

    def wait_until_ready(self):
        self.input, self.output = self.wait_for(r"ready: input (\S+), output ([^\s,]+)").groups()
        found = re.search(r"the page is at (\S+)", "".join(self.log))
        self.page = found and found[1]

    def stored(self):
        """The messages in the store, in order. Stop the hub first to be sure of the last ones."""
        with closing(sqlite3.connect(self.data_dir / "estimates.sqlite")) as database:
            rows = database.execute("SELECT message FROM estimates ORDER BY rowid")
            return [json.loads(message) for (message,) in rows]


@contextmanager
def running_hub(*arguments, data_dir=None, **options):
    """`physio-stream serve` with extra `arguments`, on free ports; `options` go to Popen."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        RunningHub(data_dir or scratch, *arguments, **options) as hub,
    ):
        hub.wait_until_ready()
        yield hub
        hub.stop()
