"""The shipped stress models: their cards' held-out scores, and what they do in the engine.

python -m benchmarks.stress [cards] [replay] [solver]
"""

import sys
import time

import numpy as np

from benchmarks import stress_replays as replays
from benchmarks.sessions import sessions_of
from benchmarks.stress_replays import describe, pooled
from physio_training.datasets import gudb, stress_predict, wearable_stress
from physio_training.evaluation.metrics import auroc
from physio_training.selection.selector import AnnealingSelector

MODELS = [model for model in replays.MODELS if model.card.task == "stress"]


def cards() -> None:
    for model in MODELS:
        print(f"\n{model.id}: {model.card.method}\n{model.card.selection}")
        for score in model.card.scores:
            print(
                f"  {score.data}, {score.split}: {score.metric} {score.value:.3f}",
                score.interval or "",
                f"answered {score.answered}",
                score.baselines or "",
            )


def replay() -> None:
    """The models were trained on these people, so only the exercise and the answers are news."""
    for source in (wearable_stress.DATA_SET, stress_predict.DATA_SET):
        found = [replays.replay(each) for each in sessions_of(source)]
        calm, task = (pooled(found, lambda r, n=label: r.labels() == n) for label in (0, 1))
        print(f"{source.name}, calm: {describe(calm)}\n{source.name}, task: {describe(task)}")
        both, labels = np.r_[calm, task], np.repeat([0, 1], [len(calm), len(task)])
        print(f"  AUROC {auroc(labels[np.isfinite(both)], both[np.isfinite(both)]):.3f}")
        steps = np.concatenate([np.abs(np.diff(each.probability)) for each in found])
        changes = np.concatenate([each.model[1:] != each.model[:-1] for each in found])
        print(
            f"  the probability's mean step is {np.nanmean(steps[changes]):.3f} at a change of "
            f"model, and else {np.nanmean(steps[~changes]):.3f}"
        )
        if len(exercise := pooled(found, lambda r: r.within("exercise"))):
            print(f"{source.name}, exercise: {describe(exercise)}")
    found = [replays.replay(each) for each in sessions_of(gudb.DATA_SET)]
    for condition in ("maths", "walking", "hand_bike", "jogging"):
        probability = pooled(found, lambda r, name=condition: r.within(name))
        print(f"gudb, {condition}, no accelerometer: {describe(probability)}")


def solver() -> None:
    random = np.random.default_rng(0)
    features = random.normal(size=(800, 8)) @ random.normal(size=(8, 39))
    features += random.normal(size=features.shape)
    started_s = time.process_time()
    selector = AnnealingSelector().fit(features, features[:, :5].sum(1) > 0)
    print(f"10 of 39 by {selector.solver_}: {time.process_time() - started_s:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cards, replay, solver)}
    for name in sys.argv[1:] or parts:
        parts[name]()
