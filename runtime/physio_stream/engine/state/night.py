"""What a profile keeps of the night. Times are epochs, unless they are named in seconds."""

from typing import TypeAlias

import msgspec

# Probabilities by model id, and then by the Unix minute at which each ends.
LiveMinutes: TypeAlias = dict[str, dict[int, float]]
Span: TypeAlias = tuple[int, int]  # the first epoch, and the one after the last
Word: TypeAlias = tuple[int, bool]  # when the wearer said that they went to bed (True) or got up

_NEVER = -(2**40)


_STORED_NAMES = {
    "cusum": "doubt",
    "cusum_start": "doubted",
    "last_valid": "heard",
    "epoch_log": "diary",
}


class NightState(msgspec.Struct, rename=_STORED_NAMES):
    """Where a wearer's night stands. It stays open through a time awake, unlike `is_night`."""

    is_night: bool = False  # as the detector has it, in mode auto
    changed: int = _NEVER  # when `is_night` last changed
    cusum: float = 0.0  # the cumulative sum (CUSUM) of log odds against `is_night`
    cusum_start: int = _NEVER  # when that sum last left 0
    woke: int = _NEVER  # where the sum began that last ended `is_night`
    is_open: bool = False
    is_declared: bool = False  # by mode night, which then sets the bounds
    first: int = _NEVER  # of the open night, or else of the one before
    ended: int = _NEVER  # after the last night that was reported
    last_valid: int = _NEVER  # after the last epoch with a usable heart signal or SpO2
    began: int = 0  # the epoch log; blocks count from here, and not from the clock
    is_block_due: bool = False  # the epoch log ends with a block that is not yet judged
    epoch_log: tuple[int, int] | None = None  # its first and stop
    apnea_minutes: LiveMinutes = {}
    words: tuple[Word, ...] = ()  # of the open night
    words_ahead: tuple[tuple[int | None, bool], ...] = ()  # of the samples; None is at the next
    previewed: int = _NEVER  # `last_valid` when the open night was last scored
    provisional: tuple[Span, ...] = ()  # what was reported of it, which final nights must replace


class UnscoredNight(msgspec.Struct):
    """A night that waits to be scored from the `epochs` of its log, with the `state` it had."""

    state: NightState
    epochs: Span
    is_final: bool
    is_asked: bool = False  # for a provisional one, by the wearer
    is_last: bool = False  # of its epoch log, so the wearer's state has started afresh since


class LastNight(msgspec.Struct, frozen=True):
    """Measures as `night` names them; any may be absent, and `rough` names the least accurate.

    `end_s` is Unix time. It is None for measures that were supplied before any sample, until one
    arrives.
    """

    end_s: float | None
    measures: dict[str, float]
    is_supplied: bool = False
    rough: tuple[str, ...] = ()
