"""Hubs that compile while they serve. Suspending the compiler makes it take as long as needed."""

import json
import os
import signal
import urllib.error
import urllib.request
from contextlib import contextmanager
from unittest.mock import patch

import psutil
import pytest

from physio_stream import Engine, Sender, subscribe, wire
from physio_stream.engine.streams.open_streams import LEAST_STREAMS
from physio_stream.errors import HubError
from physio_stream.hub import held_packets
from physio_stream.hub.hub import Hub
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording
from physio_stream.sources.replay.packetize import packets
from physio_stream.store.packet_file import read_batches
from tests.support.hubs import ANY
from tests.support.processes import RunningHub
from tests.support.signals import T0
from tests.support.waiting import PATIENCE_S, until

ECG = Recording(simulator.chest_strap(120).tracks[:1])
RR = simulator.sleeper(120)


def packets_of(recording, wearer):
    return [packet for _, packet in packets(recording, wearer, T0, 1.0)]


def hearts(estimates, wearer):
    return [
        (e.end, e.values, e.reason) for e in estimates if (e.wearer, e.kind) == (wearer, "heart")
    ]


def expected(sent):
    engine = Engine("day", ["heart"])
    for packet in sent:
        engine.feed(packet)
    found = hearts(engine.collect(), sent[0].wearer)
    assert sum(values is not None for _, values, _ in found) > 10
    return found


def stored(hub):
    return [wire.decode_estimate(json.dumps(each)) for each in hub.stored()]


def post(hub, packet):
    headers = {"Content-Type": "application/msgpack"}
    request = urllib.request.Request(
        f"{hub.page.rstrip('/')}/api/packets", wire.encode_packet(packet), headers
    )
    try:
        with urllib.request.urlopen(request) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


@contextmanager
def cold_hub(folder, *arguments, **variables):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    arguments = "--only", "heart", "--mode", "day", *arguments
    with RunningHub(folder / "data", *arguments, is_lazy=True, env=variables) as hub:
        hub.wait_until_ready()
        yield hub


@contextmanager
def suspended_compiler(parent):
    until(parent.children)
    [child] = parent.children()
    until(lambda: "-m" in child.cmdline() and "serve" not in child.cmdline())
    child.suspend()
    try:
        yield child
    finally:
        child.resume()


def test_only_the_wearer_of_a_new_signal_waits_and_nothing_is_lost(tmp_path):
    ana, bo, cy = packets_of(RR, "ana"), packets_of(ECG, "bo"), packets_of(RR, "cy")
    with cold_hub(tmp_path, "--record") as hub, Sender("ana", hub.input) as sender:
        assert not [*tmp_path.glob("cache/**/*.nbc")]
        for packet in ana:
            sender.send_packet(packet)
        sender.flush()
        assert hearts(stored(hub), "ana") == expected(ana)
        assert not [*tmp_path.glob("cache/ecg*/*.nbc")]

        with subscribe("cy", address=hub.output, timeout_s=PATIENCE_S) as subscription:
            until(
                lambda: (
                    post(hub, wire.Packet("cy", event="marker", value=""))
                    and subscription.receive(0.2)
                )
            )
            assert post(hub, bo[0]) == 200
            with suspended_compiler(psutil.Process(hub.process.pid)):
                for packet in [*bo[1:], *cy]:
                    sender.send_packet(packet)
                published = []
                while len(hearts(published, "cy")) < len(expected(cy)):
                    published.append(next(subscription))
                assert post(hub, wire.Packet("di", "ecg", [0.0], rate=1)) == 400
                assert post(hub, wire.Packet("bo", event="checkin", value={"vigor": 1})) == 503
                with Sender("bo", hub.input, timeout_s=0.5) as impatient:
                    impatient.event("marker", "late")
                    with pytest.raises(HubError, match="did not confirm"):
                        impatient.flush()
                assert not hearts(stored(hub), "bo")
                hub.process.send_signal(signal.SIGTERM)
                hub.wait_for("does not stop until")
        assert hub.wait() == 0
    assert hearts(stored(hub), "bo") == expected(bo)
    assert hearts(published, "cy") == expected(cy)
    assert "checkin" in [(each.values or {}).get("code") for each in stored(hub)]
    assert "compiled for ecg in" in "".join(hub.log)
    [recording] = tmp_path.glob("data/recordings/*")
    recorded = [wire.decode_packet(f) for batch in read_batches(recording) for f in batch.frames]
    assert [each for each in recorded if each.wearer == "bo"][: len(bo)] == bo

    with cold_hub(tmp_path) as hub, Sender("di", hub.input) as sender:
        for packet in packets_of(ECG, "di"):
            sender.send_packet(packet)
        sender.flush()
        assert hearts(stored(hub), "di") == expected(bo)
        assert "compiling" not in "".join(hub.log)


