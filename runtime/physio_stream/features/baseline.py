"""A wearer's baseline: running quantiles of each feature, in fixed memory, from the past only.

Each feature keeps a sorted row of weighted centres. A new value joins as a centre of its own, and
the lightest neighbouring pair is merged to make room.

Stress is judged against the last minutes, since calm itself drifts with meals, posture and the time
of day. After a break those minutes are made up from the last days, or from their mornings.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.features.catalog import FeatureGroup
from physio_stream.signals.stage import Floats, Samples, kernel

# [feature, value or weight, centre]. In double precision, they are a third of a wearer's memory.
Centres: TypeAlias = NDArray[np.float32]

_LARGEST = 1e30
_CENTRES = 40
_VALUE, _WEIGHT = 0, 1
_MEMORY_WINDOWS = 3 * 8640  # three days of windows 10 s apart
_LEAST_WINDOWS = 3
_SETTLED_WINDOWS = 12
_MATURE_WINDOWS = 4 * 360  # four hours
_LOWERED_WEIGHT = 0.3

_FEW_CENTRES = 16
_RECENT_WINDOWS = 72
_MORNING_WINDOWS = 360
_RAISED_WEIGHT = 0.08  # an hour of these makes a third of the recent whole
_CALMER_RATIO, _CALMER_WEIGHT = 0.96, 1.5  # calm is believed sooner than arousal
_BREAK_S = 60.0
_FADE_S = 720.0
_SEED_WINDOWS = 30.0
_SEED_SHARES = (0.1, 0.3, 0.5, 0.7, 0.9)


class Baseline:
    """One wearer's distribution of each feature in `group`, over about the last three days.

    Attributes:
        morning: The distribution soon after waking, or None until there has been a morning.
        recent_centres: That of the last minutes. It is `centres` until a window joins them.
    """

    __slots__ = (
        *("_followed_s", "_usual", "centres", "morning", "morning_windows", "recent_centres"),
        "windows",
    )

    def __init__(self, group: FeatureGroup) -> None:
        self.centres = self.recent_centres = np.zeros(
            (len(group.names), 2, _CENTRES + 1), np.float32
        )
        self.morning: Centres | None = None
        self.windows = self.morning_windows = 0
        self._followed_s = -math.inf
        self._usual = (*group.usual,)  # numba takes a plain tuple far faster than a named one

    def packed(self, morning: bool = False) -> list[bytes]:
        """Return each feature's centres, as pairs of value and weight in little-endian float64."""
        centres = self.morning if morning else self.centres
        if centres is None:
            return [b""] * len(self.centres)
        pairs = np.ascontiguousarray(centres[:, :, :-1].transpose(0, 2, 1), "<f8")
        packed: list[bytes] = pairs.reshape(-1).view(f"V{pairs[0].nbytes}").tolist()
        return packed

    def restore(self, feature: int, centres: bytes, windows: int, morning: bool = False) -> None:
        """Load one `feature`'s `centres` from `packed`, which summarise that many `windows`."""
        for value, weight in np.frombuffer(centres, "<f8").reshape(-1, 2).tolist():
            if abs(value) < _LARGEST and 1 / _LARGEST < weight < _LARGEST:
                values, weights = (self._morning() if morning else self.centres)[feature]
                _insert(values, weights, value, weight, 1.0)
        if morning:
            self.morning_windows = max(self.morning_windows, windows)
        else:
            self.windows = max(self.windows, windows)

    def learn(self, values: Floats, is_morning: bool = False, unix_s: float | None = None) -> None:
        """Add one window's features; NaN is passed over.

        `is_morning` says that it is soon after waking. With the `unix_s` at which it ends, it also
        joins the last minutes.
        """
        raised_weight = 0.0
        if unix_s is not None:
            paused_s, self._followed_s = abs(unix_s - self._followed_s), unix_s
            if self.recent_centres is self.centres:
                self.recent_centres = self._new_centres()
            if paused_s > _BREAK_S:
                earlier = self._morning() if is_morning else self.centres
                _resume(self.recent_centres, earlier, math.exp(-paused_s / _FADE_S))
            # Until one morning is known, a rise in it is taken for getting up.
            expects_rise = is_morning and self.morning_windows < _MORNING_WINDOWS
            raised_weight = 1.0 if expects_rise else _RAISED_WEIGHT
        _learn(self.centres, self.recent_centres, values, self._usual, raised_weight)
        self.windows += 1
        if is_morning:
            _add(self._morning(), values, 1.0, 1 - 1 / (3 * _MORNING_WINDOWS))
            self.morning_windows += 1

    def forget_recent(self) -> None:
        """Let the whole baseline stand in for the last minutes."""
        self.recent_centres, self._followed_s = self.centres, -math.inf

    def _morning(self) -> Centres:
        if self.morning is None:
            self.morning = self._new_centres()
        return self.morning

    def _new_centres(self) -> Centres:
        return np.zeros((len(self.centres), 2, _FEW_CENTRES + 1), np.float32)


def are_ready(baselines: list[Baseline]) -> bool:
    """Whether each of `baselines` has seen enough windows for its quantiles to be used."""
    return all(each.windows >= _LEAST_WINDOWS for each in baselines)


