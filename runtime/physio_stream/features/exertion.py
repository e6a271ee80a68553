"""What the heart alone says of exercise, and how long the body takes to recover from it."""

from physio_stream.features.heart import count_intervals
from physio_stream.signals.stage import Rows, kernel, window_of

EXERTION_BPM = 125.0
_LEAST_MEASURED_S = 20.0
_FREE_EXERCISE_S = 120.0  # a shorter bout needs no recovery
_RECOVERY_PER_EXERCISE = 0.5
_LONGEST_RECOVERY_S = 300.0


@kernel
def is_exerted(log: Rows, start_s: float, end_s: float, known_s: float) -> bool:
    """Whether the heart beats faster than a seated stressor commonly drives it."""
    count, span_s = count_intervals(window_of(log, start_s, end_s, known_s))
    return span_s >= _LEAST_MEASURED_S and 60 * count >= EXERTION_BPM * span_s


def recovered_s(so_far_s: float, now_s: float, exercise_s: float) -> float:
    """When recovery will be over, after `exercise_s` more of exercise that ends now."""
    least_s = now_s - exercise_s - _FREE_EXERCISE_S * _RECOVERY_PER_EXERCISE
    later_s = max(so_far_s, least_s) + exercise_s * (1 + _RECOVERY_PER_EXERCISE)
    return min(later_s, now_s + _LONGEST_RECOVERY_S)
