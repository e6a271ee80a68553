"""The `simulate` command, and the other commands on the files that it writes."""

import json
from pathlib import Path

import numpy as np
import pytest

FILES = {"strap": "strap.edf", "wristband": "wristband.edf", "night": "night.csv"}


def estimates(command, file, kind):
    found = map(json.loads, command(f"analyze {file} --json")[1].splitlines())
    return [estimate for estimate in found if estimate["kind"] == kind]


@pytest.mark.parametrize(("scenario", "file"), FILES.items())
def test_a_scenario_repeats_exactly_and_reads_with_no_options(command, scenario, file):
    status, out, _ = command(f"simulate {scenario} {file} --minutes 3")
    assert status == 0 and "simulated" in out and f"physio-stream analyze {file}" in out
    command(f"simulate {scenario} again-{file} --minutes 3")
    assert Path(file).read_bytes() == Path(f"again-{file}").read_bytes()
    beats_s = np.array(command(f"beats {file}")[1].split(), float)
    assert 175 < beats_s[-1] <= 180 and 0.7 < np.median(np.diff(beats_s)) < 1.2
    assert command(f"analyze {file} --report report.html")[0] == 0
    assert Path("report.html").stat().st_size


def test_the_night_is_found_in_the_default_mode_and_has_an_apnea_index(command):
    command("simulate night night.csv")
    (night,) = estimates(command, "night.csv", "night")
    assert night["values"]["apnea_index"] > 15


def test_a_file_is_never_overwritten(command):
    Path("strap.edf").write_text("mine")
    status, _, err = command("simulate strap strap.edf --minutes 1")
    assert status == 2 and "already exists" in err and Path("strap.edf").read_text() == "mine"


def test_the_same_file_may_be_asked_for_again(command):
    lines = [f"simulate strap strap.edf --minutes {minutes}" for minutes in (1, 1, 2)]
    assert [command(line)[0] for line in lines] == [0, 0, 2]


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("strap a.csv", "ends in .edf"),
        ("nap a.csv", "strap, wristband, night"),
        ("night a.edf", "ends in .csv"),
        ("night absent/a.csv --minutes 1", "cannot write"),
        ("night a.csv --minutes 0", "--minutes"),
    ],
)
def test_what_cannot_be_written_is_refused(command, line, advice):
    status, _, err = command(f"simulate {line}")
    assert status == 2 and advice in err and not list(Path().iterdir())
