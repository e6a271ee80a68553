"""Each version of each stored format, spelt out. Every later release must go on opening these."""

import json
import math
import struct
from contextlib import closing

import msgspec
import pytest

from physio_stream import Engine, analyze, wire
from physio_stream.engine.night.epoch_cache import unpack_records
from physio_stream.engine.state.profile import SavedProfile
from physio_stream.errors import HubError
from physio_stream.store.writer import Store
from physio_stream.transport.keys import Keyring, read_key
from tests.support import run_command
from tests.support.signals import codes, event, feed
from tests.support.stores import old_store, query, script

ROWS = """
INSERT INTO estimates VALUES ('ana', 'heart', 60.0, '{"v":1,"wearer":"ana","kind":"heart",
    "run":"9c41e0","seq":0,"start":0.0,"end":60.0,"status":"ok","values":{"hr_bpm":60.0}}');
INSERT INTO pages VALUES ('ana', 1, CAST(
    x'010000000000f4010e06dc050e06dc050e06dc050e06dc050e06dc050e06dc050e06dc050e06dc050e06dc05' ||
    x'0e06dc05' AS BLOB));
"""
BASELINE_UPDATES = [["hr_mean_bpm", 60, False, struct.pack("<16d", 80, *[math.nan] * 15)]]
PROFILE = {
    "version": 1,
    "mode": "day",
    "frozen": True,
    "orders": [],
    "baselines": [
        {
            "feature": "hr_mean_bpm",
            "window_s": 60,
            "from_pulse": False,
            "windows": 3,
            "centres": struct.pack("<2d", 70, 3),
        }
    ],
    "night": {
        "is_night": False,
        "changed": -1099511627776,
        "doubt": 0.0,
        "doubted": 59961600,
        "woke": -1099511627776,
        "is_open": False,
        "is_declared": False,
        "first": -1099511627776,
        "ended": -1099511627776,
        "heard": 59961601,
        "began": 59961600,
        "diary": [59961600, 59961601],
    },
    "last_night": {
        "end_s": 1798848001.5,
        "measures": {"sleep_min": 400.0},
        "is_supplied": True,
        "rough": [],
    },
    "checkins": [{"moment": {"time_s": 0.0}, "ratings": {"vigor": 0.5}}],
}
PACKETS = b"physio-stream packets 1\n" + bytes.fromhex(
    "8f000000649a85f893cb4059000000000000cb4058c0000000000091c4797b22776561726572223a22616e6122"
    "2c227369676e616c223a227272222c2276616c756573223a5b3165332c3165332c3165332c3165332c3165332c"
    "3165332c3165332c3165332c3165332c3165332c3165332c3165332c3165332c3165332c3165332c3165332c31"
    "65332c3165332c3165332c3165335d7d"
)
PUBLIC, SECRET = (
    "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7",
    "JTKVSB%%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6",
)
KEY = f'{{"version": 1, "hub": "{PUBLIC}", "public": "{PUBLIC}", "secret": "{SECRET}"}}'
ALLOWED = f"""{{"version": 1, "keys": [
    {{"name": "strap", "public": "{PUBLIC}", "rights": ["send"], "wearers": ["ana"]}}]}}"""


def write_store(folder, version):
    old_store(folder, version)
    script(folder, ROWS)
    query(folder, "INSERT INTO profiles VALUES ('ana', 0, ?)", msgspec.msgpack.encode(PROFILE))
    if version > 1:
        updates = msgspec.msgpack.encode(BASELINE_UPDATES)
        query(folder, "INSERT INTO lessons VALUES ('ana', 0, ?)", updates)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_commands_on_a_store_that_no_newer_hub_has_opened(tmp_path, version):
    write_store(tmp_path, version)
    where = "--wearer", "ana", "--data-dir", tmp_path
    assert json.loads(run_command("history", "--profile", *where).stdout)["frozen"]
    assert json.loads(run_command("history", *where).stdout)["values"] == {"hr_bpm": 60}
    assert (
        f"deleted {3 + (version > 1)} stored rows" in run_command("forget", "--yes", *where).stdout
    )


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_store_with_its_profiles_and_epochs(tmp_path, version):
    write_store(tmp_path, version)
    with closing(Store(tmp_path)) as store:
        assert wire.decode_estimate(*store.messages("ana")).values == {"hr_bpm": 60.0}
        assert [epoch for epoch, _ in unpack_records(store.epochs("ana", 0, 9))] == [1]
        engine = Engine(only=["heart"])
        engine.use_storage(store)
        assert codes(feed(engine, [event("checkin", {"anger": 0})])) == ["checkin"]
        store.add([], [])
        store.flush()
        saved = msgspec.msgpack.decode(store.profile("ana"), type=SavedProfile)
    assert (saved.mode, saved.frozen, len(saved.checkins)) == ("day", True, 2)
    assert saved.last_night.measures["sleep_min"] == 400
    (rate,) = (
        each for each in saved.baselines if each.feature == PROFILE["baselines"][0]["feature"]
    )
    centres = struct.unpack_from("<4d", rate.centres)
    assert centres == ((70, 3, 0, 0) if version == 1 else pytest.approx((70, 3, 80, 1), rel=1e-4))


def test_the_packet_file(tmp_path):
    (tmp_path / "a.packets").write_bytes(PACKETS)
    assert analyze(tmp_path / "a.packets", only="heart")[-1].values["hr_bpm"] == 60


def test_the_keys(tmp_path):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys" / "hub.key").write_text(KEY)
    (tmp_path / "keys" / "allowed.json").write_text(ALLOWED)
    assert Keyring(tmp_path).current()[PUBLIC].wearers == {"ana"}
    for content, problem in ((KEY.replace(": 1", ": 2"), "upgrade"), (KEY[:-9], "does not hold")):
        (tmp_path / "a.key").write_text(content)
        with pytest.raises(HubError, match=problem):
            read_key(tmp_path / "a.key")
