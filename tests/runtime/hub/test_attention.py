"""The state of each sensor, from the hub's decision to `watch`."""

import time

import pytest
from rich.console import Console

from physio_stream import subscribe
from physio_stream.cli.output import live_table
from physio_stream.engine import Engine
from physio_stream.hub.attention import Attention
from tests.support.hubs import hub_on_a_thread, process
from tests.support.signals import T0, event
from tests.support.waiting import until


class Ward:
    def __init__(self, stored=(), expected=()):
        self.engine, self.now_s, self.published = Engine("day", ["heart", "spo2"]), T0, []
        self.attention = Attention(self.engine, stored, expected)

    def live(self, seconds, *senders):
        """Each sender makes a packet, or None, of each second."""
        for _ in range(seconds):
            self.now_s += 1
            for packet in filter(None, (send(self.now_s) for send in senders)):
                self.engine.feed(packet, self.now_s)
            self.engine.expire(self.now_s)
            self.published += self.attention.follow(self.engine.collect(), self.now_s, True)
        standing = self.attention.standing.get("ana")
        return standing.values["devices"] if standing else {}


def sensor(device="strap", signal="hr", usual=60, **fields):
    head = {"wearer": "ana", "device": device, "signal": signal, "rate": 1}
    return lambda t: head | {"t": t - 1, "values": [usual and usual + t * t % 7 % 3]} | fields


def says(**state):
    return lambda _: event("sensor", state, device="strap")


@pytest.mark.parametrize(
    ("senders", "troubles"),
    [
        ([], {"strap": "silent"}),
        ([says(connected=False)], {"strap": "not_connected"}),
        ([sensor(), says(contact=False)], {"strap": "no_contact"}),
        ([sensor(), says(battery_percent=9)], {"strap": "low_battery"}),
        ([says(problem="radio_off", advice="turn it on")], {"strap": "problem"}),
        ([sensor(rate=500)], {"": "refused", "strap": "silent"}),
        ([sensor(usual=None)], {"": "poor"}),
    ],
)
def test_a_trouble_stands_until_it_is_mended(senders, troubles):
    ward = Ward()
    assert not ward.live(30, sensor()) and not ward.published
    assert ward.live(90, *senders) == troubles
    count = len(ward.published)
    assert ward.live(400, *senders) == troubles and len(ward.published) == count
    mended = says(connected=True, contact=True, battery_percent=90, problem="")
    assert not ward.live(45, sensor(), mended)
    assert ward.published[-1].values["state"] == "ok"
    assert [each.seq for each in ward.published] == list(range(len(ward.published)))


def test_a_sensor_that_never_sent():
    connected, refused = Ward(), Ward()
    assert not connected.live(10, says(connected=True))
    assert connected.live(10) == {"strap": "no_samples"}
    assert refused.live(20, sensor(rate=500)) == {"": "refused"}
    assert "500" in refused.published[0].values["message"]
    assert refused.live(120) == {"": "refused"}  # though the engine has dropped the name


def test_one_of_two_sensors_stops_and_is_dismissed():
    ward, ring = Ward(), sensor("ring", "spo2", 96)
    ward.live(30, sensor(), ring)
    assert ward.live(30, sensor()) == {"ring": "silent"}
    assert ward.published[-1].start == pytest.approx(T0 + 30, abs=2)
    ward.attention.dismiss("ana")
    assert not ward.live(60, sensor())
    ward.live(30, sensor(), ring)
    assert ward.live(30, sensor()) == {"ring": "silent"}


def test_neither_an_end_nor_sparse_readings_nor_a_wrong_event_is_trouble():
    ended, sparse, wrong = Ward(), Ward(), Ward()
    ended.live(30, sensor(), says(connected=True))
    ended.live(1, lambda _: event("end"))
    ended.live(60)
    sparse.live(700, lambda t: t % 300 == 1 and sensor(rate=None)(t))
    wrong.live(30, lambda _: event("mode", "dusk"))
    assert not ended.published + sparse.published + wrong.published


def test_a_check_in_mends_nothing_and_an_absent_wearer_is_missed():
    first = Ward()
    first.live(30, sensor())
    first.live(30)
    later = Ward(first.published)
    assert later.live(5, lambda _: event("checkin", {"vigor": 1})) == {"strap": "silent"}
    assert not later.live(5, sensor())
    expecting = Ward(expected=["ana"])
    assert not expecting.live(50) and expecting.live(20) == {"": "silent"}


def test_a_watch_that_starts_after_a_restart_shows_the_trouble(tmp_path):
    with hub_on_a_thread(tmp_path, web="off") as hub:
        process(hub, event("sensor", {"connected": False}, device="strap", t=time.time()))
    table, console = live_table.LiveTable("hub"), Console(width=200)
    with (
        hub_on_a_thread(tmp_path, web="off") as hub,
        subscribe(address=hub.output_address) as subscription,
    ):
        for each in until(lambda: live_table._receive(subscription, 0.1)):
            table.update(each, 0)
    with console.capture() as screen:
        console.print(table.render(9999, 24))
    assert "ana  strap is not connected." in screen.get()


def test_held_packets_neither_mend_a_trouble_nor_make_one():
    ward = Ward()
    ward.live(30, sensor())
    assert ward.live(30, sensor(), says(battery_percent=9)) == {"strap": "low_battery"}
    published = list(ward.published)
    ward.engine.pause("ana")
    ward.live(120)
    assert ward.published == published
