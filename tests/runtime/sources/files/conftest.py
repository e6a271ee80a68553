import pytest

from physio_stream.sources.files import Hints, read_recording
from tests.runtime.sources.files.samples import COMPANIONS


@pytest.fixture(scope="session")
def read_as(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, content in COMPANIONS.items():
        (folder / name).write_bytes(content)

    def read_as(name, content, *hints):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(folder / name, Hints(*hints))

    return read_as
