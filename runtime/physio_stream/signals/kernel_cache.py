"""Compile functions with numba, and keep the machine code on disk without letting it go stale."""

import functools
import gc
import hashlib
import logging
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import filelock
from numba.core import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from physio_stream.signals.kernel_compiler import Compiler, callee_type

_LONGEST_WAIT_S = 120  # for another process, which may have been suspended
_may_compile = ContextVar("may_compile", default=True)
_log = logging.getLogger(__name__)


class NotCompiled(BaseException):
    """A kernel is not in the cache. An engine would catch an `Exception`, and go on."""


@contextmanager
def loading_only() -> Iterator[None]:
    """Within this, a call that would compile a kernel raises `NotCompiled`."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function whose first call compiles it, or loads it from numba's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # numba renews a kernel when its own file changes, but not when a file that it calls into
        # does. It names the cache entry after the function, so a digest in the name renews all.
        function.__qualname__ += f"_{_shared_sources_digest()}"
        options = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, {}, options, Compiler)
        try:
            self._cache = _Cache(function)
        except RuntimeError:  # neither the package nor the user's cache folder can be written
            _warn_of_no_cache()
            with suppress(OSError, RuntimeError):
                _use_temporary_cache()
                self._cache = _Cache(function)

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return callee_type(self.py_func)

    def compile(self, signature: Any) -> Any:
        """Load or compile the version for the argument types in `signature`."""
        with global_compiler_lock:
            if signature in self.overloads:
                return self.overloads[signature].entry_point
            if loaded := self._cache.load_overload(signature, self.targetctx):
                self.add_overload(loaded)
                return loaded.entry_point
        if not _may_compile.get():
            raise NotCompiled(self.__name__)
        _say_compiling()
        with ExitStack() as stack:
            # Whoever comes second then loads what the first has compiled.
            if folder := self._cache.cache_path:
                with suppress(OSError):
                    path = Path(folder, f"{self.py_func.__module__}.{self.__name__}.lock")
                    stack.enter_context(filelock.FileLock(path, _LONGEST_WAIT_S))
            # The compiler makes millions of objects, and searching them for cycles adds a tenth.
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            return super().compile(signature)


class _Entries(CompileResultCacheImpl):  # type: ignore[misc]
    def reduce(self, result: Any) -> tuple[Any, ...]:
        # Loading would import the module of each numba function that is called, for its constants.
        *rest, environments = super().reduce(result)
        return *rest, tuple(each for each in environments if each.consts)


class _Cache(FunctionCache):  # type: ignore[misc]
    _impl_class = _Entries

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import its whole compiler, and SciPy's BLAS with it.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError:
            _warn_of_no_cache()


@functools.cache
def _shared_sources_digest() -> str:
    package = Path(__file__).parents[1]
    paths = sorted([*package.glob("signals/**/*.py"), *package.glob("features/**/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


@functools.cache
def _use_temporary_cache() -> object:
    """Give this process and its children a folder to share. The result keeps it until the exit."""
    folder = tempfile.TemporaryDirectory(prefix="physio-stream-kernels-")
    config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = folder.name
    return folder


@functools.cache
def _say_compiling() -> None:
    if sys.stderr and sys.stderr.isatty():
        _log.info("compiling the code for these signals, which is done once after an install")


@functools.cache
def _warn_of_no_cache() -> None:
    _log.warning(
        "compiled code cannot be kept, so each start is slow; "
        "set NUMBA_CACHE_DIR to a folder that this user can write"
    )
