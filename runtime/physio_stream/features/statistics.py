"""Plain statistics for kernels. NumPy's own take numba several times as long to compile."""

import math

import numpy as np

from physio_stream.signals.stage import Floats, kernel


@kernel
def filled(count: int, value: float) -> Floats:
    """Return a new array that holds `value` so many times."""
    values = np.empty(count)
    for index in range(count):
        values[index] = value
    return values


@kernel
def sum_of(values: Floats) -> float:
    """Return the sum of `values`."""
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


@kernel
def mean_of(values: Floats) -> float:
    """Return the mean of `values`, or NaN if there are none."""
    return sum_of(values) / len(values)


@kernel
def variance_of(values: Floats, mean: float) -> float:
    """Return the mean square of the distance of `values` from their `mean`."""
    squares = 0.0
    for index in range(len(values)):
        squares += (values[index] - mean) * (values[index] - mean)
    return squares / len(values)


@kernel
def range_of(values: Floats) -> tuple[float, float]:
    """Return the least and the greatest of `values`, or NaN if there are none."""
    least = most = values[0] if len(values) else math.nan
    for index in range(len(values)):
        least, most = min(least, values[index]), max(most, values[index])
    return least, most


@kernel
def middle_of(values: Floats) -> tuple[float, float]:
    """Return the two of `values` whose mean is the median. This reorders them (Hoare's FIND)."""
    middle, low, high = len(values) // 2, 0, len(values) - 1
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high
    return range_of(values[: (len(values) + 1) // 2])[1], values[middle]
