import msgspec
import numpy as np
import pytest

from physio_stream.engine.state.profile import Profile, SavedProfile
from physio_stream.errors import PhysioError
from physio_stream.features.baseline import Baseline, are_ready, quantile
from physio_stream.features.catalog import FEATURES

HEART, RATE = FEATURES["hr_mean_bpm"]
HOUR = 360


def taught(*stretches, baseline=None):
    """Each stretch is a heart rate and its length in windows."""
    baseline, random = baseline or Baseline(HEART), np.random.default_rng(0)
    for bpm, windows in stretches:
        for value in random.normal(bpm, 2, windows):
            baseline.learn(np.full(len(HEART.names), value))
    return baseline


def median(baseline):
    return quantile(baseline.centres, RATE, 0.5)


def test_an_hour_of_stress_does_not_drag_five_minutes_of_rest():
    assert median(taught((70, 25), (95, HOUR))) < 72


def test_a_raised_start_is_soon_forgotten():
    assert median(taught((95, 30), (70, 60))) < 73


def test_nights_do_not_drag_it_and_over_weeks_it_follows_a_lasting_change():
    baseline = taught(*[(75, 16 * HOUR), (55, 8 * HOUR)] * 7)
    assert median(baseline) == pytest.approx(75, abs=1)
    assert median(taught((92, 7 * 16 * HOUR), baseline=baseline)) == pytest.approx(92, abs=2)


def saved_again(profile, mode="auto"):
    restored = Profile(mode)
    content = msgspec.msgpack.encode(profile.snapshot(0))
    restored.restore(msgspec.msgpack.decode(content, type=SavedProfile))
    return restored


def test_a_snapshot_restores_baselines_mode_and_orders():
    profile, key = Profile("auto"), (HEART, 60, True)
    assert saved_again(profile, "day").mode_at(0) == "day"
    profile.baselines[key] = taught((70, 500))
    profile.set_mode("night", 5.0)
    profile.command_baseline("freeze", 5.0)
    restored = saved_again(profile)
    assert restored.snapshot(0) == profile.snapshot(0)
    assert are_ready([restored.baselines[key]]) and restored.mode_at(0) == "night"
    assert not restored.baseline_follows(100.0, 160.0)
    assert not saved_again(restored).baseline_follows(200.0, 260.0)


def test_a_snapshot_outlives_its_features_but_not_a_newer_version():
    profile = Profile("auto")
    profile.baselines[HEART, 60, False] = taught((70, 50))
    saved, replace = profile.snapshot(0), msgspec.structs.replace
    gone = replace(saved.baselines[1], feature="no_longer_known")
    profile.restore(replace(saved, baselines=(gone, saved.baselines[RATE])))
    assert median(profile.baselines[HEART, 60, False]) == pytest.approx(70, abs=1)
    with pytest.raises(PhysioError, match="upgrade"):
        profile.restore(replace(saved, version=saved.version + 1))
