import subprocess
import sys
from datetime import timedelta

import pytest

from tests.runtime.sources.files.make_devices import START

pytestmark = pytest.mark.soak

RECORD = (
    ' <Record type="HKQuantityTypeIdentifier{kind}" sourceName="Watch" sourceVersion="11.2" '
    'device="&lt;&lt;HKDevice: 0x3020a1e00&gt;, name:Apple Watch, manufacturer:Apple Inc., '
    'model:Watch, hardware:Watch6,2, software:11.2&gt;" unit="count/min" creationDate="{at}" '
    'startDate="{at}" endDate="{at}" value="{value}"/>\n'
)
READ = """
import resource, sys, time
from pathlib import Path
from physio_stream.sources.files import Hints, read_recording
before_s = time.process_time()
tracks = read_recording(Path(sys.argv[1]), Hints()).tracks
count = sum(len(track.values) for track in tracks if track.signal in ("hr", "steps"))
print(count, time.process_time() - before_s, resource.getrusage(0).ru_maxrss / 1024)
"""


def test_an_apple_health_export_of_2_gb_reads_in_under_400_mb(tmp_path):
    path, minutes = tmp_path / "export.xml", 0
    with path.open("w") as file:
        file.write("<HealthData>\n")
        while minutes % 1000 or file.tell() < 2**31:
            at = f"{START + timedelta(minutes=minutes):%Y-%m-%d %H:%M:%S %z}"
            for kind in ("HeartRate", "StepCount", "ActiveEnergyBurned"):
                file.write(RECORD.format(kind=kind, at=at, value=60 + minutes * 17 % 31))
            minutes += 1
        file.write("</HealthData>\n")
    # Through a small parent, since a process inherits its parent's peak.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "-c", READ, path]
    try:
        printed = subprocess.check_output(command, text=True)
    finally:
        path.unlink()
    print(printed)
    count, _, peak_mb = map(float, printed.split())
    assert count == 2 * minutes and peak_mb < 400
