"""Whatever is done to a file, it is read into sound tracks or refused with a FileError."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physio_stream.errors import FileError
from physio_stream.sources.files import read_segments
from tests.runtime.sources.files.samples import SEGMENTS, check_sound, sample_files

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


def edited(content, edits):
    for place, removed, added in edits:
        place %= len(content) + 1
        stop = place + (len(added) if removed is None else removed)
        content = content[:place] + added + content[stop:]
    return content


@pytest.mark.parametrize("examples", [300, pytest.param(5000, marks=pytest.mark.soak)])
def test_damage_gives_a_file_error_or_sound_tracks(read_as, tmp_path, examples):
    originals = sample_files()

    @settings(max_examples=examples, derandomize=examples < 1000)
    @given(st.sampled_from(sorted(originals)), EDITS, HINTS)
    def check(name, edits, hints):
        (tmp_path / "segments.csv").write_bytes(edited(SEGMENTS, edits))
        with contextlib.suppress(FileError):
            read_segments(tmp_path / "segments.csv")
        with contextlib.suppress(FileError):
            check_sound(read_as(name, edited(originals[name], edits), *hints))

    check()
