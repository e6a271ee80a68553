"""The shipped mood model's held-out scores, and the stress models on the same ratings."""

from dataclasses import replace

import numpy as np

from benchmarks.data import DATA, UNPACKED, data_set
from physio_stream.analysis.estimates import estimates
from physio_stream.engine import Engine
from physio_stream.models.model import load_models
from physio_stream.wire import MOODS
from physio_training.datasets import welltory
from physio_training.datasets.locate import Library
from physio_training.datasets.ratings import public_ratings, span_ratings
from physio_training.datasets.windows import Windows
from physio_training.evaluation.metrics import auroc, calibration_error, interval_by_person
from physio_training.tasks.mood.examples import new_examples, rated_rows, rated_windows
from physio_training.tasks.mood.recipes import public_recipe


def print_card(card):
    print("| data | condition | score | 95% interval | answered | beside it |\n" + "|---" * 6 + "|")
    for score in card.scores:
        low, high = score.interval
        beside = ", ".join(f"{name} {value:.3f}" for name, value in score.baselines.items())
        print(
            f"| {score.data} | {score.split} | {score.metric} {score.value:.3f} | "
            f"{low:.3f} to {high:.3f} | {score.answered:.0%} | {beside} |"
        )


def stress_windows(sessions, signals):
    """Windows whose one input is the shipped stress models' probability."""
    models, rows = load_models(), []
    for index, session in enumerate(sessions):
        recording = session.read()
        tracks = [track for track in recording.tracks if track.signal in signals]
        engine = Engine("day", ["stress"], models)
        for each in estimates(replace(recording, tracks=tracks, start_s=None), engine, "wearer"):
            if each.kind == "stress" and each.values:
                rows.append((index, each.end, True, each.quality, each.values["probability"]))
    *columns, probability = map(np.array, zip(*rows, strict=True))
    return Windows(sessions, *columns, (probability,))


def print_stress_scores():
    recipe = public_recipe("compact")
    ratings = public_ratings(Library(DATA, UNPACKED, may_download=False))
    examples = new_examples(recipe, ratings, rated_windows(recipe, ratings))
    high = examples.labels(examples.has_signal)[0][:, MOODS.index("tension")]
    print(
        "\n| the stress models on | tension AUROC | 95% interval | ratings |\n" + "|---" * 4 + "|"
    )
    for name, signals in (
        ("wearable-stress", ("ppg", "acc", "eda")),
        ("wearable-stress", ("ppg", "acc")),
        ("mmash", ("rr",)),
    ):
        sessions = {r.session.name: r.session for r in ratings if r.session.data_set == name}
        windows = stress_windows(list(sessions.values()), signals)
        rows_of = rated_rows(ratings, windows, recipe.series.window_s)
        both = [at for at, rows in enumerate(rows_of) if len(rows) and examples.has_signal[at]]
        predicted = np.array([windows.inputs[0][rows_of[at]].mean() for at in both])
        print_auroc(f"{name}: {', '.join(signals)}", high[both], predicted, examples.person[both])


def print_auroc(title, high, predicted, person):
    low, top = interval_by_person(lambda rows: auroc(high[rows], predicted[rows]), person)
    print(f"| {title} | {auroc(high, predicted):.3f} | {low:.3f} to {top:.3f} | {len(high)} |")


def welltory_tension(model, sessions):
    """Each answered recording's side of its person's median, its tension, and its person."""
    recipe, ratings = public_recipe("compact"), list(span_ratings(sessions, -1))
    examples = new_examples(recipe, ratings, rated_windows(recipe, ratings))
    series, _, features = examples.inputs
    night = np.full((len(series), *model.card.inputs[1].shape), np.nan, np.float32)
    predicted = model.predict({"series": series, "night": night, "features": features})
    column, rating = MOODS.index("tension"), examples.rating
    return examples.side[rating, column], predicted[:, column], examples.person[rating]


def print_welltory(model):
    """No model was tuned or calibrated on this set. A worse mood stands for tension."""
    side, tension, person = welltory_tension(model, list(welltory.load(data_set("welltory"))))
    print(f"\nwelltory: {len(side):,} ratings of {len(set(person))} people")
    print("tension at 1, 50 and 99%:", np.percentile(tension, [1, 50, 99]).round(3))
    for name, truth, predicted in (
        ("calibration error", side, tension),
        ("always a half", side, np.full(len(side), 0.5)),
        ("with ties as low", np.floor(side), tension),
        ("with ties left out", side[side != 0.5], tension[side != 0.5]),
    ):
        print(f"{name}: {calibration_error(truth, predicted):.3f}")


def main():
    model = next(model for model in load_models() if model.card.task == "mood")
    print_card(model.card)
    print_welltory(model)
    print_stress_scores()


if __name__ == "__main__":
    main()
