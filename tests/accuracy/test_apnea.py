import pytest

from benchmarks import apnea
from benchmarks.sessions import sessions_of
from physio_stream.engine.night import apnea_index
from physio_training.datasets import apnea_ecg, hugcdn_oxi


def test_the_shipped_model_keeps_its_floors_on_the_official_test_nights(data_set):
    data_set("apnea-ecg")
    nights = [session for session in sessions_of(apnea_ecg.DATA_SET) if session.held_out]
    results = apnea.analyzed(nights, apnea.beats)
    scores = apnea.minute_scores(results) | apnea.night_scores(results)
    assert scores["answered"] >= 0.95
    assert scores["accuracy"] >= 0.895
    assert scores["index against AHI, r"] >= 0.85
    assert scores["of them no_sign"] <= 1 and scores["of them likely"] <= 1


def test_a_ring_and_a_lossy_strap_still_tell_a_patient_from_a_healthy_sleeper(data_set):
    """The models learnt from these two, so this guards the path to them, and is no score."""
    data_set("hugcdn-oxi")
    pair = [each for each in sessions_of(hugcdn_oxi.DATA_SET) if each.name in ("C2", "D2")]
    lossy = apnea.losing(lambda times_s: times_s % 33 < 7)
    for change, source in ((apnea.ring, "spo2"), (lossy, "beats"), (apnea.both, "both")):
        nights = [each.night for each in apnea.analyzed(pair, change, only=["night"])]
        assert [night["apnea_verdict"] for night in nights] == ["no_sign", "likely"]
        assert {night["apnea_source"] for night in nights} == {source}


@pytest.mark.parametrize(
    ("source", "accuracy", "missed", "alarmed", "definite"),
    [
        ("beats", 0.87, 0.12, 0.05, 0.55),
        ("spo2", 0.9, 0.02, 0.02, 0.85),
        ("both", 0.905, 0.02, 0.02, 0.85),
    ],
)
def test_the_cards_keep_their_floors_in_folds_by_person(
    source, accuracy, missed, alarmed, definite
):
    (card,) = (model.card for model in apnea.shipped() if model.card.name == f"apnea-{source}")
    by_minute = {score.data: score.value for score in card.scores if score.metric == "accuracy"}
    by_night = {s.metric: s.value for s in card.scores if s.split == apnea_index.ALL_NIGHTS}
    assert by_minute["hugcdn-oxi"] >= accuracy
    assert by_night[apnea_index.PATIENTS_MISSED] <= missed
    assert by_night[apnea_index.HEALTHY_ALARMED] <= alarmed
    assert by_night["share of verdicts that are definite"] >= definite
