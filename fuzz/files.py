"""The file readers. A file is read into sound tracks, or refused with a FileError."""

import io
import logging
import tempfile
import zipfile
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, read_recording, read_segments
from tests.runtime.sources.files import make, make_devices
from tests.runtime.sources.files.samples import COMPANIONS, SEGMENTS, check_sound, sample_files

_COLUMNS = b"time,ecg [mV]\n" + b"".join(b"%.2f,%d\n" % (i / 100, i % 7) for i in range(30))
_ROWS = [
    ["time", "hr", "for"],
    *([make_devices.START.time(), hr, timedelta(1)] for hr in (60, 1.5)),
]
_ROWS.append([make_devices.START.replace(tzinfo=None), 61])
with zipfile.ZipFile(io.BytesIO(make.workbook(_ROWS))) as _book:
    _PARTS = {name: _book.read(name) for name in _book.namelist()}
_SHEET = "xl/worksheets/sheet2.xml"
_FILES = sample_files() | {"columns.csv": _COLUMNS, "segments.csv": SEGMENTS}
_FILES["sheet.xlsx"] = _PARTS[_SHEET]  # it is packed later, or the checksum would hide any change
_NAMES = list(_FILES)
_SIGNALS = (None, None, None, "ecg", "rr", "hr", "acc", "beats")
_CHANNELS = [()] * 4 + [(("2", role),) for role in ("rr", "time", "ecg", "beats")]
logging.getLogger("physio_stream.sources.files").setLevel(logging.ERROR)
_FOLDER = tempfile.TemporaryDirectory()
for _name, _content in COMPANIONS.items():
    Path(_FOLDER.name, _name).write_bytes(_content)


def check(data: bytes) -> None:
    """A byte for the file's name, one for the hints, then its content."""
    if len(data) < 2:
        return
    path = Path(_FOLDER.name, _NAMES[data[0] % len(_NAMES)])
    rate_hz, zone = 250.0 if data[1] & 8 else None, "Europe/Berlin" if data[1] & 16 else None
    hints = Hints(_SIGNALS[data[1] & 7], rate_hz, None, _CHANNELS[data[1] >> 5], zone)
    is_sheet = path.name == "sheet.xlsx"
    path.write_bytes(make_devices.zipped(_PARTS | {_SHEET: data[2:]}) if is_sheet else data[2:])
    try:
        with suppress(FileError):
            if path.name == "segments.csv":
                read_segments(path)
            else:
                check_sound(read_recording(path, hints))
    finally:
        path.unlink()


def seeds() -> list[bytes]:
    return [bytes([index, 0]) + content for index, content in enumerate(_FILES.values())]
