"""Files as oximeters, trackers and laboratory programs write them."""

import io
import json
import struct
import zipfile
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from fitdecode.utils import compute_crc
from scipy.io import savemat

from tests.runtime.sources.files.make import FIT_EPOCH_S

START = datetime(2026, 3, 14, 23, 0, tzinfo=UTC)
START_S = int(START.timestamp())
CLOCK = START.timetuple()[:6]
WAVE = np.sin(np.arange(200) / 5)
OXIMETRY = [(97, 60), (96, 61), None, (95, 130)]


def contec(clock=CLOCK, lead=b""):
    rows = b"".join(lead + bytes(each or (127, 255)) for each in OXIMETRY)
    return struct.pack("<II848xI196x7I", 856, 1, 1, *clock, len(OXIMETRY)) + rows


def spo2_review():
    rows = b"".join(bytes((each or (0, 0))[::-1]) for each in OXIMETRY)
    return struct.pack("<3H2x36s", 44, 2, 4, "03/14/26 23:00:00".encode("utf-16-le")) + rows


def wellue(version=3, period_s=4):
    tail = bytes(1 if version == 6 else 3)
    rows = b"".join(bytes(each or (255, 255)) + tail for each in OXIMETRY)
    return struct.pack("<HH5BIH25x", version, *CLOCK, 40 + len(rows), 4 * period_s) + rows


def ring_s():
    rows = b"".join(bytes([*(each or (255, 255)), 0]) for each in OXIMETRY)
    return b"\x01\x03\0\0\0\0\0\0\x04\0" + rows + struct.pack("<8xIIB31x", START_S, 4, 1)


def apple(records, prolog=""):
    """A record is its type, first and last second, value and source."""

    def date(offset_s):
        when = (START + timedelta(seconds=offset_s)).astimezone(timezone(timedelta(hours=-5)))
        return f"{when:%Y-%m-%d %H:%M:%S %z}"

    lines = [
        f'<Record type="HKQuantityTypeIdentifier{kind}" sourceName="{source}" '
        f'startDate="{date(first)}" endDate="{date(last)}" value="{value}">'
        '<MetadataEntry key="a" value="1"/></Record>\n'
        for kind, first, last, value, source in records
    ]
    return f'<?xml version="1.0"?>\n{prolog}<HealthData locale="en">\n{"".join(lines)}</HealthData>'


def tcx(seconds=range(0, 181, 10)):
    points = "".join(
        f"<Trackpoint><Time>{(START + timedelta(seconds=s)).isoformat()}</Time>"
        "<AltitudeMeters>9</AltitudeMeters><HeartRateBpm><Value>150</Value></HeartRateBpm>"
        "<Extensions><x:TPX><x:RunCadence>85</x:RunCadence></x:TPX></Extensions></Trackpoint>"
        for s in seconds
    )
    return (
        '  <?xml version="1.0"?><TrainingCenterDatabase xmlns="urn:a" xmlns:x="urn:b"><Lap>'
        f"<AverageHeartRateBpm><Value>99</Value></AverageHeartRateBpm><Track>{points}</Track>"
        "</Lap></TrainingCenterDatabase>"
    )


