"""Clients across a restart of the hub, and a hub whose disk or peers fail it."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from physio_stream import Sender, client, subscribe, wire
from physio_stream.errors import HubError
from physio_stream.sinks import zeromq
from physio_stream.sinks.observer import Observer
from physio_stream.store.reader import StoreReader
from tests.support.hubs import (
    PATIENCE_S,
    heart_rates,
    hub_on_a_thread,
    listening,
    process,
    until_marker,
)
from tests.support.signals import codes, event, of
from tests.support.waiting import until


def test_a_subscriber_gets_what_it_missed_in_order_and_once(tmp_path):
    addresses = f"ipc://{tmp_path}/i", f"ipc://{tmp_path}/o"
    with hub_on_a_thread(tmp_path / "data", addresses) as hub:
        process(hub, heart_rates("ana", 0, 60))  # before its time
        subscription = listening(hub)
        expected = process(hub, heart_rates("ana", 0, 120))
    with hub_on_a_thread(tmp_path / "data") as hub:  # where it cannot be reached
        expected += process(hub, heart_rates("ana", 1), heart_rates("ana", 2), heart_rates("bo", 1))
    with hub_on_a_thread(tmp_path / "data", addresses) as hub, subscription:
        expected += process(hub, heart_rates("ana", 3, 60))
        process(hub, event("marker", "done"))
        assert until_marker(subscription, "done") == [e for e in expected if e.wearer == "ana"]


def test_a_subscriber_that_came_first_misses_nothing(tmp_path):
    addresses = f"ipc://{tmp_path}/i", f"ipc://{tmp_path}/o"
    with (
        subscribe(address=addresses[1], timeout_s=PATIENCE_S) as subscription,
        hub_on_a_thread(tmp_path / "data", addresses) as hub,
    ):
        expected = process(hub, heart_rates("ana", 0, 60), event("marker", "done"))
        assert until_marker(subscription, "done") == expected[:-1]


def test_a_stalled_subscriber_is_skipped_and_still_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(zeromq, "BACKLOG", 100)
    monkeypatch.setattr(zeromq, "STALL_S", 0.05)
    monkeypatch.setattr(client.subscription, "_BOOKMARK_EVERY", 10)
    addresses = f"ipc://{tmp_path}/i", f"ipc://{tmp_path}/o"
    with hub_on_a_thread(tmp_path / "data", addresses) as hub, listening(hub) as subscription:
        expected = process(hub, *(heart_rates("ana", hour) for hour in range(8)))
        assert hub.losses()["subscribers_passed_over"]
        # Nothing follows the gap, so no `seq` can show it.
        assert [next(e for e in subscription if e.kind == "heart") for _ in expected] == expected
        assert subscription.receive(0.1) is None


def test_a_sender_keeps_its_queue_across_a_restart_and_tells_of_it(tmp_path):
    addresses = f"ipc://{tmp_path}/i", f"ipc://{tmp_path}/o"
    with hub_on_a_thread(tmp_path / "data", addresses) as hub:
        subscription, sender = listening(hub), Sender("ana", addresses[0])
        sender.event("marker", "before")
        until_marker(subscription, "before")
    while not sender.interruptions:
        pass
    for hour in range(3):
        sender.send_packet(wire.convert_packet(heart_rates("ana", hour)))
    sender.event("marker", "after")
    with hub_on_a_thread(tmp_path / "data", addresses), sender, subscription:
        assert [e.seq for e in of(until_marker(subscription, "after"))] == list(range(3 * 720 - 1))


def test_a_sender_names_the_packet_that_found_no_room(tmp_path):
    with hub_on_a_thread(tmp_path) as hub:
        sender = Sender("ana", hub.input_address, timeout_s=1)
        sender.event("marker", "hello")
    with pytest.raises(HubError, match=r"rr packet of t=\d+.000 was not sent"), sender:
        for second in range(10**5):
            sender.send("rr", [1000], t=second)


def test_a_check_in_is_acknowledged_only_from_disk(tmp_path):
    with (
        hub_on_a_thread(tmp_path) as hub,
        listening(hub) as subscription,
        closing(sqlite3.connect(hub.store.path)) as other,
        closing(StoreReader(tmp_path)) as store,
    ):
        seen = []

        class Witness(Observer):
            def publish(self, estimates, messages):
                seen.append(b"vigor" in (store.profile("ana") or b""))

        hub.attach(Witness())
        process(hub, event("checkin", {"vigor": 0.5}))
        assert seen[-1]
        other.execute("BEGIN IMMEDIATE")
        process(hub, event("checkin", {"anger": 0.5}), heart_rates("ana", 0, 30))
        process(hub, event("marker", "done"))
        found = until_marker(subscription, "done")
        assert codes(found) == ["checkin", "checkin_unsaved"] and of(found)
        other.rollback()
    with closing(StoreReader(tmp_path)) as store:
        assert b"anger" in store.profile("ana")


@contextmanager
def no_room_in_files():
    """The system refuses this process's writes past 8 KiB of a file, as a full disk would."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**13, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_stops_no_estimates_and_loses_none_if_it_passes(tmp_path, caplog):
    with hub_on_a_thread(tmp_path) as hub, listening(hub) as subscription:
        with no_room_in_files():
            expected = process(hub, heart_rates("ana", 0), event("marker", "done"))
            assert len(until_marker(subscription, "done")) == 719
            assert not hub.store.flush()
        assert "cannot write to" in caplog.text and "live estimates go on" in caplog.text
    with closing(StoreReader(tmp_path)) as store:
        assert list(map(wire.decode_estimate, store.messages("ana")))[-720:] == expected


def test_a_subscriber_counts_the_catch_ups_that_failed(tmp_path, caplog):
    addresses = f"ipc://{tmp_path}/i", f"ipc://{tmp_path}/o"
    with hub_on_a_thread(tmp_path / "data", addresses) as hub:
        subscription = listening(hub)
    with hub_on_a_thread(tmp_path / "data") as hub:
        process(hub, event("mode", "night"))  # missed, and the next hub has no history API
    assert subscription.failed_catch_ups == 0
    with hub_on_a_thread(tmp_path / "data", addresses, web="off") as hub, subscription:
        until(lambda: subscription.receive(0.1) is None and subscription.failed_catch_ups)
        process(hub, event("marker", "live"))
        assert until_marker(subscription, "live") == []
    assert subscription.failed_catch_ups == 1
    assert "messages may be missing" in caplog.text and "see --http" in caplog.text


def test_a_second_hub_on_a_folder_is_refused(tmp_path):
    with (
        hub_on_a_thread(tmp_path),
        pytest.raises(HubError, match="another hub"),
        hub_on_a_thread(tmp_path),
    ):
        pass
