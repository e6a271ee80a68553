"""Score a night that the hub did not report, from the epoch records that it kept."""

from collections.abc import Iterable, Sequence

import numpy as np

from physio_stream.engine.clock import RunClock
from physio_stream.engine.estimators.night import NightEstimator
from physio_stream.engine.night.epoch_cache import unpack_records
from physio_stream.engine.night.epoch_log import EPOCHS_PER_HOUR, LONGEST_NIGHT, EpochLog
from physio_stream.engine.night.models import NightModels
from physio_stream.engine.night.scoring import SHORTEST_NIGHT, body_measures, score_night
from physio_stream.engine.night.staging import UNSCORED
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.state.storage import EpochSource
from physio_stream.engine.steps import finished
from physio_stream.errors import PhysioError
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.kinds import LETTERS, STAGES
from physio_stream.models.model import Model
from physio_stream.wire import Estimate


def missed_night(
    kept: EpochSource, wearer: str, from_s: float, to_s: float, models: Sequence[Model]
) -> Estimate:
    """Score the night of `wearer` from `from_s` to `to_s`, in Unix time, as a `night` message.

    The epoch records come from `kept`, and `models` are best first.
    """
    first, stop = round(from_s / EPOCH_S), round(to_s / EPOCH_S)
    if not SHORTEST_NIGHT <= stop - first <= LONGEST_NIGHT:
        hours = (to_s - from_s) / 3600
        raise PhysioError(f"a night lasts from 10 minutes to 16 hours, not {hours:.3g} hours")
    # Models read some of what came before.
    written = list(unpack_records(kept.epochs(wearer, first - EPOCHS_PER_HOUR, stop)))
    if not written or written[-1][0] < first:
        raise PhysioError(
            f"no beats or SpO2 of {wearer!r} are kept for then; check the name and the times"
        )
    epoch_log = EpochLog(min(written[0][0], first), written)
    epoch_log.fill_until(stop)
    night = finished(score_night(epoch_log, first, stop, NightModels(models), {}))
    return NightEstimator.on_night_end(night, Publisher(wearer, [], RunClock()))


def later_measures(night: Estimate, stored: Iterable[tuple[int, bytes]]) -> dict[str, float]:
    """The measures that a `night` of an earlier release lacks, from its `stored` epoch records."""
    letters, first = (night.course or {}).get("stages", ""), round(night.start / EPOCH_S)
    stages = np.array([LETTERS.index(letter) for letter in letters], np.int64)
    stages[stages >= len(STAGES)] = UNSCORED
    epoch_log = EpochLog(first, unpack_records(stored))
    if not letters or epoch_log.stop == first:
        return {}
    epoch_log.fill_until(first + len(stages))
    return finished(body_measures(epoch_log, first, stages))
