"""Stress outside a laboratory: whole days, steps, first mornings, and a task late in a day.

python -m benchmarks.ordinary_life [days] [steps] [mornings] [late] [nurses]
"""

import csv
import sys
from collections import Counter
from functools import cache

import numpy as np

from benchmarks import stress_replays as replays
from benchmarks.data import data_set
from benchmarks.sessions import root_of, sessions_of
from benchmarks.stress_replays import Replay, describe, pooled, replay, stressed
from physio_training.datasets import nurse_stress, stress_predict, wearable_stress
from physio_training.evaluation.metrics import auroc

_AGES = {"under 7": (0, 7), "7 to 17": (7, 18), "adults": (18, 200)}
_MOVEMENT_MG = {"still": (0, 20), "some movement": (20, 80), "much movement": (80, np.inf)}


@cache
def _days(name: str) -> list[Replay]:
    return [replay(session, "auto") for session in replays.days(name)]


def days() -> None:
    for name in ("mmash", "nsr2db", "rr-healthy"):
        _summarise(name, _days(name))
    with (data_set("rr-healthy") / "derived" / "records.csv").open() as table:
        ages = {row["record"]: float(row["age"] or "nan") for row in csv.DictReader(table)}
    for name, (least, most) in _AGES.items():
        found = [each for each in _days("rr-healthy") if least <= ages[each.session.name] < most]
        _summarise(f"rr-healthy, {name}", found)


def steps() -> None:
    with_steps = [
        replay(each, "auto", [*each.read().tracks, replays.steps(each)])
        for each in replays.days("mmash")
    ]
    _summarise("mmash with steps", with_steps)
    for name, found in {"with steps": with_steps, "beats alone": _days("mmash")}.items():
        for minutes in (5, 1):
            probability = pooled(found, Replay.awake)
            per_min = np.concatenate([replays.steps_per_min(r, minutes)[r.awake()] for r in found])
            print(
                f"{name}, over 20 a minute in {minutes} min:", describe(probability[per_min > 20])
            )
            print(f"{name}, up to 10 in {minutes} min:", describe(probability[per_min <= 10]))


def mornings() -> None:
    """The time up after the night, against the time up on the day before, worn all day."""
    whole = _days("mmash")
    day = pooled(whole, lambda r: r.awake() & (r.end_s < _in_bed_s(r.session)[0]))
    print("the day before:", describe(day))
    starts = {"all day": None, "from bedtime": 0, "from getting up": 1}
    for name, edge in starts.items():
        found = whole if edge is None else [_worn_from(each.session, edge) for each in whole]
        morning = pooled(found, lambda r: r.awake() & (r.end_s > _in_bed_s(r.session)[1]))
        print(f"worn {name}: {describe(morning)}; {stressed(morning) / stressed(day):.2f} times")


def late() -> None:
    """Laboratory tasks from beats alone, by themselves and straight after a day of nsr2db."""
    for source in (wearable_stress.DATA_SET, stress_predict.DATA_SET):
        laboratory = replays.laboratory_beats(source)
        variants = {"alone": laboratory}
        for percentile in (10, 50):
            name = f"after a day whose percentile {percentile} is the rest's rate"
            variants[name] = replays.after_days(laboratory, _days("nsr2db"), percentile)
        for name, sessions in variants.items():
            found = [replay(each, "auto") for each in sessions]
            for label, what in enumerate(("calm", "task")):
                probability = pooled(found, lambda r, label=label: r.labels() == label)
                print(f"{source.name}, {name}, {what}:", describe(probability))


def nurses() -> None:
    """Rated events against time outside any event, from EDA and the band's own intervals."""
    root, rows = root_of(nurse_stress.DATA_SET) / "derived", []
    for session in sessions_of(nurse_stress.DATA_SET):
        if (path := root / session.person / session.name / "motion.csv").exists():
            found = replay(session)
            totals_mg = np.r_[0, np.cumsum(np.loadtxt(path, skiprows=1))]
            edges_mg = np.interp([found.end_s - 300, found.end_s], range(len(totals_mg)), totals_mg)
            movement_mg = np.diff(edges_mg, axis=0)[0] / np.minimum(found.end_s, 300)
            ratings = [found.within(each) for each in ("2", "1", "0", "event")]
            rating = np.select(ratings, [2, 1, 0, np.nan], -1)
            rows.append(np.c_[found.probability, movement_mg, rating])
    probability, movement_mg, rating = np.concatenate(rows).T
    for movement, (least, most) in _MOVEMENT_MG.items():
        alike = (least <= movement_mg) & (movement_mg < most)
        for name, value in {"high": 2, "none or low": 0, "outside events": -1}.items():
            print(f"{movement}, {name}:", describe(probability[alike & (rating == value)]))
        both = alike & np.isin(rating, (2, -1)) & np.isfinite(probability)
        print(f"  AUROC, high against outside: {auroc(rating[both] == 2, probability[both]):.2f}")


def _summarise(name: str, found: list[Replay]) -> None:
    episodes = [each.episodes for each in found]
    shares = [stressed(each.probability[each.awake()]) for each in found]
    reasons = Counter(reason for each in found for reason in each.reason[each.awake()].tolist())
    print(
        f"{name}, {len(found)} days: {describe(pooled(found, Replay.awake))}; the worst day "
        f"{max(shares):.0%}; episodes: median {np.median(episodes):g}, most {max(episodes)};",
        ", ".join(f"{each} {n / reasons.total():.1%}" for each, n in reasons.most_common() if each),
    )


def _in_bed_s(session) -> tuple[float, float]:
    spans = [span for span in session.spans if span.label == "in_bed"]
    return spans[0].start_s, spans[-1].end_s


def _worn_from(session, edge: int) -> Replay:
    from_s = _in_bed_s(session)[edge]
    return replay(session, "auto", [t for t in session.read().tracks if t.offset_s >= from_s])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (days, steps, mornings, late, nurses)}
    for name in sys.argv[1:] or parts:
        parts[name]()
