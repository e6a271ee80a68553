"""A run's part in the night: write each epoch's page, and publish the `sleep` kind."""

import numpy as np

from physio_stream.engine.heart import as_quality
from physio_stream.engine.inference import Batches
from physio_stream.engine.outlet import Outlet
from physio_stream.engine.profile import Profile
from physio_stream.engine.schedule import LOOKAHEAD_S, Schedule
from physio_stream.engine.sensors import Sensors, absence
from physio_stream.engine.sleep.keeper import NightKeeper
from physio_stream.engine.sleep.reader import Reader
from physio_stream.engine.sleep.stages import choose
from physio_stream.engine.streams import Stream
from physio_stream.features import pages, summaries
from physio_stream.features.pages import EPOCH_S, Page

DELAY_S = 3 * EPOCH_S
_GOOD_COVERAGE = 0.5


def read_page(sensors: Sensors, end_s: float) -> Page:
    """From the best source that works in this epoch; blank if none does."""
    streams = [stream for stream in sensors.of_heart if not stream.fault]
    page = _page_of(streams[0], end_s) if streams else np.zeros(pages.HEADER, np.int16)
    for stream in streams[1:]:
        if (coverage := pages.coverage(page)) >= _GOOD_COVERAGE:
            break
        if pages.coverage(other := _page_of(stream, end_s)) > coverage:
            page = other
    if "motion" in sensors.making:
        page[pages.MOVING_S] = pages.moving_s(sensors.motion(end_s - EPOCH_S, end_s), end_s)
    return page


def _page_of(stream: Stream, end_s: float) -> Page:
    if stream.signal == "hr":
        return pages.rates_page(stream.logs["rates"].rows, end_s)
    source = pages.SOURCES.index(stream.signal)
    return pages.beats_page(stream.logs["beats"].rows, end_s, end_s + LOOKAHEAD_S, source)


class SleepSchedule(Schedule):
    """Stages each epoch three epochs later, from the night so far."""

    def __init__(
        self,
        stagers: list[Reader],
        keeper: NightKeeper,
        sensors: Sensors,
        outlet: Outlet,
        profile: Profile,
        batches: Batches,
    ) -> None:
        super().__init__("sleep", EPOCH_S, EPOCH_S, sensors, outlet)
        self.delay_s = DELAY_S
        self._stagers, self._keeper = stagers, keeper
        self._profile, self._batches = profile, batches

    def is_on(self, end_s: float) -> bool:
        return self._profile.is_night(self._outlet.origin_s + end_s)

    def estimate(self, end_s: float) -> None:
        diary, streams, start_s = self._keeper.diary, self._sensors.of_heart, end_s - EPOCH_S
        if absent := absence(streams, start_s, end_s):
            self.say_absent(end_s, absent)
            return
        self.said_absent = None
        epoch = round((self._outlet.origin_s + start_s) / EPOCH_S)
        if diary is None or not diary.held <= epoch < diary.stop:
            self.say_unavailable(end_s, "warming_up")
            return
        began = min(max(self._profile.night.first, diary.first), epoch)
        first = max(began, diary.held)
        table = diary.table(first, min(epoch + 1 + DELAY_S // EPOCH_S, diary.stop))
        summary = table[epoch - first].tolist()
        stager = choose(self._stagers, summary)
        warm_up_s = (stager if isinstance(stager, Reader) else self._stagers[0]).card.warm_up_s
        if EPOCH_S * (epoch - diary.first) < warm_up_s:
            self.say_unavailable(end_s, "warming_up")
        elif isinstance(stager, Reader):
            estimate = self._outlet.ok("sleep", start_s, end_s, {})
            estimate.quality = as_quality(summary[summaries.COVERAGE] / summaries.STEPS_PER_UNIT)
            estimate.source = pages.SOURCES[diary.page(epoch)[pages.SOURCE]]
            estimate.model = stager.model.id
            rows = np.array([epoch - first])
            inputs = stager.inputs(table, rows, first - began, diary.sums_from(began))
            self._batches.add(stager.model, estimate, [values[0] for values in inputs])
        elif stager == "wake":
            self._outlet.ok("sleep", start_s, end_s, {"stage": "wake"}).source = "acc"
        elif stager == "poor_signal" and _is_patchy(streams, end_s):
            self.say_unavailable(end_s, next((s.fault for s in streams if s.fault), "gap"))
        else:
            self.say_unavailable(end_s, stager)


def _is_patchy(streams: list[Stream], end_s: float) -> bool:
    present_s = max(stream.present_s(end_s - EPOCH_S, end_s) for stream in streams)
    return present_s < _GOOD_COVERAGE * EPOCH_S
