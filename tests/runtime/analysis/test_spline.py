import numpy as np
import pytest
from scipy.interpolate import make_interp_spline

from physio_stream.analysis.conditions.spline import quadratic_spline


@pytest.mark.parametrize("count", [3, 4, 16, 5000])
def test_it_is_scipys_spline_of_degree_2(count):
    random = np.random.default_rng(count)
    times_s = 1000 + np.cumsum(random.choice([0.25, 0.8, 1.1, 6.0], count))
    values, at_s = random.normal(800, 50, count), np.linspace(times_s[0], times_s[-1], 9 * count)
    expected = make_interp_spline(times_s, values, k=2)(at_s)
    assert quadratic_spline(times_s, values, at_s) == pytest.approx(expected, rel=1e-9)
