"""Score a night from the epoch log: for the hub as the night ends, and for one that it missed."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from physio_stream.engine.night.apnea_index import awake_minutes, main_model, screen_night
from physio_stream.engine.night.apnea_minutes import apnea_minutes, minute_ends
from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR, EpochLog
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.night.staging import DEEP, UNSCORED, WAKE, Stages, stage_night
from physio_stream.engine.state.night import LiveMinutes
from physio_stream.engine.steps import Steps
from physio_stream.features.epochs import records
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.features.epochs.resting import resting_measures
from physio_stream.features.oxygen import oxygen_measures
from physio_stream.signals.stage import Floats

SHORTEST_NIGHT = EPOCHS_PER_HOUR // 6  # that is scored
_EPOCH_MIN = EPOCH_S / 60
_LEAST_COVERAGE, _WHOLE_COVERAGE = 0.5, 0.9


@dataclass(frozen=True)
class Night:
    """A scored night from epoch `first`. `apnea` has a probability, or NaN, for each minute.

    `findings` are those of its values that are words.
    """

    first: int
    stages: Stages
    apnea: Floats
    measures: dict[str, float]
    rough: tuple[str, ...]
    source: str | None
    model: str | None
    apnea_model: str | None
    findings: dict[str, str]
    flags: tuple[str, ...] = field(default=(), kw_only=True)  # those of `NIGHT_FLAGS` that hold


def score_night(
    epoch_log: EpochLog, first: int, stop: int, models: NightModels, live: LiveMinutes
) -> Steps[Night]:
    """Score the epochs of `epoch_log` from `first` up to `stop` with `models` and `live` apnea."""
    stages, stager = stage_night(models.stagers, epoch_log.table(first, stop))
    yield
    measures = stage_measures(stages) | (yield from body_measures(epoch_log, first, stages))
    yield
    rough = stager.card.rough if stager else ()
    ends = minute_ends(first, stop)
    minutes = yield from apnea_minutes(epoch_log, ends, models, live)
    screening = screen_night(minutes, awake_minutes(stages, first, ends))
    findings = {name: value for name, value in screening.items() if isinstance(value, str)}
    measures |= {name: value for name, value in screening.items() if not isinstance(value, str)}
    if apnea := main_model(minutes):
        rough += apnea.card.rough
    scored = compress(epoch_log.epochs.read(first, stop), stages != UNSCORED)
    sources = Counter(records.SOURCES[record[records.SOURCE]] for record in scored)
    source = sources.most_common(1)[0][0] if sources else None
    if not sources and "spo2_min" in measures:
        percent = epoch_log.oxygen(first, stop)
        source, measures["coverage"] = (
            "spo2",
            round(float(np.isfinite(percent).mean()), 3),
        )
    rough = tuple(name for name in rough if name in measures)
    model = stager.model.id if stager else None
    apnea_model = apnea.id if apnea else None
    return Night(
        first, stages, minutes.probability, measures, rough, source, model, apnea_model, findings
    )


def body_measures(epoch_log: EpochLog, first: int, stages: Stages) -> Steps[dict[str, float]]:
    """The heart, breathing and oxygen of the night that has `stages` from the epoch `first`."""
    stop = first + len(stages)
    epochs, table = epoch_log.epochs.read(first, stop), epoch_log.table(first, stop)
    resting = resting_measures(epochs, table, stages > WAKE, stages == WAKE)
    yield
    return resting | oxygen_measures(epoch_log.oxygen(first, stop))


def stage_measures(stages: Stages) -> dict[str, float]:
    """The night's measures that follow from its `stages`.

    Unscored epochs count as time in bed and as nothing else. With over a tenth of them, the stages'
    totals would mislead, and time asleep is a range. With over half, that is left out too.
    """
    counts = np.bincount(stages[stages != UNSCORED], minlength=4)
    wake_min, light_min, deep_min, rem_min = (_EPOCH_MIN * counts).tolist()
    in_bed_min, sleep_min = _EPOCH_MIN * len(stages), light_min + deep_min + rem_min
    coverage = (sleep_min + wake_min) / in_bed_min
    measures = {"in_bed_min": in_bed_min, "coverage": round(coverage, 3)}
    if coverage >= _LEAST_COVERAGE:
        measures["efficiency"] = round(sleep_min / (sleep_min + wake_min), 3)
    if coverage >= _WHOLE_COVERAGE:
        measures |= {"sleep_min": sleep_min, "deep_min": deep_min, "light_min": light_min}
        measures |= {"rem_min": rem_min, "wake_min": wake_min}
        if deep_min:
            epochs = np.argmax(stages == DEEP) - np.argmax(stages > WAKE)
            measures["deep_onset_min"] = _EPOCH_MIN * int(epochs)
    elif coverage >= _LEAST_COVERAGE:
        measures |= {"sleep_min_low": sleep_min, "sleep_min_high": in_bed_min - wake_min}
    return measures
