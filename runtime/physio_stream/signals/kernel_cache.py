"""Compile functions with numba, and keep the machine code on disk without letting it go stale."""

import functools
import gc
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.registry import CPUDispatcher

from physio_stream.signals.kernel_compiler import Compiler, callee_type


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function whose first call compiles it, or loads it from numba's cache."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # numba renews a kernel when its own file changes, but not when a file that it calls into
        # does. It names the cache entry after the function, so a digest in the name renews all.
        function.__qualname__ += f"_{_shared_sources_digest()}"
        options = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        super().__init__(function, {}, options, Compiler)
        try:
            self.enable_caching()
        except RuntimeError:  # neither the package nor the user's cache folder can be written
            _warn_of_no_cache()

    @functools.cached_property
    def _numba_type_(self) -> Any:
        return callee_type(self.py_func)

    def compile(self, signature: Any) -> Any:
        """Load or compile the version for the argument types in `signature`."""
        # The compiler makes millions of objects, and searching them for cycles adds a tenth.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


@functools.cache
def _shared_sources_digest() -> str:
    package = Path(__file__).parents[1]
    paths = sorted([*package.glob("signals/**/*.py"), *package.glob("features/**/*.py")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


@functools.cache
def _warn_of_no_cache() -> None:
    logging.getLogger(__name__).warning(
        "compiled code cannot be kept, so each start is slow; "
        "set NUMBA_CACHE_DIR to a folder that this user can write"
    )