@kernel
def _learn(
    centres: Centres,
    recent: Centres,
    values: Floats,
    usual: tuple[int, float, float, float],
    raised_weight: float,
) -> None:
    """`raised_weight` is that of a raised window among the `recent`, or 0 to leave them alone."""
    if raised_weight:
        _follow(recent, values, usual, raised_weight)
    _add(centres, values, _weight(centres, values, usual), 1 - 1 / _MEMORY_WINDOWS)


@kernel
def _follow(
    recent: Centres, values: Floats, usual: tuple[int, float, float, float], raised_weight: float
) -> None:
    feature, lowest_ratio, highest_ratio, margin = usual
    weight = 1.0
    if highest_ratio and recent[feature, _WEIGHT].sum() >= _SETTLED_WINDOWS:
        median = quantile(recent, feature, 0.5)
        if values[feature] > highest_ratio * median + margin:
            weight = raised_weight
        elif lowest_ratio and values[feature] < _CALMER_RATIO * median:
            weight = _CALMER_WEIGHT
    _add(recent, values, weight, 1 - weight / _RECENT_WINDOWS)


@kernel
def _resume(recent: Centres, earlier: Centres, kept: float) -> None:
    """Keep the share `kept` of what was `recent`, and make up what is lacking from `earlier`."""
    for feature in range(len(recent)):
        values, weights = recent[feature, _VALUE], recent[feature, _WEIGHT]
        weights *= kept if kept > 1 / _RECENT_WINDOWS else 0.0
        lacking = min(_SEED_WINDOWS, earlier[feature, _WEIGHT].sum()) - weights.sum()
        if lacking > 0:
            for share in _SEED_SHARES:
                seed = quantile(earlier, feature, share)
                _insert(values, weights, seed, lacking / len(_SEED_SHARES), 1.0)


@kernel
def _add(centres: Centres, values: Floats, weight: float, decay: float) -> None:
    for feature in range(len(values)):
        if abs(values[feature]) < _LARGEST:
            own = centres[feature]
            _insert(own[_VALUE], own[_WEIGHT], values[feature], weight, decay)


@kernel
def _weight(centres: Centres, values: Floats, usual: tuple[int, float, float, float]) -> float:
    feature, lowest_ratio, highest_ratio, margin = usual
    learnt: float = centres[feature, _WEIGHT].sum()
    if not highest_ratio or learnt < _SETTLED_WINDOWS:
        return 1.0
    median = quantile(centres, feature, 0.5)
    if values[feature] > highest_ratio * median + margin:
        # In proportion to what is there, so an hour of these makes under a quarter of the whole.
        return min(learnt / _MATURE_WINDOWS, 1.0)
    if values[feature] < lowest_ratio * median and learnt > _MATURE_WINDOWS / 2:
        return _LOWERED_WEIGHT
    return 1.0


@kernel
def _insert(values: Centres, weights: Centres, value: float, weight: float, decay: float) -> None:
    count, most = 0, len(values) - 1
    while weights[count]:
        weights[count] *= decay
        count += 1
    slot = count
    while slot and values[slot - 1] > value:
        values[slot], weights[slot] = values[slot - 1], weights[slot - 1]
        slot -= 1
    values[slot], weights[slot] = value, weight
    if count < most:
        return
    lightest, least = 0, np.inf
    for left in range(most):
        if weights[left] + weights[left + 1] < least:
            lightest, least = left, weights[left] + weights[left + 1]
    values[lightest] += (values[lightest + 1] - values[lightest]) * weights[lightest + 1] / least
    weights[lightest] = least
    for slot in range(lightest + 1, most):
        values[slot], weights[slot] = values[slot + 1], weights[slot + 1]
    weights[most] = 0.0


@kernel
def quantile(centres: Centres, feature: int, share: float) -> float:
    """Return the quantile `share` (0 to 1) of a `feature`, or NaN if it has no values yet."""
    values, weights = centres[feature, _VALUE], centres[feature, _WEIGHT]
    total = weights.sum()
    if not total:
        return np.nan
    # A centre stands in the middle of its weight.
    left, slot = share * total - weights[0] / 2, 0
    while left > 0 and weights[slot + 1]:
        step = (weights[slot] + weights[slot + 1]) / 2
        if left < step:
            return float(values[slot] + (values[slot + 1] - values[slot]) * left / step)
        left -= step
        slot += 1
    return float(values[slot])


@kernel
def gather(
    values: Floats, centres: Centres, recent: Centres, picks: NDArray[np.int64], out: Samples
) -> None:
    """Fill a model's input `out` from a window's feature `values` and a baseline's `centres`.

    Each row of `picks` holds an index into `out`, a feature, the baseline's percentile to take or
    -1 for the window's own value, and 1 if that percentile is of the `recent` centres.
    """
    for row in range(len(picks)):
        slot, feature, percent = picks[row, 0], picks[row, 1], picks[row, 2]
        if percent < 0:
            out[slot] = values[feature]
        else:
            out[slot] = quantile(recent if picks[row, 3] else centres, feature, percent / 100)
