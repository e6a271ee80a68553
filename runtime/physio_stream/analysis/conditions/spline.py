"""Interpolate as SciPy's `make_interp_spline` of degree 2 does. A plain install has no SciPy."""

import numpy as np
from numpy.typing import NDArray

from physio_stream.signals.stage import Floats


def quadratic_spline(times_s: Floats, values: Floats, at_s: Floats) -> Floats:
    """The spline through `values` at three or more rising `times_s`, at the times `at_s`."""
    middles_s = (times_s[1:-2] + times_s[2:-1]) / 2
    knots_s = np.concatenate([times_s[:1].repeat(3), middles_s, times_s[-1:].repeat(3)])
    # Each inner value ties three neighbouring weights together, so Thomas's algorithm finds them.
    ratios, weights = [0.0], values.tolist()
    for row, (before, own, after) in enumerate(_basis(knots_s, times_s[1:-1])[1].tolist(), 1):
        pivot = own - before * ratios[-1]
        ratios.append(after / pivot)
        weights[row] = (weights[row] - before * weights[row - 1]) / pivot
    for row in range(len(weights) - 2, 0, -1):
        weights[row] -= ratios[row] * weights[row + 1]
    places, heights = _basis(knots_s, at_s)
    return np.asarray((np.array(weights)[places] * heights).sum(1))


def _basis(knots_s: Floats, at_s: Floats) -> tuple[NDArray[np.intp], Floats]:
    """[time, 3]: which B-splines reach each of `at_s`, and their heights there."""
    places = knots_s[3:-3].searchsorted(at_s)[:, None] + np.arange(3)
    earlier_s, from_s, to_s, later_s = (knots_s[places[:, 0] + step] for step in range(1, 5))
    falling = (to_s - at_s) ** 2 / ((to_s - earlier_s) * (to_s - from_s))
    rising = (at_s - from_s) ** 2 / ((later_s - from_s) * (to_s - from_s))
    return places, np.column_stack([falling, 1 - falling - rising, rising])
