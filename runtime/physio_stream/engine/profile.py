"""What is kept of a wearer from one run to the next: the mode, and the stress baselines."""

import math
from bisect import bisect_left, insort
from operator import itemgetter

from physio_stream.engine.inputs import Baselines
from physio_stream.wire import Mode

_time = itemgetter(0)
_MOST_CHANGES = 1000


class Profile:
    """Changes carry Unix times, and hold for the windows that end after them."""

    def __init__(self, mode: Mode) -> None:
        self.baselines: Baselines = {}
        self._modes: list[tuple[float, Mode]] = [(-math.inf, mode)]
        self._baseline_orders: list[tuple[float, str]] = []
        self._frozen = False

    def mode_at(self, time_s: float) -> Mode:
        return self._modes[max(bisect_left(self._modes, time_s, key=_time) - 1, 0)][1]

    def set_mode(self, mode: Mode, time_s: float) -> bool:
        """Return whether that is a change."""
        if self.mode_at(math.nextafter(time_s, math.inf)) == mode:
            return False
        insort(self._modes, (time_s, mode), key=_time)
        del self._modes[:-_MOST_CHANGES]
        return True

    def order_baseline(self, order: str, time_s: float) -> None:
        insort(self._baseline_orders, (time_s, order), key=_time)
        del self._baseline_orders[:-_MOST_CHANGES]

    def baseline_follows(self, end_s: float) -> bool:
        """Carry out the orders given before `end_s`; say whether the baseline may learn."""
        while self._baseline_orders and self._baseline_orders[0][0] < end_s:
            _, order = self._baseline_orders.pop(0)
            if order == "reset":
                self.baselines.clear()
            self._frozen = order == "freeze"
        return not self._frozen

    def settle(self, time_s: float) -> None:
        """End a run at `time_s`: what held then holds on, whatever the next run's clock says."""
        after_s = math.nextafter(time_s, math.inf)
        self._modes = [(-math.inf, self.mode_at(after_s))]
        self.baseline_follows(after_s)
        self._baseline_orders.clear()
