"""What is kept of a wearer from one run to the next: mode, baselines, night and check-ins."""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from copy import copy
from operator import itemgetter
from typing import TypeAlias

import msgspec
import numpy as np

from physio_stream.engine.state.night import LastNight, NightState, UnscoredNight
from physio_stream.errors import PhysioError
from physio_stream.features.activity import HeartResponse
from physio_stream.features.baseline import Baseline
from physio_stream.features.catalog import FEATURES, FeatureGroup
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.models.personal_mood import Checkin, PersonalHead
from physio_stream.signals.stage import Floats
from physio_stream.wire import NIGHT_MEASURES, Mode

# By group, window length and whether from a pulse, whose variability is not that of R waves.
BaselineKey: TypeAlias = tuple[FeatureGroup, int, bool]
Baselines: TypeAlias = dict[BaselineKey, Baseline]

SNAPSHOT_VERSION = 1
_time = itemgetter(0)
_MOST_CHANGES = 1000
_YOUNG_S = 7200
_DAY_AFTER_NIGHT_S = 18 * 3600.0
_STORED_NAMES = {"baseline_commands": "orders", "next_update": "next_lessons"}


class SavedBaseline(msgspec.Struct, frozen=True):
    """One feature's baseline, as it is stored."""

    feature: str
    window_s: int
    from_pulse: bool
    windows: int
    centres: bytes
    morning_windows: int = 0
    morning_centres: bytes = b""


class BaselineUpdate(msgspec.Struct, array_like=True, gc=False):
    """One window's features of the group that starts with `feature`, as little-endian float64."""

    feature: str
    window_s: int
    from_pulse: bool
    values: bytes
    is_morning: bool = False


class SavedProfile(msgspec.Struct, frozen=True, rename=_STORED_NAMES):
    """A profile as it is stored. `mode` is None while the wearer has the hub's."""

    version: int
    mode: Mode | None
    frozen: bool
    baseline_commands: tuple[tuple[float, str], ...]
    baselines: tuple[SavedBaseline, ...]
    # A field that is added needs a default, so that older snapshots still load.
    night: NightState = msgspec.field(default_factory=NightState)
    last_night: LastNight | None = None
    checkins: tuple[Checkin, ...] = ()
    next_update: int = 0  # the number of the first baseline updates that came after it
    is_replay: bool | None = False
    live_mode: Mode | None = None
    response: HeartResponse = msgspec.field(default_factory=HeartResponse)
    unscored: tuple[UnscoredNight, ...] = ()


