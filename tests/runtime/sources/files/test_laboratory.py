"""Biopac, BrainVision, LabChart, BIDS and MATLAB."""

import gzip
import struct
import zlib

import edfio
import numpy as np
import pytest

from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, disk_arrays, limits, read_recording
from tests.runtime.sources.files import make_devices as make

WAVE = make.WAVE


def summary(recording):
    return [(track.signal, track.rate_hz, round(track.offset_s, 3)) for track in recording.tracks]


def test_biopac_channels_are_known_without_their_amplifiers(read_as):
    recording = read_as("a.acq", make.acq())
    assert (summary(recording), recording.left_out) == ([("ecg", 500, 0)], ["EMG - EMG100C"])
    np.testing.assert_allclose(recording.tracks[0].values, WAVE, atol=1e-6)
    with pytest.raises(FileError, match="cut short"):
        read_as("a.acq", make.acq()[:-800])


def with_markers(count, items):
    return make.acq()[:-16] + struct.pack("<ii", len(items), count) + items


def test_biopac_keeps_a_marker_at_every_sample(read_as):
    items = [struct.pack("<ihhhh", at, 0, 0, 0, 1) + b"R\0" for at in range(len(WAVE))]
    markers = read_as("a.acq", with_markers(len(items), b"".join(items))).markers
    assert [text for _, text in markers] == ["R"] * len(WAVE)


@pytest.mark.parametrize(
    "content",
    [
        struct.pack("<hiih", 0, 38, 1900, 258).ljust(8000, b"\0"),
        with_markers(2**31 - 1, struct.pack("<ihhhh", 0, 0, 0, 0, -13)),
    ],
    ids=["channels", "markers"],
)
def test_biopac_headers_that_lead_nowhere_are_refused(read_as, content):
    with pytest.raises(FileError, match="more channels or markers than it holds"):
        read_as("a.acq", content)


def test_a_wave_that_is_too_fast_for_a_hub_is_averaged(read_as):
    (track,) = read_as("a.acq", make.acq(period_ms=0.1)).tracks
    assert track.rate_hz == 2000
    np.testing.assert_allclose(track.values, WAVE.reshape(-1, 5).mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("orientation", ["MULTIPLEXED", "VECTORIZED"])
def test_brainvision_keeps_its_scale_pauses_and_markers(tmp_path, orientation):
    samples = np.array([[7] * 100, range(100)], "<i2")
    (tmp_path / "a.vhdr").write_text(make.vhdr("old", orientation=orientation), "cp1252")
    (tmp_path / "a.eeg").write_bytes(samples.tobytes("F" if orientation[0] == "M" else "C"))
    (tmp_path / "a.vmrk").write_text(make.VMRK)
    recording = read_recording(tmp_path / "a.eeg", Hints())
    assert summary(recording) == [("ecg", 500, 0), ("ecg", 500, 60)]
    assert recording.tracks[1].values[0] == pytest.approx(0.025)
    assert (recording.start_s, recording.left_out) == (make.START_S, ["Fp1"])
    assert recording.markers == [(pytest.approx(60.01), "go, now")]


def test_labchart_blocks_keep_their_times_and_comments(read_as):
    recording = read_as("a.txt", make.labchart() + make.labchart(46095.75))
    assert summary(recording) == [(s, 200, at) for s in ("ecg", "ppg") for at in (0, 21_600)]
    np.testing.assert_allclose(recording.tracks[2].values, -WAVE[:40], atol=1e-4)
    assert recording.markers == [(0.1, "stand up"), (21_600.1, "stand up")]
    with pytest.raises(FileError, match="export each block"):
        read_as("a.txt", make.labchart() * 2)


@pytest.mark.parametrize(("signal", "width_s"), [("ecg", 0.015), ("ppg", 0.15)])
def test_bids_cardiac_is_told_by_its_shape_with_an_inherited_sidecar(tmp_path, signal, width_s):
    wave = np.exp(-(((np.arange(2500) / 250 % 1 - 0.5) / width_s) ** 2))
    file = tmp_path / "sub-1/func/sub-1_task-a_physio.tsv.gz"
    file.parent.mkdir(parents=True)
    file.write_bytes(
        gzip.compress(("n/a\t0\n" + "".join(f"{x:.4f}\t{x:.1f}\n" for x in wave)).encode())
    )
    (tmp_path / "task-a_physio.json").write_text(make.SIDECAR)
    (tmp_path / "task-b_physio.json").write_text('{"SamplingFrequency": 1}')
    recording = read_recording(file, Hints())
    assert summary(recording) == [(signal, 250, 0), ("resp", 250, 0)]
    assert len(recording.tracks[0].values) == 2501


@pytest.mark.parametrize(
    ("variables", "hints"),
    [
        ({"Data": WAVE, "Fs": 250}, ["ecg"]),
        ({"ecg": WAVE}, [None, 250]),
        ({"ECG": WAVE, "t": np.arange(200) / 250}, []),
        ({"ecg": WAVE, "fs_ecg": 250, "fs_eeg": 500}, []),
        ({"data": {"ekg": {"v": WAVE, "fs": 250}, "note": "a"}}, []),
        (make.BIOPAC, []),
        (make.LABCHART, []),
    ],
)
def test_matlab_vectors_get_their_own_rate(read_as, variables, hints):
    recording = read_as("a.mat", make.mat(**variables), *hints)
    assert summary(recording) == [("ecg", 250, 0)]
    np.testing.assert_allclose(recording.tracks[0].values, WAVE, atol=1e-6)


def test_matlab_guesses_no_rate_and_cannot_expand_without_bound(read_as, monkeypatch):
    with pytest.raises(FileError, match="--rate"):
        read_as("a.mat", make.mat(ecg=WAVE))
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 0)
    with pytest.raises(FileError, match="would expand"):
        read_as("a.mat", make.mat(ecg=np.zeros(10**5), fs=250))