GPX = (
    '<gpx xmlns:g="urn:a"><trk><trkpt lat="0" lon="0"><time>2026-03-14T23:00:00Z</time>'
    "<extensions><g:TrackPointExtension><g:hr>61</g:hr></g:TrackPointExtension></extensions>"
    "</trkpt></trk></gpx>"
)
FITBIT_RATES = json.dumps([{"dateTime": "03/14/26 23:00:00", "value": {"bpm": 61}}])
FITBIT_STEPS = json.dumps([{"dateTime": "03/14/26 23:00:00", "value": "40"}])
FITBIT_SPO2 = "timestamp,value\n2026-03-14T23:00:00Z,95.5\n2026-03-14T23:01:00Z,50.0\n"
FITBIT_API = json.dumps(
    {
        "activities-heart": [{"dateTime": "2026-03-14"}],
        "activities-heart-intraday": {"dataset": [{"time": "23:00:00", "value": 61}]},
    }
)
_POLAR_RATES = [{"dateTime": "2026-03-15T00:00:00.000", "value": 61}, {"dateTime": "2026-03-15"}]
POLAR_TRAINING = json.dumps(
    {"timeZoneOffset": 60, "exercises": [{"samples": {"heartRate": _POLAR_RATES, "speed": []}}]}
)
_POLAR_DAY = {"date": "2026-03-14", "samples": [{"heartRate": 61, "secondsFromDayStart": 82800}]}
POLAR_DAYS = json.dumps({"deviceDays": [_POLAR_DAY]})
WITHINGS = 'start,duration,value\n2026-03-15T00:00:00+01:00,"[60,60]","[61,62]"\n'


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def fit(messages):
    """A message is its number, and a mapping of field numbers to a struct's letter and values."""
    body = b""
    for number, fields in messages:
        packed = {n: struct.pack(f"<{len(v)}{letter}", *v) for n, (letter, *v) in fields.items()}
        body += struct.pack("<BBBHB", 0x40, 0, 0, number, len(fields))
        for field, (letter, *_) in fields.items():
            body += bytes([field, len(packed[field]), {"B": 2, "H": 0x84, "I": 0x86}[letter]])
        body += b"\0" + b"".join(packed.values())
    content = struct.pack("<BBHI4s", 12, 16, 2000, len(body), b".FIT") + body
    return content + struct.pack("<H", compute_crc(content))


def stamp(offset_s):
    return ("I", START_S - FIT_EPOCH_S + offset_s)


def monitoring():
    """Its short stamps wrap round."""
    rates = [
        (55, {26: ("H", stamp(offset_s)[1] % 2**16), 27: ("B", rate)})
        for offset_s, rate in [(0, 50), (60, 0), (40_000, 51), (80_000, 52)]
    ]
    steps = [
        (55, {253: stamp(offset_s), 5: ("B", 6), 3: ("I", total)})
        for offset_s, total in [(0, 1000), (120, 1200), (180, 30)]
    ]
    return fit([*steps[:1], *rates, (269, {253: stamp(60), 0: ("B", 95)}), *steps[1:]])


def swim():
    """The strap was put on 2 s before the swim of 20 s, and beat each second."""
    ticks = [5_000_000 + 1024 * beat for beat in range(9)]
    packed = sum((tick % 2**12) << (12 * place) for place, tick in enumerate(ticks[1:]))
    return fit(
        [
            *((20, {253: stamp(offset_s), 3: ("B", 90)}) for offset_s in (0, 20)),
            (18, {2: stamp(0), 7: ("I", 20_000), 5: ("B", 5)}),
            (132, {253: stamp(-2), 9: ("I", ticks[0]), 6: ("B", 140)}),
            (132, {6: ("B", *range(141, 149)), 10: ("B", *packed.to_bytes(12, "little"))}),
        ]
    )


def acq(channels=(("ECG100C", "mV"), ("EMG - EMG100C", "mV")), period_ms=2.0):
    content = struct.pack("<hiihhhd", 0, 38, 1900, len(channels), 0, 0, period_ms).ljust(
        1900, b"\0"
    )
    for number, (name, unit) in enumerate(channels):
        fields = (252, number, name.encode(), unit.encode(), len(WAVE), 1.0, 0.0)
        content += struct.pack("<ih40s22x20sidd", *fields).ljust(252, b"\0")
    content += struct.pack("<hh", 4, 0) + struct.pack("<hh", 8, 1) * len(channels)
    return content + WAVE.repeat(len(channels)).astype("<f8").tobytes() + bytes(16)


