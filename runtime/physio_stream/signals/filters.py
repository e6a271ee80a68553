"""Second-order filter sections, run one sample at a time.

The designs are closed forms of the bilinear transform, so a hub starts without importing SciPy.
"""

import math
from typing import TypeAlias

from physio_stream.signals.stage import kernel

# b0, b1, b2, a1, a2, with a0 = 1.
Section: TypeAlias = tuple[float, float, float, float, float]

BUTTERWORTH_Q = math.sqrt(0.5)


def low_pass(cutoff_hz: float, rate_hz: float, q: float = BUTTERWORTH_Q) -> Section:
    edge = (1 - math.cos(math.tau * cutoff_hz / rate_hz)) / 2
    return _section(edge, 2 * edge, cutoff_hz, rate_hz, q)


def high_pass(cutoff_hz: float, rate_hz: float, q: float = BUTTERWORTH_Q) -> Section:
    edge = (1 + math.cos(math.tau * cutoff_hz / rate_hz)) / 2
    return _section(edge, -2 * edge, cutoff_hz, rate_hz, q)


def notch(centre_hz: float, rate_hz: float, q: float) -> Section:
    return _section(1.0, -2 * math.cos(math.tau * centre_hz / rate_hz), centre_hz, rate_hz, q)


def _section(edge: float, middle: float, corner_hz: float, rate_hz: float, q: float) -> Section:
    angle = math.tau * corner_hz / rate_hz
    damping = abs(math.sin(angle)) / (2 * q)
    a0 = 1 + damping
    return edge / a0, middle / a0, edge / a0, -2 * math.cos(angle) / a0, (1 - damping) / a0


@kernel
def step(section: Section, x: float, z1: float, z2: float) -> tuple[float, float, float]:
    """Filter one sample; return the output and the section's two new memories."""
    b0, b1, b2, a1, a2 = section
    y = b0 * x + z1
    return y, b1 * x - a1 * y + z2, b2 * x - a2 * y


@kernel
def settle(section: Section, x: float) -> tuple[float, float, float]:
    """As `step`, for a section that has seen nothing but `x`: a start without a transient."""
    b0, b1, b2, a1, a2 = section
    y = x * (b0 + b1 + b2) / (1 + a1 + a2)
    return y, y - b0 * x, b2 * x - a2 * y
