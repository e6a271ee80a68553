"""The memory of the ECG beat detector: one record that all its kernels share.

Positions count working samples, which are the input's samples after decimation.
"""

import numpy as np

RING = 256  # a power of two, and over 1 s at the highest working rate
RING_MASK = RING - 1
SHAPE_POINTS = 24
TEMPLATES = 4
MAX_CANDIDATES = 24  # they are at least 0.1 s apart and wait at most 2.2 s
RECENT_BEATS = 5
NEVER = 1 << 62

CANDIDATE = np.dtype(
    [
        ("at", "f8"),
        ("height", "f8"),  # of the envelope's peak
        ("prominence", "f8"),  # height over the envelope's quiet stretches nearby
        ("lean", "f8"),  # 1 for a purely upward deflection, -1 for a downward one
        ("template", "i8"),  # the one that it resembles most
        ("match", "f8"),  # correlation with that template
        ("familiarity", "f8"),  # likeness, in shape and size, to beats that are common
        ("evidence", "f8"),  # log odds of being a beat, rhythm aside
        ("score", "f8"),  # of the best sequence of beats that ends here
        ("previous", "i8"),  # the candidate before it in that sequence, or -1
        ("chosen", "?"),
        ("deferred", "?"),
        ("shape", "f4", (SHAPE_POINTS,)),  # of unit length
    ],
    align=True,
)

DETECTOR = np.dtype(
    [
        # Fixed by the rate.
        ("rate_hz", "f8"),
        ("decimation", "i8"),
        ("hum_taps", "f8", (3,)),
        ("low_pass", "f8", (5,)),
        ("high_pass", "f8", (5,)),
        ("envelope_gain", "f8"),
        ("smooth_delay", "f8"),
        # The unbroken run of samples that is being filtered.
        ("samples_seen", "i8"),
        ("running", "?"),
        ("run_first_sample", "i8"),
        ("origin", "f8"),
        ("block_sum", "f8"),
        ("block_count", "i8"),
        ("now", "i8"),
        ("memories", "f8", (10,)),
        ("smooth", "f8", (RING,)),
        ("band", "f8", (RING,)),
        ("envelope", "f8", (RING,)),
        ("peak_height", "f8"),
        ("peak_due", "i8"),
        # Peaks that await a decision, oldest first.
        ("candidates", CANDIDATE, (MAX_CANDIDATES,)),
        ("waiting", "i8"),
        ("decision_due", "i8"),
        ("learning_until", "i8"),
        # What the beats so far have been like.
        ("beat_height", "f8"),
        ("recent_heights", "f8", (RECENT_BEATS,)),
        ("noise_height", "f8"),
        ("polarity", "f8"),
        ("lean", "f8"),
        ("interval_s", "f8"),
        ("irregularity", "f8"),
        ("consistency", "f8"),
        ("prominence", "f8"),
        ("templates", "f4", (TEMPLATES, SHAPE_POINTS)),
        ("template_heights", "f8", (TEMPLATES,)),
        ("template_shares", "f8", (TEMPLATES,)),
        ("beats_seen", "i8"),
        ("last_at", "f8"),
        ("last_height", "f8"),
        ("after_break", "?"),
        ("rows_written", "i8"),
    ],
    align=True,
)
