"""python -m fuzz TARGET [SECONDS]: search for inputs that crash or hang. They go to runs/fuzz/."""

import gc
import hashlib
import importlib
import os
import sys
import warnings
from pathlib import Path
from types import FunctionType

import atheris

from physio_stream.signals.kernel_cache import Kernel


def instrument_runtime() -> None:
    """All but the kernels: numba cannot compile instrumented bytecode."""
    objects = gc.get_objects()
    kernels = {each.py_func for each in objects if type(each) is Kernel}
    for function in objects:
        is_ours = (
            type(function) is FunctionType and "physio_stream" in function.__code__.co_filename
        )
        if is_ours and function not in kernels:
            atheris.instrument_func(function)


def main(name: str, seconds: str = "600") -> None:
    target = importlib.import_module(f"fuzz.{name}")
    folder = Path(os.environ.get("FUZZ_DIR", "runs/fuzz"), name)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in target.seeds():
        (folder / "corpus" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
        target.check(seed)  # compiling must not count as a hang
    warnings.simplefilter("error", RuntimeWarning)  # a user would see it
    instrument_runtime()
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={folder}/", "-max_len=8192"]
    options += ["-timeout=30", "-rss_limit_mb=2048", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *options, str(folder / "corpus")], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
