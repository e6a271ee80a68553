"""Fetch an open data set from its publisher, resuming where an earlier try stopped."""

import hashlib
import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote
from urllib.request import Request, urlopen

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from physio_training.datasets.session import DataError, DataSet, Download

CHECKSUMS = "SHA256SUMS.txt"
_TIMEOUT_S = 30
_CHUNK_BYTES = 2**18
_log = logging.getLogger(__name__)


class _File(NamedTuple):
    url: str
    path: Path
    sha256: str | None


def download(data_set: DataSet, source: Download, folder: Path) -> None:
    """`folder` appears only once it is whole; until then the files lie beside it, hidden."""
    partial = folder.with_name(f".{folder.name}.partial")
    _log.info("%s is missing; asking %s for its size", data_set.name, source.url)
    try:
        files = [file for file in _listing(source, partial) if not file.path.exists()]
        with ThreadPoolExecutor(4) as pool:
            total_bytes = sum(pool.map(_size_bytes, files))
        _log.info(
            "downloading %s (%s): %d files, %s, into %s",
            *(data_set.name, data_set.credit.licence, len(files), decimal(total_bytes), folder),
        )
        columns = ("{task.description}", BarColumn(), DownloadColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True)) as progress:
            progress.add_task(data_set.name, total=total_bytes)
            for file in files:
                _fetch(file, progress)
        shutil.move(partial, folder)
    except (OSError, HTTPException) as error:
        raise DataError(
            f"cannot download {data_set.name} ({error}); run this again to resume, or put the set "
            f"from {data_set.credit.url} in {folder.parent}"
        ) from error


def _listing(source: Download, folder: Path) -> list[_File]:
    with urlopen(source.url + CHECKSUMS, timeout=_TIMEOUT_S) as response:
        lines = response.read().decode(errors="replace").splitlines()
    files = [
        _File(source.url + quote(name), folder / name, sha256)
        for sha256, _, name in (" ".join(line.split()).partition(" ") for line in lines)
        if re.fullmatch(source.pattern, name) and ".." not in name and not name.startswith("/")
    ]
    if not files:
        raise OSError(f"{CHECKSUMS} lists none of the set's files")
    return files + [_File(url, folder / url.rpartition("/")[2], None) for url in source.others]


def _size_bytes(file: _File) -> int:
    with urlopen(Request(file.url, method="HEAD"), timeout=_TIMEOUT_S) as response:
        return int(response.headers.get("Content-Length", 0))


def _fetch(file: _File, progress: Progress) -> None:
    part = file.path.with_name(file.path.name + ".part")
    part.parent.mkdir(parents=True, exist_ok=True)
    # One byte is fetched again, since a server refuses a range that starts at the very end.
    kept_bytes = max(part.stat().st_size - 1, 0) if part.exists() else 0
    request = Request(file.url, headers={"Range": f"bytes={kept_bytes}-"} if kept_bytes else {})
    with urlopen(request, timeout=_TIMEOUT_S) as response, part.open("ab") as out:
        out.truncate(kept_bytes if response.status == HTTPStatus.PARTIAL_CONTENT else 0)
        progress.advance(progress.task_ids[0], part.stat().st_size)
        while chunk := response.read(_CHUNK_BYTES):
            out.write(chunk)
            progress.advance(progress.task_ids[0], len(chunk))
        if response.length:
            raise OSError(f"the connection closed early in {file.path.name}")
    with part.open("rb") as content:
        if file.sha256 and hashlib.file_digest(content, "sha256").hexdigest() != file.sha256:
            part.unlink()
            raise OSError(f"{file.path.name} does not match the publisher's checksum")
    part.rename(file.path)
