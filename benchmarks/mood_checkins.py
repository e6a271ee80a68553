"""The personal head on lifesnaps: each day's moods from earlier days and last night alone."""

from dataclasses import replace
from itertools import groupby
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.data import data_set
from physio_stream.models import personal_mood
from physio_stream.models.personal_mood import LEAST_CHECKINS, Moment, PersonalHead
from physio_training.datasets import lifesnaps
from physio_training.evaluation.metrics import auroc, interval_by_person

WORDS = lifesnaps.WORDS
HEART_SD = {"hr_bpm": 5.0, "rmssd_ms": 10.0}  # from night to night


class Days(NamedTuple):
    """Each day that has enough earlier ones. All but `person` are [day, word]."""

    person: np.ndarray
    truth: np.ndarray
    head: np.ndarray
    usual: np.ndarray
    published: np.ndarray
    beats_usual: np.ndarray


def predict_days(sessions, with_sleep=True):
    rows = []
    for person, days in groupby(sessions, lambda session: session.person):
        head = PersonalHead()
        for day in days:
            ratings = {word: day.facts[word] for word in WORDS}
            now = Moment(day.facts["day"] * 86_400.0, dict(day.facts) if with_sleep else {})
            if forecast := head.predict(now):
                usual, _, beats_usual = zip(*map(head.standings().get, WORDS), strict=True)
                truth, forecast, published = (
                    [each[word] for word in WORDS]
                    for each in (ratings, forecast, head.answers(now))
                )
                rows.append((person, truth, forecast, usual, published, beats_usual))
            head.score_and_add(now, ratings)
    return Days(*map(np.array, zip(*rows, strict=True)))


def shuffled(sessions):
    """Each person's moods on the wrong days, so that nothing can beat their usual rating."""
    random = np.random.default_rng(0)
    for _, own in groupby(sessions, lambda session: session.person):
        days = list(own)
        for day, other in zip(days, random.permutation(len(days)), strict=True):
            yield replace(day, facts=day.facts | {word: days[other].facts[word] for word in WORDS})


def aurocs(truth, predicted):
    return np.array([auroc(*columns) for columns in zip(truth.T, predicted.T, strict=True)])


def within_person(person, truth, predicted):
    each = [aurocs(truth[person == name], predicted[person == name]) for name in np.unique(person)]
    return np.nanmean(each, 0)


def print_table(title, days):
    person, truth = days.person, days.truth
    print(f"\n{title}: {len(set(person))} people, {len(person):,} days\n")
    print(f"| | {' | '.join(WORDS)} | mean |\n{'|---' * (len(WORDS) + 2)}|")
    answers = {"usual rating": days.usual, "head": days.head, "published": days.published}
    rows = {"share in which the head is used": days.beats_usual.mean(0)}
    for name, predicted in answers.items():
        rows[f"{name}, AUROC"] = aurocs(truth, predicted)
        rows[f"{name}, AUROC within a person"] = within_person(person, truth, predicted)
        rows[f"{name}, Brier score"] = np.square(predicted - truth).mean(0)
    for name, values in rows.items():
        print(f"| {name} | {' | '.join(f'{x:.4f}' for x in (*values, values.mean()))} |")

    def auroc_gain(at):
        return np.mean(aurocs(truth[at], days.head[at]) - aurocs(truth[at], days.usual[at]))

    low, high = interval_by_person(auroc_gain, person)
    print(f"\nhead's gain in AUROC: {auroc_gain(slice(None)):.4f} (95% {low:.4f} to {high:.4f})")
    gains = np.square(days.usual - truth) - np.square(days.head - truth)
    for name, used in (("all", np.ones_like(days.beats_usual)), ("used", days.beats_usual)):
        low, high = interval_by_person(
            lambda at, used=used: gains[at][used[at]].sum() / max(used[at].sum(), 1), person
        )
        gain = gains[used].mean()
        print(f"\nhead's gain in Brier score, {name}: {gain:.4f} (95% {low:.4f} to {high:.4f})")


def main():
    sessions = list(lifesnaps.load(data_set("lifesnaps")))
    print(f"Days that follow {LEAST_CHECKINS} check-ins or more.")
    days = predict_days(sessions)
    print_table("Everyone", days)
    unseen = np.isin(days.person, sorted({session.person for session in sessions})[1::2])
    print_table("People on whom no prior was chosen", Days(*(each[unseen] for each in days)))
    print_table("Everyone, without sleep", predict_days(sessions, with_sleep=False))
    with patch.dict(personal_mood._NIGHT_SD, HEART_SD):
        print_table("Everyone, with the night's rate and RMSSD too", predict_days(sessions))
    print_table("Everyone, with their days shuffled", predict_days(shuffled(sessions)))


if __name__ == "__main__":
    main()