def test_a_wfdb_length_of_zero_is_an_unknown_one(tmp_path):
    (tmp_path / "a.hea").write_text("a 1 250 0\na.dat 16 200 16 0 0 0 0 II\n")
    (tmp_path / "a.dat").write_bytes((WAVE * 200).astype("<i2").tobytes())
    assert read_recording(tmp_path / "a.hea", Hints()).duration_s == 0.8


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    ("whole", "damaged"),
    [
        (struct.pack("<II", 9, 1600), struct.pack("<II", 99, 1600)),  # the type of its numbers
        (struct.pack("<III", 6, 8, 6), struct.pack("<III", 6, 8, 0x806)),  # said to be complex
        (struct.pack("<4I", 5, 8, 1, 1), struct.pack("<4I", 5, 8, 2**15, 2**15)),  # its shape
    ],
)
def test_matlab_damage_that_would_end_the_process_is_refused(read_as, whole, damaged, is_packed):
    content = make.mat(False, a={"ecg": WAVE, "fs": 250.0})
    header, variable = content[:128], content[128:].replace(whole, damaged, 1)
    if is_packed:
        variable = struct.pack("<II", 15, len(packed := zlib.compress(variable))) + packed
    with pytest.raises(FileError, match="one of its arrays"):
        read_as("a.mat", header + variable)


@pytest.mark.parametrize("name", ["a.edf", "a.hea", "a.mat"])
def test_each_format_brings_its_rates_within_a_hubs_limits(tmp_path, monkeypatch, name):
    monkeypatch.setattr(disk_arrays, "BLOCK_ROWS", 1001)
    monkeypatch.setattr(disk_arrays, "SHORT_ROWS", 1)
    ecg, belt = np.sin(np.arange(12_000) / 50), np.sin(np.arange(4.0 * 3))
    if name == "a.edf":
        signals = [edfio.EdfSignal(ecg, 3000, label="ECG"), edfio.EdfSignal(belt, 3, label="Resp")]
        edfio.Edf(signals).write(tmp_path / name)
    elif name == "a.hea":
        lines = ["a 2 3 12", "a.dat 16x1000 10000 16 0 0 0 0 ECG", "a.dat 16 10000 16 0 0 0 0 Resp"]
        (tmp_path / name).write_text("\n".join(lines))
        (1e4 * np.c_[ecg.reshape(12, -1), belt]).round().astype("<i2").tofile(tmp_path / "a.dat")
    else:
        (tmp_path / name).write_bytes(make.mat(ecg=ecg, fs_ecg=3000, resp=belt, fs_resp=3))
    recording = read_recording(tmp_path / name, Hints())
    assert summary(recording) == [("ecg", 1500, 0), ("resp", 6, 0)]
    np.testing.assert_allclose(recording.tracks[0].values, ecg.reshape(-1, 2).mean(1), atol=1e-4)
    np.testing.assert_allclose(recording.tracks[1].values, belt.repeat(2), atol=1e-4)
