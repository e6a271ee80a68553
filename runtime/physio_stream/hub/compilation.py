"""Compile kernels in other processes, which leaves the hub its time and its memory."""

import functools
import gc
import logging
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil

from physio_stream.engine import Engine
from physio_stream.hub.children import lower_priority, module_command
from physio_stream.hub.rehearsal import EVERYTHING, Rehearsal, rehearsals, rehearse
from physio_stream.models.model import OnnxModel
from physio_stream.signals.kernel_compiler import import_compiler

_WORKER_BYTES = 250 * 2**20
_log = logging.getLogger(__name__)


class Compilation:
    """Fills the cache for the signals that are asked for, with one child process at a time.

    Attributes:
        ready: The signals whose kernels `engine` can load. At first they are taken to be all.
    """

    def __init__(self, engine: Engine) -> None:
        self.ready = set(EVERYTHING)
        self._engine = engine
        self._wanted: set[str] = set()
        self._compiling: set[str] = set()
        self._child: subprocess.Popen[bytes] | None = None
        self._started_s = 0.0

    def want(self, signals: Iterable[str]) -> None:
        """Have `advance` compile for those of `signals` that are not ready."""
        self._wanted |= {*signals} - self.ready

    def advance(self, may_block: bool = False) -> bool:
        """Start or end a child process if it is time, and return whether more signals are ready."""
        if not self._wanted:
            return False
        try:
            self._child = self._child or self._start()
            status = self._child.wait() if may_block else self._child.poll()
        except OSError as error:
            status = error.errno or 1
        if status is None:
            return False
        names, took_s = ", ".join(sorted(self._compiling)), time.monotonic() - self._started_s
        if status:
            _log.warning("compiling for %s failed (%d); the hub will do it itself", names, status)
        else:
            _log.info("compiled for %s in %.0f s; later starts are quick", names, took_s)
        self.ready |= self._compiling
        self._wanted -= self._compiling
        self._child = None
        return True

    def finish(self) -> None:
        """Wait until all the signals that were asked for are ready."""
        while self.advance(may_block=True):
            pass

    def close(self) -> None:
        """End the child process and its workers. The kernels that they have finished are kept."""
        if self._child is not None:
            self._child.kill()
            self._child.wait()

    def _start(self) -> "subprocess.Popen[bytes]":
        self._compiling, self._started_s = set(self._wanted), time.monotonic()
        names = ", ".join(sorted(self._compiling))
        _log.info("compiling for %s; wearers who need that wait, and lose no packet", names)
        models = tuple(m.path for m in self._engine.models if isinstance(m, OnnxModel))
        work = frozenset(self._engine.kinds), models, rehearsals(self.ready | self._wanted)
        command = module_command(__name__)
        variables = os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "OPENBLAS_NUM_THREADS": "1"}
        child = subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, process_group=0)
        lower_priority(child.pid)
        if child.stdin:
            with child.stdin as pipe:
                pickle.dump(work, pipe)
        return child


@functools.cache
def _template(kinds: frozenset[str], model_paths: tuple[Path, ...]) -> Engine:
    models = [OnnxModel(path) for path in model_paths]  # first, since they may bring kinds
    return Engine("auto", kinds, models)


def _rehearse(kinds: frozenset[str], model_paths: tuple[Path, ...], rehearsal: Rehearsal) -> None:
    rehearse(_template(kinds, model_paths), rehearsal)


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _main() -> None:
    kinds, model_paths, work = pickle.load(sys.stdin.buffer)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = min(cores, len(work), psutil.virtual_memory().available // _WORKER_BYTES)
    gc.disable()  # these processes end soon
    import_compiler()  # once, where the workers are forked
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ProcessPoolExecutor(max(workers, 1), context, _end_with_parent) as pool:
        list(pool.map(functools.partial(_rehearse, kinds, model_paths), work))


if __name__ == "__main__":
    _main()