def vhdr(stem="v", period_us=2000, orientation="MULTIPLEXED"):
    return (
        f"Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile={stem}.eeg\n"
        f"DataFormat=BINARY\nDataOrientation={orientation}\nNumberOfChannels=2\n; in µs\n"
        f"SamplingInterval={period_us}\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\n"
        "Ch1=Fp1,,0.1,µV\nCh2=ECG,,0.5\n[Comment]\nA m p l i f i e r\n=====\n"
    )


VMRK = (
    "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
    "Mk1=New Segment,,1,1,0,20260314230000000000\nMk2=New Segment,,51,1,0,20260314230100000000\n"
    "Mk3=Stimulus,go\\1 now,56,1,0\n"
)


def labchart(days=46095.5):
    header = (
        f"Interval=\t0,005 s\nExcelDateTime=\t{days}\t-\nChannelTitle=\tECG\tPulse\n"
        "Range=\t2,000 mV\t10,000 V\nUnitName=\t*\t*\n"
    )
    rows = [f"{i / 200}\t{x:.4f}\t{-x:.4f}".replace(".", ",") for i, x in enumerate(WAVE[:40])]
    rows[20] += "\t#* stand up "
    return header + "\n".join(rows) + "\n"


def mat(is_packed=True, **variables):
    file = io.BytesIO()
    savemat(file, variables, do_compression=is_packed)
    return file.getvalue()


LABCHART = {
    **{"data": np.append(WAVE * 0, WAVE), "datastart": [[1], [201]], "dataend": [[200], [400]]},
    **{"titles": ["EEG", "ECG"], "samplerate": [[100], [250]], "blocktimes": 740_000.5},
    **{"unittext": ["mV"], "unittextmap": [[1], [1]]},
}
BIOPAC = {"data": np.c_[WAVE * 0, WAVE], "labels": ["EMG", "ECG100C"], "isi": 4, "isi_units": "ms"}
SIDECAR = json.dumps({"SamplingFrequency": 250, "Columns": ["cardiac", "respiratory"]})


def tracker_files():
    records = [("HeartRate", 0, 0, 60, "a"), ("StepCount", 0, 90, 30, "a")]
    records.append(("OxygenSaturation", 0, 0, 0.95, "a"))
    return {
        "export.xml": apple(records, "<!DOCTYPE HealthData [<!ELEMENT a EMPTY>]>"),
        "a.tcx": tcx(range(3)),
        "a.gpx": GPX,
        "heart_rate-1.json": FITBIT_RATES,
        "steps-1.json": FITBIT_STEPS,
        "intraday.json": FITBIT_API,
        "training.json": POLAR_TRAINING,
        "247ohr.json": POLAR_DAYS,
        "Minute SpO2.csv": FITBIT_SPO2,
        "steps_1.csv": "timestamp,steps,data source\n2026-03-14T23:00:00Z,40,a\n",
        "raw_tracker_steps.csv": WITHINGS,
        "monitor.fit": monitoring(),
        "swim.fit": swim(),
    }


def sample_files():
    short = WAVE[:20]
    people = [{"ecg": short}, {"ecg": short}]
    return tracker_files() | {
        "a.SpO2": contec(),
        "b.SpO2": contec(lead=b"\1\0"),
        "a.spoR": spo2_review(),
        "a.vld": wellue(),
        "b.vld": wellue(6, 1),
        "20260314230000": ring_s(),
        "takeout.zip": zipped({"steps-1.json": FITBIT_STEPS, "raw_hr_hr.csv": WITHINGS}),
        "a.acq": acq(),
        "v.vhdr": vhdr(),
        "m.vmrk": VMRK,
        "labchart.txt": labchart(),
        "blocks.txt": labchart() + labchart(46095.75),
        "a.mat": mat(ecg=WAVE, fs=250),
        "struct.mat": mat(False, data={"ekg": {"v": short, "t": np.arange(20) / 250}, "s": people}),
        "labchart.mat": mat(False, **LABCHART),
        "biopac.mat": mat(False, **BIOPAC),
        "sub-1_physio.json": SIDECAR,
    }