def test_without_a_cache_the_kernels_pass_through_a_temporary_folder(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    (scratch := tmp_path / "scratch").mkdir()
    only_there = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "TMPDIR": str(scratch)}
    with cold_hub(tmp_path, **only_there) as hub, Sender("ana", hub.input) as sender:
        for packet in (ana := packets_of(RR, "ana")):
            sender.send_packet(packet)
        sender.flush()
        assert [*scratch.glob("**/*.nbc")]
        libraries = [each.path for each in psutil.Process(hub.process.pid).memory_maps()]
        assert not any("cython_blas" in each for each in libraries)  # numba's compiler loads it
        assert hub.stop() == 0
    assert hearts(stored(hub), "ana") == expected(ana)
    assert "".join(hub.log).count("NUMBA_CACHE_DIR") == 1
    assert not [*scratch.iterdir()]


def test_no_worker_outlives_a_compiler_that_is_killed(tmp_path):
    with cold_hub(tmp_path) as hub:
        assert post(hub, packets_of(RR, "ana")[0]) == 200
        [child] = until(psutil.Process(hub.process.pid).children)
        until(lambda: [*tmp_path.glob("cache/**/*.lock")])
        workers = child.children()
        child.kill()
        hub.wait_for("the hub will do it itself")
        assert workers
        until(lambda: not any(map(is_alive, workers)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It finds only the kernels of rr in the cache."""
    monkeypatch.setattr(held_packets, "load_compiled", lambda _: {"rr"})
    with Hub(Engine("day", ["heart"]), ANY, ANY, tmp_path) as hub:
        hub.held.start(())
        yield hub


def process(hub, sent):
    refusals, estimates = hub.process([*map(wire.encode_packet, sent)])
    assert not any(refusals)
    return estimates


def test_a_wearer_who_adds_a_signal_keeps_their_order_and_does_not_fall_silent(hub, caplog):
    both = packets_of(Recording([*RR.tracks, *ECG.tracks]), "ana")
    sent = [each for each in both if each.signal != "ecg" or each.t >= T0 + 60]
    estimates = process(hub, sent[:-20])
    assert hub.held and max(each.end for each in estimates) <= T0 + 60
    hub.engine.expire(hub._now_s() + 3600)
    for child in psutil.Process().children():
        if "physio_stream.hub.compilation" in child.cmdline():
            child.kill()
    for packet in sent[-20:]:
        estimates += process(hub, [packet])
    until(lambda: estimates.extend(process(hub, [])) or not hub.held)
    assert hearts(estimates, "ana") == expected(sent)
    assert "the hub will do it itself" in caplog.text


def test_past_the_limit_every_sender_waits(hub, monkeypatch):
    monkeypatch.setattr(held_packets, "MOST_BYTES", 10_000)
    sent = packets_of(ECG, "ana")
    assert process(hub, sent[:5]) == []
    assert hearts(process(hub, sent[5:]), "ana") == expected(sent)
    assert not hub.held


def test_a_saved_profile_is_not_taken_up_before_its_kernels_are_ready(hub, monkeypatch):
    process(hub, packets_of(RR, "ana"))
    hub.store.flush()
    monkeypatch.setattr(held_packets, "load_compiled", lambda _: set())
    engine = Engine("day", ["heart"])
    held = held_packets.HeldPackets(engine, hub.store.profile)
    held.start(())
    for name in ("ana", "bo"):
        engine.feed(wire.Packet(name, event="mode", value="night"), T0)
    assert engine.wearers() == ["bo"]
    held.finish("testing")
    assert engine.mode_of("ana") == "night"


def test_a_crowd_is_not_held_while_the_kernel_for_its_frames_compiles(hub, monkeypatch):
    monkeypatch.setattr(held_packets, "load_compiled", lambda _: {"ecg", "rr"})
    hub.held.start(())
    crowd = [packets_of(ECG, f"w{number}") for number in range(LEAST_STREAMS)]
    seconds, streams = list(zip(*crowd, strict=True)), hub.engine.config.open_streams
    estimates = [each for sent in seconds[:4] for each in process(hub, sent)]
    assert not (hub.held or streams.table.is_used)
    until(lambda: estimates.extend(process(hub, [])) or streams.may_gather())
    estimates += [each for sent in seconds[4:-1] for each in process(hub, sent)]
    assert streams.table.is_used
    assert hearts(estimates, "w7") == expected(crowd[7][:-1])


CROWD = [f"w{number}" for number in range(3 * held_packets.MOST_ENDINGS)]


def from_the_socket(hub, sent):
    """As `process`, but without time for held packets afterwards."""
    with patch("physio_stream.hub.hub._HELD_S", 0.0):
        return hub.process([*map(wire.encode_packet, sent)], within_s=PATIENCE_S)[1]


def test_no_one_waits_behind_the_endings_of_a_crowd(hub):
    samples = {name: packets_of(RR, name)[:-1] for name in (*CROWD, "ana")}
    estimates = process(hub, [each for name in CROWD for each in samples[name]])
    ends = [wire.Packet(name, event="end") for name in CROWD]
    estimates += from_the_socket(hub, [*ends, *samples["ana"]])
    assert hearts(estimates, "ana") == expected(samples["ana"])
    has_ended = [hub.engine.sensors_of(name, T0) is None for name in CROWD]
    assert sum(has_ended) == held_packets.MOST_ENDINGS
    until(lambda: estimates.extend(process(hub, [])) or not hub.held)
    for name, end in zip(CROWD, ends, strict=True):
        assert hub.engine.sensors_of(name, T0) is None
        assert hearts(estimates, name) == expected([*samples[name], end])


def test_a_held_ending_comes_before_its_wearers_next_packet_and_before_a_stop(hub, caplog):
    from_the_socket(hub, [wire.Packet(name, event="mode", value="night") for name in CROWD])
    assert hub.engine.mode_of(CROWD[-1]) is None
    following = [wire.Packet(CROWD[-1], event="mode", value=each) for each in ("auto", "dusk")]
    refusals, estimates = hub.process([*map(wire.encode_packet, following)])
    assert [each and each.code for each in refusals] == [None, "bad_event"]
    said = [each.values["message"] for each in estimates if each.wearer == CROWD[-1]]
    assert said[:2] == ["the mode is now night", "the mode is now auto"]

    from_the_socket(hub, [wire.Packet(name, event="mode", value="day") for name in CROWD])
    assert hub.held
    with caplog.at_level("INFO"):
        hub.held.finish("stopping")
    assert {hub.engine.mode_of(name) for name in CROWD} == {"day"}
    assert "stopping" not in caplog.text


def test_a_caller_who_gets_an_answer_hears_of_each_refused_ending(hub):
    sent = [wire.Packet(name, event="mode", value="dusk") for name in CROWD]
    assert all(hub.process([*map(wire.encode_packet, sent)])[0])
