"""A file of each format for the fuzzers to damage, and what must hold of any reading."""

import gzip
import math

import numpy as np

from tests.runtime.sources.files import make, make_devices

SEGMENTS = b"person,start,end,label\na,0,60.5,rest\nb,31/01/2025 12:00,2025-01-31 12:05,task\n"
# Files that lie beside one that is damaged.
COMPANIONS = {
    "f.dat": b"rr\n800\n900\n",
    "g.hea": b"g 0 250\n",
    "v.eeg": bytes(range(240)),
    "m.eeg": bytes(range(240)),
    "m.vhdr": make_devices.vhdr("m").encode(),
    "sub-1_physio.tsv": b"1\t2\n3\t5\n" * 60,
}


def sample_files():
    ecg = ("ECG", 100, ["ecg"], np.arange(30) / 100, make.WAVE[:30])
    intervals = ("RR", 0, [""], [1, 1.9], [800, 900])
    pulses = [f"{990 + i};{i % 3 // 2}" for i in range(30)]
    files = {
        "a.edf": make.edf(),
        "a.bdf": make.edf(is_bdf=True),
        "a.xdf": make.xdf(ecg, intervals, ("Markers", 0, [""], [0.1], ["go"])),
        "a.fit": make.fit([(0, 70), 800, 900, (60, 90), 600, (61, 91)]),
        "a.avro": make.avro("null"),
        "b.avro": make.avro(),
        "a.zip": make.e4_zip(),
        "IBI.csv": f"{make.START_S}.0, IBI\n1.5,0.8\n2.4,0.9\n9.0,0.7\n",
        "EDA.csv": f"{make.START_S}.0\n4.0\n0.5\n0.6\n",
        "f.hea": "f 1 250 4 12:00:00 31/01/2025\nf.dat 16 200 16 0 0 0 0 ECG\n",
        "g.atr": b"\xc8\x04" * 5 + b"\0\0",
        "apple.csv": make.apple_watch(),
        "opensignals.txt": make.opensignals(),
        "shimmer.csv": make.shimmer(),
        "a.hrm": make.hrm(),
        "ecg.txt": make.polar_logger("ecg [uV]", range(30), 130),
        "ppi.txt": make.polar_logger("PP-interval [ms];blocker", pulses, 1),
        "oximeter.csv": 'Time,SpO2(%),PR(bpm),note\n"11:59:58PM Mar 14, 2026",95,--,"a\nb"\n'
        '"12:00:02AM Mar 15, 2026",96,61,\n',
        "dated.csv": "date,time,hr\n10/25/2026,02:59:56,60\n10/25/2026,02:59:58,60\n"
        "10/25/2026,02:00:00,61\n10/25/2026,02:00:02,61\nTotal,,242\n",
        "lists.csv": "time,hr,rr\n2,84,720;728\n3,84,\n4,84,709;694\n",
        "frames.csv": "time,ecg\n"
        + "".join(f"{'' if i % 5 else i / 100},{i % 7}\n" for i in range(30)),
        "row.csv": "rr," + ",".join(str(800 + 37 * i % 90) for i in range(30)),
        "raw_hr_hr.csv": 'start,duration,value\n2026-03-15T01:08:00+01:00,"[60,30]","[61,62]"\n',
        "rr.csv.gz": gzip.compress("rr\n800\n900\n".encode("utf-16"), mtime=0),
        "rr.xlsx": make.workbook([["rr"], [800], [900.5]]),
        "held.csv": "rr\n" + "".join(f"{800 + 37 * i % 90}\n" * 4 for i in range(25)),
        "open.csv": "time,rr\n1,720,728\n2,709\n3,700,694\n",
        "flow.csv": "Name,Date,Start time\nA,14-03-2026,23:00:00\nSample rate,Time,HR (bpm)\n"
        "1,00:00:00,60\n,00:00:01,61\n",
        "days.csv": "time,hr\n" + "".join(f"{46095 + i / 86400:.8f},60\n" for i in range(4)),
        "minutes.csv": "time,hr\n" + "".join(f"14.03.26 23:0{i // 3},60\n" for i in range(9)),
        "rr.txt": "\n".join(str(800 + 37 * i % 90) for i in range(30)),
    } | make_devices.sample_files()
    return {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}


def check_sound(recording):
    assert recording.tracks
    assert all(math.isfinite(marker.offset_s) for marker in recording.markers)
    for track in recording.tracks:
        assert len(track.values)
        assert 0 <= track.offset_s < math.inf
        assert not np.isinf(track.values).any()
