"""The work that no packet asks for, in parts so short that no packet waits long for it."""

import math
import time

from physio_stream.engine import Engine

_EXPIRE_EVERY_S = 0.5
_EXPIRED_AT_ONCE = 32
_SCORE_EVERY_S = 0.1  # at least, while packets have a backlog


class Chores:
    """Acts on the silences of the wearers of `engine` in rounds, and scores their nights.

    Each `until_s` is a time of `time.monotonic`, and each `now_s` is a Unix time.

    Attributes:
        expired_s: When the last round began.
    """

    def __init__(self, engine: Engine) -> None:
        engine.defer_nights()
        self.expired_s = 0.0
        self._engine, self._scored_s = engine, -math.inf
        self._unexpired: list[str] = []

    @property
    def are_left(self) -> bool:
        """Whether a round or a night waits to be finished."""
        return bool(self._unexpired) or self._engine.has_unscored_nights

    def expire(self, now_s: float, until_s: float, may_evict: bool) -> tuple[bool, list[str]]:
        """Go on with a round, if one is due. Return whether it has ended, and who was evicted."""
        if not self._unexpired:
            if abs(now_s - self.expired_s) <= _EXPIRE_EVERY_S:
                return False, []
            self._unexpired, self.expired_s = self._engine.wearers(), now_s
        names, evicted = self._unexpired, []
        while True:
            evicted += self._engine.expire(now_s, may_evict, names[:_EXPIRED_AT_ONCE])
            del names[:_EXPIRED_AT_ONCE]
            if not names or time.monotonic() >= until_s:
                return not names, evicted

    def score_nights(self, until_s: float, is_behind: bool) -> None:
        """Go on with the nights that wait, but only now and then if the hub `is_behind`."""
        if not is_behind or time.monotonic() > self._scored_s + _SCORE_EVERY_S:
            while self._engine.has_unscored_nights and time.monotonic() < until_s:
                self._engine.score_next()
                self._scored_s = time.monotonic()
