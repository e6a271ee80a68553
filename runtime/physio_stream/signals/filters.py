"""Second-order filter sections, run one sample at a time.

The designs are closed forms of the bilinear transform, so a hub starts without importing SciPy.
"""

import math
from typing import TypeAlias

from physio_stream.signals.hints import times_plus
from physio_stream.signals.stage import Floats, kernel

# b0, b1, b2, a1, a2, with a0 = 1.
Section: TypeAlias = tuple[float, float, float, float, float]

BUTTERWORTH_Q = math.sqrt(0.5)


def low_pass(cutoff_hz: float, rate_hz: float, q: float = BUTTERWORTH_Q) -> Section:
    """Design a low-pass section with its corner at `cutoff_hz` and the quality factor `q`."""
    edge = (1 - math.cos(math.tau * cutoff_hz / rate_hz)) / 2
    return _section(edge, 2 * edge, cutoff_hz, rate_hz, q)


def high_pass(cutoff_hz: float, rate_hz: float) -> Section:
    """Design a Butterworth high-pass section with its corner at `cutoff_hz`."""
    edge = (1 + math.cos(math.tau * cutoff_hz / rate_hz)) / 2
    return _section(edge, -2 * edge, cutoff_hz, rate_hz, BUTTERWORTH_Q)


def low_pass_delay_s(cutoff_hz: float) -> float:
    """Return a Butterworth `low_pass`'s delay at 0 Hz, for a rate far above `cutoff_hz`."""
    return 1 / (BUTTERWORTH_Q * math.tau * cutoff_hz)


def delay_samples(section: Section) -> float:
    """Return the exact group delay at 0 Hz of a `section` from `low_pass`."""
    *_, a1, a2 = section
    return 1 - (a1 + 2 * a2) / (1 + a1 + a2)


def _section(edge: float, middle: float, corner_hz: float, rate_hz: float, q: float) -> Section:
    angle = math.tau * corner_hz / rate_hz
    damping = math.sin(angle) / (2 * q)
    a0 = 1 + damping
    return edge / a0, middle / a0, edge / a0, -2 * math.cos(angle) / a0, (1 - damping) / a0


@kernel
def stored(taps: Floats) -> Section:
    """Return the section whose five coefficients a stage keeps in the array `taps`."""
    return taps[0], taps[1], taps[2], taps[3], taps[4]


@kernel
def step(section: Section, x: float, z1: float, z2: float) -> tuple[float, float, float]:
    """Filter the sample `x`; return the output and the new delay states `z1` and `z2`."""
    b0, b1, b2, a1, a2 = section
    y = times_plus(b0, x, z1)
    return y, times_plus(-a1, y, times_plus(b1, x, z2)), times_plus(-a2, y, b2 * x)


@kernel
def settle(section: Section, x: float) -> tuple[float, float, float]:
    """Filter like `step`, as if the input had always been `x`, to start without a transient."""
    b0, b1, b2, a1, a2 = section
    y = x * (b0 + b1 + b2) / (1 + a1 + a2)
    return y, y - b0 * x, b2 * x - a2 * y
