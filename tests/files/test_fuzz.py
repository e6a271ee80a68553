"""Whatever is done to a file, it is read into sound tracks or refused with a FileError."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physio_stream.errors import FileError
from physio_stream.sources.files import read_segments

TOKENS = [b"", b"\n", b",", b";", b"\t", b'"', b"-", b"0", b"nan", b"inf", b"e308", b"9" * 20]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 1500) | st.integers(0, 20_000),
        st.sampled_from([None, 0, 1, 7, 10**6]),  # bytes to remove; None overwrites
        st.sampled_from(TOKENS) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=4,
)
HINTS = st.just(()) | st.tuples(
    st.sampled_from([None, "ecg", "rr", "hr", "acc", "beats"]), st.sampled_from([None, 250.0])
)
SEGMENTS = b"person,start,end,label\na,0,60.5,rest\nb,31/01/2025 12:00,2025-01-31 12:05,task\n"


@pytest.fixture(scope="module")
def originals(make):
    ecg = ("ECG", 100, ["ecg"], np.arange(30) / 100, make.wave[:30])
    intervals = ("RR", 0, [""], [1, 1.9], [800, 900])
    pulses = [f"{800 + i};{i % 3 // 2}" for i in range(30)]
    files = {
        "a.edf": make.edf(),
        "a.bdf": make.edf(is_bdf=True),
        "a.xdf": make.xdf(ecg, intervals, ("Markers", 0, [""], [0.1], ["go"])),
        "a.fit": make.fit([(0, 70), 800, 900, (60, 90), 600, (61, 91)]),
        "a.avro": make.avro("null"),
        "b.avro": make.avro(),
        "a.zip": make.e4_zip(),
        "IBI.csv": f"{make.start_s}.0, IBI\n1.5,0.8\n2.4,0.9\n9.0,0.7\n",
        "EDA.csv": f"{make.start_s}.0\n4.0\n0.5\n0.6\n",
        "f.hea": "f 1 250 4 12:00:00 31/01/2025\nf.dat 16 200 16 0 0 0 0 ECG\n",
        "apple.csv": make.apple_watch(),
        "opensignals.txt": make.opensignals(),
        "shimmer.csv": make.shimmer(),
        "a.hrm": make.hrm(),
        "ecg.txt": make.polar_logger("ecg [uV]", range(30), 130),
        "ppi.txt": make.polar_logger("PP-interval [ms];blocker", pulses, 1),
        "rr.txt": "\n".join(str(800 + 37 * i % 90) for i in range(30)),
    }
    return {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}


def edited(content, edits):
    for place, removed, added in edits:
        place %= len(content) + 1
        stop = place + (len(added) if removed is None else removed)
        content = content[:place] + added + content[stop:]
    return content


@pytest.mark.parametrize("examples", [300, pytest.param(5000, marks=pytest.mark.soak)])
def test_damage_gives_a_file_error_or_sound_tracks(originals, read_as, tmp_path, examples):
    read_as("f.dat", b"rr\n800\n900\n")

    @settings(max_examples=examples, derandomize=examples < 1000)
    @given(st.sampled_from(sorted(originals)), EDITS, HINTS)
    def check(name, edits, hints):
        (tmp_path / "segments.csv").write_bytes(edited(SEGMENTS, edits))
        with contextlib.suppress(FileError):
            read_segments(tmp_path / "segments.csv")
        with contextlib.suppress(FileError):
            recording = read_as(name, edited(originals[name], edits), *hints)
            assert recording.tracks
            assert all(math.isfinite(marker.offset_s) for marker in recording.markers)
            for track in recording.tracks:
                assert len(track.values)
                assert 0 <= track.offset_s < math.inf
                assert not np.isinf(track.values).any()

    check()
