"""Trackers' exports, as nights and as readings. They get true checksums, or none would be read."""

import logging
import struct
import tempfile
from contextlib import suppress
from pathlib import Path

from fitdecode.utils import compute_crc

from fuzz import SEPARATOR
from physio_stream.analysis.importing import _as_messages
from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, read_recording
from physio_stream.sources.files.nights import read_nights
from tests.runtime.cli.test_import import EXPORTS
from tests.runtime.sources.files import make_devices
from tests.runtime.sources.files.samples import check_sound, sample_files

_SAMPLES = sample_files()
_EXPORTS = [
    *({name: text.encode() for name, text in files.items()} for files in EXPORTS.values()),
    *({name: _SAMPLES[name]} for name in ("a.fit", "IBI.csv", *make_devices.tracker_files())),
    {name: _SAMPLES[name] for name in ("monitor.fit", "swim.fit", "247ohr.json")},
    {"EDA.csv": _SAMPLES["EDA.csv"], "tags.csv": b"1738324800.75\n"},
]
_NAMES = sorted({name for files in _EXPORTS for name in files})
_FOLDER = tempfile.TemporaryDirectory()
logging.getLogger("physio_stream").setLevel(logging.ERROR)


def check(data: bytes) -> None:
    """Each step is a byte for a file's name, then its content. All the files go into one zip."""
    files = {_NAMES[step[0] % len(_NAMES)]: step[1:] for step in data.split(SEPARATOR) if step}
    files |= {name: _sealed_fit(files[name]) for name in files if name.endswith(".fit")}
    path = Path(_FOLDER.name, "export.zip")
    path.write_bytes(make_devices.zipped(files))
    with suppress(FileError):
        for night in _as_messages(read_nights([path], "Europe/Berlin"), "ana", path.name):
            assert 0 <= night.start < night.end <= night.start + 86400
    with suppress(FileError):
        check_sound(read_recording(path, Hints()))


def _sealed_fit(content: bytes) -> bytes:
    messages = content[12:-2]
    content = content[:4] + struct.pack("<I", len(messages)) + b".FIT" + messages
    return content + struct.pack("<H", compute_crc(content))


def seeds() -> list[bytes]:
    return [
        SEPARATOR.join(bytes([_NAMES.index(name)]) + content for name, content in files.items())
        for files in _EXPORTS
    ]
