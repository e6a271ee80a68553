"""Long files are read in blocks and kept on disk, which must change nothing that is read."""

import mmap

import numpy as np
import pytest
import wfdb

from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, disk_arrays, read_recording
from physio_stream.sources.files.text import lines
from physio_stream.sources.replay.packetize import packets
from tests.runtime.sources.files.make import WAVE
from tests.runtime.sources.files.samples import sample_files

TIMES_S = np.arange(1000) / 130 + 2.5 * (np.arange(1000) >= 407)
TABLE = "\ufefftime;ecg\r\n" + "".join(f"{t:.4f};{x}\r\n\r\n" for t, x in np.c_[TIMES_S, WAVE])
FILES = sample_files() | {
    "timed.csv": TABLE.encode(),
    "commas.csv": TABLE.replace(".", ",").encode(),
    "acc.csv": ("t,x,y,z\n" + "".join(f"{i / 50},{x},0,1\n" for i, x in enumerate(WAVE))).encode(),
}


@pytest.fixture
def shrink(monkeypatch):
    def shrink():
        monkeypatch.setattr(disk_arrays, "BLOCK_ROWS", 37)
        monkeypatch.setattr(disk_arrays, "SHORT_ROWS", 256)
        monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 51)
        monkeypatch.setattr(lines, "SHORT_BYTES", 100)

    return shrink


def sent(recording):
    return [packet for _, packet in packets(recording, "ana", recording.start_s or 0.0, 0.5)]


@pytest.mark.parametrize("name", FILES)
def test_blocks_give_the_same_packets(name, read_as, shrink):
    whole = sent(read_as(name, FILES[name]))
    shrink()
    assert sent(read_as(name, FILES[name])) == whole


@pytest.mark.parametrize("form", ["16", "212"])
def test_a_wfdb_record_is_read_in_blocks_and_kept_on_disk(form, tmp_path, shrink):
    samples, names = np.c_[WAVE, -WAVE, 2 * WAVE][:999], ["EEG", "ECG", "Resp"]
    wfdb.wrsamp("a", 250, ["mV"] * 3, names, samples, fmt=[form] * 3, write_dir=str(tmp_path))
    whole = sent(read_recording(tmp_path / "a.hea", Hints()))
    shrink()
    recording = read_recording(tmp_path / "a.hea", Hints())
    assert all(isinstance(track.values.base, mmap.mmap) for track in recording.tracks)
    assert sent(recording) == whole


@pytest.mark.parametrize(
    ("damage", "cause"), [("oops", "line 702: 'oops' is not"), ("", "line 702 is empty")]
)
def test_a_fault_far_into_a_file_names_its_line(damage, cause, read_as, shrink):
    shrink()
    with pytest.raises(FileError, match=cause):
        read_as("a.txt", "\n".join(map(str, ["ecg", *WAVE[:700], damage, *WAVE[700:]])), None, 130)
