"""The data folder: private to its owner, and changed by one process at a time."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from physio_stream.errors import HubError

_OURS = (
    "estimates.sqlite",
    "keys",
    "lock",
    "mqtt-hub-name",
    "recordings",
    "reserve",
    "summaries.sqlite",
)
_log = logging.getLogger(__name__)


def make_private(folder: Path) -> None:
    """Make `folder`, or close it to other users. One that holds other files only gets a warning."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.name == "posix" and folder.stat().st_mode & 0o077:
        is_ours = all(each.name.startswith(_OURS) for each in folder.iterdir())
        if is_ours and folder.stat().st_uid == os.getuid():
            folder.chmod(0o700)
        else:
            _log.warning("others can list %s; `chmod 700` keeps them out", folder)


def create_private(path: Path) -> BinaryIO:
    """Open a new file at `path` that only its owner can read. It fails if one exists."""
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a private file that takes the place of `path` once it is whole and on disk."""
    draft = path.with_name(f"{path.name}.draft")
    draft.unlink(missing_ok=True)
    try:
        with create_private(draft) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, content: bytes) -> None:
    """Write `content` to a private file at `path`, whole or not at all."""
    with replacing(path) as file:
        file.write(content)


@contextmanager
def locked(folder: Path, advice: str) -> Iterator[None]:
    """Hold the lock on `folder`, or raise a `HubError` with `advice` if another process has it.

    The system drops the lock when its process dies, so none is ever stale.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(folder / "lock", timeout=0, mode=0o600, thread_local=False)
    try:
        make_private(folder)
        held = lock.acquire()
    except Timeout:
        raise HubError(f"another hub or command is using {folder}; {advice}") from None
    except OSError as error:
        raise HubError(
            f"cannot use the data folder {folder}: {error.strerror}; choose another --data-dir"
        ) from error
    with held:
        yield
