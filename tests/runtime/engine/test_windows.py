"""The windows that an engine hands out are those that it gives a model."""

from dataclasses import replace

import numpy as np
import pytest

from physio_stream import Engine, PhysioError
from physio_stream.analysis.estimates import estimates
from physio_stream.engine.engine import WINDOW
from physio_stream.kinds import KINDS
from physio_stream.models.card import SeriesInput, WindowSpec
from physio_stream.models.model import load_models
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording


def windows(specs, period_s, like, recording):
    engine = Engine("day", only=())
    engine.hand_out_windows(specs, period_s, like)
    return [each for each in estimates(recording, engine, "ana") if each.kind == WINDOW]


@pytest.mark.parametrize(("kind", "mode"), [("stress", "day"), ("apnea", "night"), ("mood", "day")])
def test_a_model_gives_the_published_value_from_the_handed_out_inputs(kind, mode):
    recording = simulator.wristband(1300)
    model = next(m for m in load_models() if m.card.task == kind and "spo2" not in m.card.signals)
    published = list(estimates(recording, Engine(mode, [kind], [model]), "ana"))
    handed = windows([model.card], KINDS[kind].period_s, kind, recording)
    assert [(e.end, e.reason) for e in handed] == [(e.end, e.reason) for e in published]
    answered = [pair for pair in zip(handed, published, strict=True) if pair[0].values]
    assert answered
    for window, estimate in answered:
        (row,) = model.predict({name: np.array([x]) for name, x in window.values.items()})
        if kind == "mood":
            expected = row[model.card.labels.index("tension")]
            assert estimate.values["tension"]["probability"] == pytest.approx(expected, abs=1e-5)
        else:
            assert estimate.values["probability"] == pytest.approx(row[1], abs=1e-5)


def test_a_model_that_reads_no_beats_is_handed_no_window_of_exertion():
    (rest,) = simulator.sleeper(300).tracks
    fast_ms = np.random.default_rng(0).normal(400, 3, 600).astype(np.float32)
    beats = replace(rest, values=np.concatenate([rest.values, fast_ms, rest.values]))
    eda = next(each for each in simulator.wristband(800).tracks if each.signal == "eda")
    recording = Recording([beats, eda])
    model = next(each for each in load_models() if each.card.name == "stress-eda")
    published = estimates(recording, Engine("day", ["stress"], [model]), "ana")
    expected = [(e.end, e.reason) for e in published if e.kind == "stress"]
    handed = windows([model.card], 10, "stress", recording)
    assert [(e.end, e.reason) for e in handed] == expected
    assert "exertion" in {each.reason for each in handed}


@pytest.mark.parametrize(
    ("period_s", "lookahead_s"), [(5, 0), (35, 0), (40, 20), (60, 55), (90, 30), (120, 0), (420, 0)]
)
def test_a_window_holds_all_of_a_signal_that_nothing_else_reads(period_s, lookahead_s):
    inputs = (SeriesInput("resp", 20, "resp", 5),)
    spec = WindowSpec(signals=("resp",), inputs=inputs, window_s=20, lookahead_s=lookahead_s)
    recording = replace(simulator.chest_strap(1000), start_s=1_700_000_070.0)
    given = [each for each in windows([spec], period_s, None, recording) if each.values]
    measured = [each.values["resp"][1].mean() for each in given[:-1]]
    assert measured
    assert min(measured) >= 0.99  # at the recording's end, the last step may lack its sample
    assert np.diff([each.end for each in given]) == pytest.approx(period_s)


def test_without_a_kinds_rules_exercise_has_windows_too():
    card = next(each.card for each in load_models() if each.card.task == "stress")
    for like, is_excluded in (("stress", True), (None, False)):
        reasons = {each.reason for each in windows([card], 10, like, simulator.wristband(500))}
        assert ("moving" in reasons) == is_excluded


@pytest.mark.parametrize(("period_s", "like"), [(10, "heart"), (10, "nap"), (7, None), (0, None)])
def test_a_request_that_cannot_be_met_is_refused(period_s, like):
    card = next(each.card for each in load_models() if each.card.task == "stress")
    with pytest.raises(PhysioError):
        Engine(only=()).hand_out_windows([card], period_s, like)
