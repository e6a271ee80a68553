"""The public data sets that benchmarks and tests read."""

import os
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("DATA", ROOT.parent / "shared" / "data"))
UNPACKED = Path(tempfile.gettempdir()) / f"physio-stream-data-{os.getuid()}"


def data_set(name: str) -> Path:
    """The folder of a set in `DATA`, unpacked if need be. Raises FileNotFoundError without it."""
    if (DATA / name).is_dir():
        return DATA / name
    archive = DATA / f"{name}.tar.xz"
    if not archive.exists():
        raise FileNotFoundError(f"{name} is not in {DATA}; set DATA to the folder that holds it")
    if not (UNPACKED / name).is_dir():
        UNPACKED.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=UNPACKED) as scratch, tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
            if not (UNPACKED / name).is_dir():
                (Path(scratch) / name).rename(UNPACKED / name)
    return UNPACKED / name