class Profile:
    """A wearer's lasting state, starting in `mode`. All of its times are Unix times.

    A change holds for the windows that end after it. Code that changes what must survive a crash
    sets `is_dirty`, and the profile is then saved. Baselines change too often for that, so their
    updates are added to `baseline_updates`, if it is a list.

    Attributes:
        is_replay: Whether its samples all came from replays. It is None before the first.
        is_frozen: Whether the baselines are fixed.
        await_nights: While any night is `unscored`, what to call before reading what it will give.
    """

    def __init__(self, mode: Mode) -> None:
        self.baselines: Baselines = {}
        self.response = HeartResponse()
        self.night = NightState()
        self.last_night: LastNight | None = None
        self.unscored: tuple[UnscoredNight, ...] = ()
        self.await_nights: Callable[[], None] | None = None
        self.personal = PersonalHead()
        self.is_dirty = False
        self.is_replay: bool | None = None
        self._live_mode: Mode | None = None  # the last that no replay set
        self.baseline_updates: list[BaselineUpdate] | None = None
        self._modes: list[tuple[float, Mode]] = [(-math.inf, mode)]
        self._baseline_commands: list[tuple[float, str]] = []
        self._periods_s: dict[BaselineKey, float] = {}  # of the windows that update each
        self.is_frozen = self._has_own_mode = False
        self._learns_from_s = -math.inf

    def snapshot(self, next_update: int) -> SavedProfile:
        """The profile to store. Baseline updates from the number `next_update` on follow it."""
        baselines = tuple(
            SavedBaseline(
                name, window_s, pulse, each.windows, centres, each.morning_windows, morning
            )
            for (group, window_s, pulse), each in self.baselines.items()
            for name, centres, morning in zip(
                group.names, each.packed(), each.packed(morning=True), strict=True
            )
        )
        mode = self._modes[-1][1] if self._has_own_mode else None
        baseline_commands = tuple(self._baseline_commands)
        night, checkins = copy(self.night), tuple(self.personal.checkins)
        return SavedProfile(
            SNAPSHOT_VERSION,
            mode,
            self.is_frozen,
            baseline_commands,
            baselines,
            night,
            self.last_night,
            checkins,
            next_update,
            self.is_replay,
            self._live_mode,
            copy(self.response),
            self.unscored,
        )

    def restore(self, saved: SavedProfile) -> None:
        """Take up `saved` before the first packet. Features no longer known are skipped."""
        if saved.version > SNAPSHOT_VERSION:
            raise PhysioError(
                f"the saved profile has version {saved.version}, and this release reads up to "
                f"{SNAPSHOT_VERSION}; upgrade physio-stream"
            )
        if saved.mode is not None:
            self._modes, self._has_own_mode = [(-math.inf, saved.mode)], True
        self.is_frozen, self._baseline_commands = saved.frozen, list(saved.baseline_commands)
        self.night, self.last_night = copy(saved.night), saved.last_night
        self.personal = PersonalHead(saved.checkins)
        self.is_replay, self._live_mode = saved.is_replay, saved.live_mode
        self.response, self.unscored = copy(saved.response), saved.unscored
        self.baselines.clear()
        for each in saved.baselines:
            if each.feature in FEATURES:
                group, index = FEATURES[each.feature]
                baseline = self._baseline((group, each.window_s, each.from_pulse))
                baseline.restore(index, each.centres, each.windows)
                baseline.restore(index, each.morning_centres, each.morning_windows, morning=True)

    def without_replays(self) -> SavedProfile:
        """What the wearer gave themselves: their mode, their check-ins and a supplied night."""
        night = self.last_night if self.last_night and self.last_night.is_supplied else None
        checkins, mode = tuple(self.personal.checkins), self._live_mode
        return SavedProfile(SNAPSHOT_VERSION, mode, False, (), (), NightState(), night, checkins)

    def learn(
        self,
        updates: list[tuple[BaselineKey, Floats]],
        period_s: float,
        unix_s: float | None = None,
        is_morning: bool = False,
    ) -> None:
        """Update each baseline of `updates` with a window's values. Windows come every `period_s`.

        `unix_s` and `is_morning` are as for `Baseline.learn`.
        """
        for key, values in updates:
            if period_s < self._periods_s.get(key, math.inf):
                self._periods_s[key] = period_s
            self._baseline(key).learn(values, is_morning, unix_s)
            if self.baseline_updates is not None:
                (group, window_s, from_pulse), content = key, values.astype("<f8", copy=False)
                update = BaselineUpdate(
                    group.names[0], window_s, from_pulse, content.tobytes(), is_morning
                )
                self.baseline_updates.append(update)

    def apply_update(self, update: BaselineUpdate) -> None:
        """Repeat a stored `update`, unless this release does not have its group of features."""
        values = np.frombuffer(update.values, "<f8").astype(np.float64)
        if update.feature in FEATURES:
            group, index = FEATURES[update.feature]
            if index == 0 and len(values) == len(group.names):
                key = group, update.window_s, update.from_pulse
                self._baseline(key).learn(values, update.is_morning)

    def _baseline(self, key: BaselineKey) -> Baseline:
        return self.baselines.get(key) or self.baselines.setdefault(key, Baseline(key[0]))

    def forget_young_baselines(self) -> None:
        """Drop baselines of under two hours, at nightfall.

        Those were learnt mostly in bed, and would make the morning seem stressed.
        """
        if not self.is_frozen:
            for key, baseline in list(self.baselines.items()):
                if baseline.windows * self._periods_s.get(key, math.inf) < _YOUNG_S:
                    del self.baselines[key]

    def mode_at(self, time_s: float) -> Mode:
        """The mode of a window that ends at `time_s`."""
        changed_s, mode = self._modes[-1]
        if changed_s < time_s:
            return mode
        return self._modes[max(bisect_left(self._modes, time_s, key=_time) - 1, 0)][1]

    def is_night(self, end_s: float) -> bool:
        """Whether it is night for a window that ends at `end_s`, at most a few minutes ago."""
        mode = self.mode_at(end_s)
        if mode == "auto":
            return self.night.is_night == (end_s > EPOCH_S * self.night.changed)
        return mode == "night"

    def awake_for_s(self, time_s: float) -> float:
        """How long before `time_s` the last night ended, as far as that is known."""
        if self.await_nights:
            self.await_nights()
        woke_s = EPOCH_S * max(self.night.changed, self.night.ended)
        return time_s - woke_s if time_s >= woke_s else math.inf

    def night_before(self, time_s: float) -> dict[str, float]:
        """The measures of the night that ended in the 18 hours before `time_s`, if one did."""
        if self.await_nights:
            self.await_nights()
        night = self.last_night
        if night is None or night.end_s is None:
            return {}
        if not 0 <= time_s - night.end_s <= _DAY_AFTER_NIGHT_S:
            return {}
        return {name: night.measures[name] for name in NIGHT_MEASURES if name in night.measures}

    def set_mode(self, mode: Mode, time_s: float, is_replay: bool = False) -> bool:
        """Set `mode` from `time_s` on, and return whether that is a change."""
        self._has_own_mode = True
        self._live_mode = self._live_mode if is_replay else mode
        if self.mode_at(math.nextafter(time_s, math.inf)) == mode:
            return False
        insort(self._modes, (time_s, mode), key=_time)
        del self._modes[:-_MOST_CHANGES]
        return True

    def command_baseline(self, command: str, time_s: float) -> None:
        """Queue the `command` reset, freeze or follow, for the windows that end after `time_s`."""
        insort(self._baseline_commands, (time_s, command), key=_time)
        del self._baseline_commands[:-_MOST_CHANGES]

    def baseline_follows(self, start_s: float, end_s: float) -> bool:
        """Carry out commands up to `end_s`, and say if the window from `start_s` may be learnt."""
        while self._baseline_commands and self._baseline_commands[0][0] < end_s:
            time_s, command = self._baseline_commands.pop(0)
            if command == "reset" or self.is_frozen:
                self._learns_from_s = time_s
            if command == "reset":
                self.baselines.clear()
                self.response = HeartResponse()
            if command == "freeze":
                for baseline in self.baselines.values():
                    baseline.forget_recent()
            self.is_frozen, self.is_dirty = command == "freeze", True
        return not self.is_frozen and start_s >= self._learns_from_s

    def begin(self, time_s: float) -> None:
        """Start a run at `time_s`."""
        if self.last_night is not None and self.last_night.end_s is None:
            self.last_night = msgspec.structs.replace(self.last_night, end_s=time_s)

    def settle(self, time_s: float) -> None:
        """End a run at `time_s`: what held then holds on, whatever the next run's clock says."""
        after_s = math.nextafter(time_s, math.inf)
        self._modes = [(-math.inf, self.mode_at(after_s))]
        self.baseline_follows(after_s, after_s)
        self._learns_from_s = -math.inf
        self._baseline_commands.clear()
