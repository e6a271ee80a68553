"""The files in a folder or a zip, or one file alone, as streams that cannot expand unbounded."""

import gzip
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from physio_stream.errors import FileError
from physio_stream.sources.files import limits, reading

MAX_STREAMED_BYTES = 16 * limits.MAX_FILE_BYTES
# The XML and JSON of an account's export repeat themselves far more than samples do.
MAX_STREAMED_EXPANSION = 300
MAX_FOLDER_DEPTH = 5
MAX_FOLDER_FILES = 500_000


class Member(NamedTuple):
    """A file. `name` has no folder and no `.gz`, and `open` gives its unpacked bytes.

    `size_bytes` is its size as the folder or zip states it.
    """

    name: str
    size_bytes: int
    open: Callable[[], io.BufferedReader]

    def opening(self, length: int) -> bytes:
        """Return the file's first bytes."""
        with self.open() as file:
            return file.read(length)

    def read(self, limit_bytes: int) -> bytes:
        """Return all of the file, unless it is over `limit_bytes`."""
        with self.open() as file:
            return limits.read_all(file, limit_bytes)


def is_archive(path: Path) -> bool:
    """Tell whether `path` is a folder or is named as a zip."""
    return path.is_dir() or reading.has_suffix(path, ".zip")


@contextmanager
def members(path: Path) -> Iterator[list[Member]]:
    """Give the files in the folder or zip at `path`, in the order of their names, or that file."""
    if not reading.has_suffix(path, ".zip"):
        files = list(islice(_files_in(path), MAX_FOLDER_FILES + 1)) if path.is_dir() else [path]
        if len(files) > MAX_FOLDER_FILES:
            raise FileError(f"it holds over {MAX_FOLDER_FILES:,} files; name a folder within it")
        sized = ((file, file.stat().st_size) for file in sorted(files))
        yield [_member(f.name, size, partial(_open_file, f), _Room(size)) for f, size in sized]
        return
    with reading.parsing("the zip"):
        archive = zipfile.ZipFile(path)
    with archive:
        room = _Room(path.stat().st_size)  # one for all, since entries can share their bytes
        entries = sorted(archive.infolist(), key=lambda entry: entry.filename)
        named = ((PurePosixPath(e.filename).name, e) for e in entries if e.filename[-1:] != "/")
        yield [
            _member(name, entry.file_size, partial(_open_entry, archive, entry), room)
            for name, entry in named
            if not name.startswith(".")
        ]


def _files_in(folder: Path, depth: int = 0) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and depth < MAX_FOLDER_DEPTH:
            yield from _files_in(path, depth + 1)


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    # zipfile unpacks the other methods without regard to how much is asked for.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FileError("it is packed in an unusual way; unpack the zip first")
    return archive.open(entry)


class _Room:
    """How many more bytes may come out of a file of `packed_bytes`."""

    def __init__(self, packed_bytes: int) -> None:
        self._packed_bytes, self._taken_bytes = packed_bytes, 0

    def take(self, size_bytes: int) -> None:
        self._taken_bytes += size_bytes
        limits.check_expansion(self._taken_bytes, self._packed_bytes, MAX_STREAMED_EXPANSION)
        limits.check_size(self._taken_bytes, MAX_STREAMED_BYTES)


class _Counted(io.RawIOBase):
    def __init__(self, packed: IO[bytes], is_gzip: bool, room: _Room) -> None:
        self._packed, self._room = packed, room
        self._file = gzip.GzipFile(fileobj=packed, mode="rb") if is_gzip else packed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._file.read(len(buffer))
        self._room.take(len(block))
        buffer[: len(block)] = block
        return len(block)

    def close(self) -> None:
        self._packed.close()
        super().close()


def _member(
    name: str, size_bytes: int, open_packed: Callable[[], IO[bytes]], room: _Room
) -> Member:
    def open_unpacked() -> io.BufferedReader:
        return io.BufferedReader(_Counted(open_packed(), name.endswith(".gz"), room))

    return Member(name.removesuffix(".gz"), size_bytes, open_unpacked)
