"""A file that is dropped on the page. Commands of their own read it, away from the hub's loop."""

import asyncio
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
from aiohttp import web

from physio_stream import wire
from physio_stream.models.model import SHIPPED
from physio_stream.web.context import Context
from physio_stream.web.params import Query, answer, read_query, zone_named
from physio_stream.web.worker import start_module

MOST_FILE_MB = 200
_MOST_FILES = 4
_KEPT_S, _COMMAND_S, _STALLED_S = 3600, 900, 60
_CHUNK_BYTES = 2**18


class _Dropped(Query):
    name: str
    zone: str = ""


class _Kept(Query):
    id: str


class _Import(_Kept):
    wearer: str
    start: Annotated[str, msgspec.Meta(pattern=r"^[0-9T:-]{0,20}\Z")] = ""
    night: bool = False
    zone: str = ""


class Uploads:
    """The handlers of dropped files. `recheck` cuts a request whose token lapsed."""

    def __init__(self, context: Context, recheck: Callable[[web.Request], None]) -> None:
        self._data_dir, self._recheck = context.history.folder, recheck
        paths: list[Path] = [getattr(model, "path", SHIPPED / "-") for model in context.models]
        own = [each.parent.absolute() for each in paths if each.parent != SHIPPED]
        self._models = [f"--models={folder}" for folder in own[:1]]
        self._files: dict[str, Path] = {}
        self._one_at_a_time = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        """Return the routes of these handlers."""
        return [
            web.post("/page/file", self._analyse),
            web.post("/page/import", self._import),
            web.get("/report/file", self._get_report),
        ]

    async def close(self, _: web.Application) -> None:
        """Delete every file."""
        for key in list(self._files):
            self._delete(key)

    async def _analyse(self, request: web.Request) -> web.Response:
        dropped = read_query(request, _Dropped)
        if request.content_length is None or request.content_length > MOST_FILE_MB * 10**6:
            raise web.HTTPBadRequest(text=f"a file may have up to {MOST_FILE_MB} MB")
        async with self._one_at_a_time:
            if len(self._files) >= _MOST_FILES:
                self._delete(next(iter(self._files)))
            # Readers go by a file's name, and some by its neighbours, so it lies alone.
            name = re.sub(r"[^\w .()+-]", "_", dropped.name)[-60:].strip(" .-") or "file"
            key = secrets.token_hex(8)
            path = self._files[key] = Path(tempfile.mkdtemp(prefix="physio-stream-")) / "in" / name
            asyncio.get_running_loop().call_later(_KEPT_S, self._delete, key)
            try:
                await _receive(request, path)
                self._recheck(request)
                command = ["analyze", name, f"--report={_report_of(path)}"]
                has_report, words = await self._run(command, path, dropped.zone)
            except BaseException:
                self._delete(key)
                raise
        return answer({"id": key, "problem": "" if has_report else words})

    async def _import(self, request: web.Request) -> web.Response:
        asked = read_query(request, _Import)
        wire.check_wearer(asked.wearer)
        async with self._one_at_a_time:
            path = self._path(asked.id)
            command = ["import", path.name, f"--wearer={asked.wearer}"]
            command += [f"--data-dir={self._data_dir.absolute()}", *["--mode=night"] * asked.night]
            command += [f"--start={asked.start}"] * bool(asked.start)
            is_done, words = await self._run(command, path, asked.zone)
        if not is_done:
            raise web.HTTPBadRequest(text=words)
        return answer({"message": words})

    async def _get_report(self, request: web.Request) -> web.FileResponse:
        from physio_stream.report.document import CONTENT_POLICY  # which loads Jinja

        report = _report_of(self._path(read_query(request, _Kept).id))
        policy = f"{CONTENT_POLICY}; frame-ancestors 'self'"
        return web.FileResponse(report, headers={"Content-Security-Policy": policy})

    def _path(self, key: str) -> Path:
        if key not in self._files:
            raise web.HTTPNotFound(text="that file is no longer kept; drop it again")
        return self._files[key]

    def _delete(self, key: str) -> None:
        if path := self._files.pop(key, None):
            shutil.rmtree(path.parents[1], ignore_errors=True)

    async def _run(self, command: list[str], path: Path, zone: str) -> tuple[bool, str]:
        """Run `command` beside `path`. Return whether it succeeded, and its output or its error."""
        process = await start_module(
            *("physio_stream", *command, *self._models),
            cwd=path.parent,
            env=os.environ | {"PYTHONUTF8": "1"} | ({"TZ": zone} if zone_named(zone) else {}),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, log = await asyncio.wait_for(process.communicate(), _COMMAND_S)
        except TimeoutError:
            return False, "it takes too long to read here; use the command line"
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if not process.returncode:
            return True, output.decode(errors="replace").strip().removeprefix("[1/1] ")
        last = log.decode(errors="replace").strip().rpartition("\n")[2]
        return False, last.removeprefix("error: ") or "the file could not be read"


async def _receive(request: web.Request, path: Path) -> None:
    try:
        path.parent.mkdir()
        with path.open("wb") as file:
            while chunk := await asyncio.wait_for(request.content.read(_CHUNK_BYTES), _STALLED_S):
                await asyncio.to_thread(file.write, chunk)
    except TimeoutError:
        raise web.HTTPRequestTimeout(text="the file stopped arriving") from None
    except OSError as error:
        raise web.HTTPInsufficientStorage(text=f"cannot keep the file: {error.strerror}") from error


def _report_of(path: Path) -> Path:
    return path.parents[1] / "report.html"
