"""What the release's check on an emulated Raspberry Pi counts as a difference."""

import importlib
import json
from decimal import Decimal

import pytest

from benchmarks.data import ROOT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "deploy")
    return importlib.import_module("check_raspberry_pi")


@pytest.mark.parametrize(
    ("here", "there", "is_same"),
    [
        ("0.512", "0.513", True),
        ("0.512", "0.514", False),
        ("0.5", "0.502", False),
        ("0.123456789", "0.123456989", True),
        ("1800000000.0", "1800000005.0", False),
        ("3", "4", False),
        ('{"stage": "rem"}', '{"stage": "light"}', False),
        ('{"hr_bpm": 70.0}', '{"hr_bpm": 70.0, "rmssd_ms": 30.0}', False),
        ("[0.25, null]", "[0.25, 0.0]", False),
        ("[0.25]", "[0.25, 0.25]", False),
    ],
)
def test_only_rounding_may_differ(script, here, there, is_same):
    values = (json.loads(each, parse_float=Decimal) for each in (here, there))
    assert (not list(script.differences(*values, "values"))) is is_same


def test_a_missing_emulator_is_named(script, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="qemu-aarch64-static is not installed"):
        script.emulated_python(tmp_path)
