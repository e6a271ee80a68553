"""Install as a user would, outside the checkout, and check that everything works from there.

The wheel is built from the working tree, and the git URL installs the last commit.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = ROOT / "runtime" / "physio_stream"
ADDRESSES = (
    "--input",
    "tcp://127.0.0.1:*",
    "--output",
    "tcp://127.0.0.1:*",
    "--http",
    "127.0.0.1:0",
)
ECG = ("ecg.txt", "--signal", "ecg", "--rate", "130")
TIMEOUT_S = 600
WRITE_ECG = """
import importlib.util, numpy
from physio_stream.sources import simulator
assert importlib.util.find_spec("torch") is None, "torch is installed"
numpy.savetxt("ecg.txt", simulator.chest_strap(600).tracks[0].values, "%.4f")
"""
# A kernel of signals/rr_cleaning.py that calls `time_at` in signals/stage.py.
CALL_ACROSS_FILES = """
import numpy
from physio_stream.signals.rr_cleaning import COLUMNS, grade_beats, new_state
beats = numpy.zeros((2, COLUMNS))
grade_beats(new_state(), numpy.zeros((1, 4)), (0.0, 0.0, 1.0, 1.0), beats, 0)
print(beats[0, 0])
"""
# Root writes to read-only files, unless it gives up that power.
AS_PLAIN_USER = ("setpriv", "--bounding-set=-all", "--inh-caps=-all") if os.geteuid() == 0 else ()


def check(holds: object, claim: str) -> None:
    print(f"{'ok' if holds else 'FAILED'}: {claim}", flush=True)
    if not holds:
        sys.exit(1)


def pip(*arguments: str | Path) -> None:
    quietly = ("-m", "pip", "-q", "--disable-pip-version-check")
    subprocess.run([sys.executable, *quietly, *arguments], check=True)


def build_wheel(source: Path, folder: Path) -> Path:
    pip("wheel", "--no-deps", "--wheel-dir", folder, source)
    return next(folder.glob("*.whl"))


class Install:
    """A fresh environment, with a home folder of its own to work in."""

    def __init__(self, folder: Path, what: str | Path) -> None:
        self.venv, self.home = folder / "venv", folder / "home"
        self.home.mkdir(parents=True)
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.venv], check=True)
        self.add(what)
        self.package = next(self.venv.glob("lib/*/site-packages/physio_stream"))
        self.variables = {"PATH": os.environ["PATH"], "HOME": str(self.home)}

    def add(self, what: str | Path) -> None:
        pip("--python", self.venv / "bin" / "python", "install", what)

    def start(self, program: str, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*AS_PLAIN_USER, self.venv / "bin" / program, *arguments],
            cwd=self.home,
            env=self.variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, program: str, *arguments: str) -> str:
        with self.start(program, *arguments) as process:
            output = process.communicate()[0]
        if process.returncode:
            check(False, f"{program} {' '.join(arguments)} runs; it printed:\n{output}")
        return output

    @contextmanager
    def hub(self, *command: str) -> Iterator[str]:
        """Run a hub, and yield all that it prints until it is ready."""
        with self.start("physio-stream", *command, *ADDRESSES) as process:
            assert process.stdout is not None
            try:
                output = ""
                while "ready: input" not in output and (line := process.stdout.readline()):
                    output += line
                if "ready: input" not in output:
                    check(False, f"{command[0]} starts; it printed:\n{output}")
                threading.Thread(target=process.stdout.read, daemon=True).start()
                yield output
            finally:
                process.send_signal(signal.SIGINT)
                process.wait(TIMEOUT_S)


def find(pattern: str, text: str) -> str:
    return str(re.findall(pattern, text)[0])


def fetch(hub_output: str, path: str) -> bytes:
    page = find(r"the page is at (http://[\d.:]+)", hub_output)
    with urllib.request.urlopen(f"{page}/{path}", timeout=TIMEOUT_S) as response:
        return bytes(response.read())


def publishes_stress(hub_output: str) -> bool:
    deadline_s = time.monotonic() + TIMEOUT_S
    while b'kind="stress",status="ok"' not in fetch(hub_output, "metrics"):
        if time.monotonic() > deadline_s:
            return False
        time.sleep(0.5)
    return True


def check_commands(install: Install, name: str) -> None:
    install.run("python", "-c", WRITE_ECG)
    shipped = {path.name for path in PACKAGE.rglob("*.onnx")}
    installed = {path.name for path in install.package.rglob("*.onnx")}
    check(installed == shipped, f"{name}: has the {len(shipped)} models, and no torch")
    output = install.run("physio-stream", "analyze", *ECG, "--json", "--report", "report.html")
    messages = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    kinds = {message["kind"] for message in messages if message["status"] == "ok"}
    has_report = (install.home / "report.html").is_file()
    check(kinds >= {"heart", "stress"} and has_report, f"{name}: analyze, with a report")
    with install.hub("serve") as output:
        address = find(r"ready: input (\S+),", output)
        install.run("physio-stream", "replay", *ECG, "--speed", "0", "--to", address)
        check(publishes_stress(output), f"{name}: serve")
        files = (PACKAGE / "web" / "static").iterdir()
        paths = ["", "page/view", *(f"static/{f.name}" for f in files if f.suffix != ".html")]
        check(all(fetch(output, path) for path in paths), f"{name}: the page and its files")
    with install.hub("demo") as output:
        check(publishes_stress(output), f"{name}: demo")


@contextmanager
def read_only(folder: Path) -> Iterator[None]:
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", folder], check=True)


def check_read_only(install: Install) -> None:
    install.variables |= {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    with read_only(install.venv):
        with read_only(install.home):
            output = install.run("python", "-c", CALL_ACROSS_FILES)
            check("NUMBA_CACHE_DIR" in output, "with nowhere to write, kernels run, with advice")
        with install.hub("serve") as output:
            check("saved" not in output, "read-only: a hub serves before it has compiled")
        with install.hub("serve", "--precompile") as output:
            check(f"data saved to '{install.home}" in output, "read-only: --precompile compiles")
        with install.hub("serve", "--precompile") as output:
            check("data loaded" in output and "compiling" not in output, "read-only: only once")
    del install.variables["NUMBA_DEBUG_CACHE"]


def check_freshness(install: Install, folder: Path) -> None:
    def result() -> float:
        return float(install.run("python", "-c", CALL_ACROSS_FILES))

    before = result()
    _replace(install.package / "signals" / "stage.py", "return ticks[1]", "return 1 + ticks[1]")
    check(result() == before + 1, "an edit to a kernel renews its callers in other files")
    newer = folder / "source"
    shutil.copytree(ROOT, newer, ignore=shutil.ignore_patterns(".*", "__*__", "data", "runs"))
    stage = newer / "runtime" / "physio_stream" / "signals" / "stage.py"
    _replace(stage, "return ticks[1]", "return 2 + ticks[1]")
    _replace(newer / "pyproject.toml", '\nversion = "', '\nversion = "1!')
    install.add(build_wheel(newer, folder / "wheel"))
    check(result() == before + 2, "so does an upgrade")


def _replace(path: Path, old: str, new: str) -> None:
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = build_wheel(ROOT, scratch / "built")
        install = Install(scratch / "wheel", wheel)
        check_read_only(install)
        with read_only(install.venv):
            check_commands(install, "wheel")
        check_freshness(install, scratch / "upgrade")
        check_commands(Install(scratch / "git", f"git+{ROOT.as_uri()}"), "git URL")


if __name__ == "__main__":
    main()
