"""A sensor that repeats itself gives a reason, and a body that is only steady does not."""

import numpy as np
import pytest

from physio_stream.engine import Engine
from physio_stream.engine.streams.repetition import LIMITS, Repetition
from physio_stream.sources import simulator
from tests.support.signals import (
    T0,
    assert_same,
    beats,
    codes,
    cut,
    ecg,
    event,
    feed,
    of,
    ppg,
    rr,
    run,
)

INTERVALS_MS = np.diff(beats(4000)).round(3) * 1e3


def wandering(count, start, every):
    """Whole numbers that move by one, about once in `every` readings."""
    random = np.random.default_rng(0)
    return start + np.cumsum(random.choice([-1, 1], count) * (random.random(count) < 1 / every)) % 4


def first_stuck_s(signal, samples, rate_hz=1.0):
    samples = np.frombuffer(np.float32(samples).tobytes(), np.float32)
    timing = (0.0, 1e-3) if signal == "rr" else (1 / rate_hz, 0.0)
    stuck = Repetition(LIMITS[signal], rate_hz, 1.0).stuck(samples, *timing)
    if stuck is None:
        return None
    first = stuck.argmax()
    assert stuck[first:].all()
    return samples[:first].sum() / 1e3 if signal == "rr" else first / rate_hz


@pytest.mark.parametrize("length", [1, 2, 3, 8, 60, 61, 256, 1000, 4000])
def test_a_loop_of_intervals_of_any_length_is_found_soon_after_its_first_turn(length):
    found_s = first_stuck_s("rr", np.resize(INTERVALS_MS[5:][:length], length + 800))
    assert found_s < INTERVALS_MS[5:][:length].sum() / 1e3 + (430 if length < 3 else 130)


@pytest.mark.parametrize(
    ("signal", "rate_hz", "loop", "within_s"),
    [
        ("ecg", 130, ecg(2)[:73], 125),
        ("ecg", 130, ecg(40)[:4096], 160),
        ("ppg", 64, ppg(400), 525),
        ("resp", 16, simulator.breathing(13, 16), 320),
        ("eda", 4, simulator.eda(np.array([5.0]), 30, 4), 350),
        ("eda", 4, [2.5], 380),
        ("hr", 1, wandering(60, 58, 2), 1930),
        ("hr", 1, np.arange(60, 90, 3), 200),
        ("hr", 1, [72], 1880),
        ("spo2", 1, wandering(300, 94, 20), 2400),
        ("spo2", 1, [97], 7300),
    ],
)
def test_any_signal_can_be_stuck(signal, rate_hz, loop, within_s):
    assert first_stuck_s(signal, np.resize(loop, 2 * within_s * rate_hz), rate_hz) < within_s


@pytest.mark.parametrize("clock_hz", [100, 128, 1024])
@pytest.mark.parametrize("bpm", [60, 70, 75])
def test_a_pacemaker_timed_by_a_coarse_clock_is_not_stuck(bpm, clock_hz):
    jitter_s = np.random.default_rng(0).normal(0, 3e-4, 30_000)
    beats_s = np.arange(30_000) * 60 / bpm * (1 + 50e-6) + jitter_s
    assert first_stuck_s("rr", np.diff(np.round(beats_s * clock_hz)) / clock_hz * 1e3) is None


def test_steady_readings_are_not_stuck():
    assert first_stuck_s("spo2", wandering(30_000, 95, 900)) is None
    assert first_stuck_s("spo2", [100] * 30_000) is None
    assert first_stuck_s("hr", wandering(30_000, 50, 60)) is None


@pytest.mark.parametrize("signal", ["rr", "ecg"])
def test_estimates_stop_in_a_loop_and_come_back_after_it_in_any_chunks(signal):
    living = INTERVALS_MS if signal == "rr" else ecg(240)
    start, length, end = (120, 12, 300) if signal == "rr" else (100 * 130, 1300, 250 * 130)
    samples = np.r_[living[:start], np.resize(living[start - length : start], end), living[start:]]
    if signal == "rr":
        small = rr(samples[:600])
        whole = [small[0] | {"values": samples[:600]}]
    else:
        small, whole = cut("ecg", samples, 130), cut("ecg", samples, 130, len(samples))
    found = run([*small, event("end")])
    assert codes(found) == ["stuck"]
    assert {e.reason for e in of(found) if 240 < e.end - T0 < 400} == {"stuck"}
    assert {e.status for e in of(found) if e.end - T0 > 430} == {"ok"}
    assert_same(of(run([*whole, event("end")])), of(found))


def test_single_readings_can_be_stuck():
    packets = [
        {"wearer": "ana", "signal": "hr", "t": T0 + n, "values": [60 + n % 9 * 3]}
        for n in range(300)
    ]
    assert of(run(packets))[-1].reason == "stuck"


def test_a_loop_teaches_no_baseline():
    """What follows a loop is judged the same, however long the loop ran."""

    def stress_after(loop_s):
        loop_ms = np.tile([590.0, 610, 580, 620, 600], loop_s // 3)
        packets = rr(np.r_[INTERVALS_MS[:600], loop_ms, INTERVALS_MS[600:900]])
        return of(feed(Engine("day", ["stress"]), packets), "stress")[-1].values["probability"]

    assert stress_after(3000) == pytest.approx(stress_after(300), abs=0.02)
