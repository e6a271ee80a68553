"""Decide when the matched filter searches: while there is noise, and its templates still fit."""

from physio_stream.signals.ecg.matched_filter import PROVEN_BEATS, learn_waveform
from physio_stream.signals.ecg.morphology import count_beat, learn_shape
from physio_stream.signals.ecg.quality import CLEAR_PROMINENCE, REPORTED_FIT
from physio_stream.signals.ecg.state import TEMPLATES, WHITENING_ORDER
from physio_stream.signals.stage import CLEAR_BEAT, State, kernel

# A search begins when both of these are exceeded, as shares of the usual beat's height.
NOISY_PEAKS = 0.2
NOISY_BACKGROUND = 0.178
NOISY_UNTIL = 0.9  # of those levels
NOISY_MATCH = 0.97  # a fast heart fills the envelope too, but its beats keep their shape
# A search misses new shapes, so it begins later for a heart that has many.
FAMILIAR_MATCH = 0.95
QUIET_PROMINENCE = 9.0  # below it, a new shape may be noise
LATEST_START = 1.5  # times those levels
NOVELTY_WEIGHT = 12.0
NOVELTY_GAIN = 0.01

PROOF_SQI = 0.59
FIRST_FIT = 2.0
# After this long with poor fits or with no beat, the waveforms are given up.
LONGEST_DOUBT_S = 15.0
LONGEST_SILENCE_S = 6.0


@kernel
def update_search(state: State) -> None:
    """Start the search when noise rises over a proven template, and end it when the noise falls."""
    height = state.beat_height * min(LATEST_START, 1 + NOVELTY_WEIGHT * state.novelty)
    if state.searching:
        height *= NOISY_UNTIL
        silence_s = (state.now - state.last_at) / state.rate_hz
        if silence_s > LONGEST_SILENCE_S or state.doubt_s > LONGEST_DOUBT_S:
            state.template_proofs[:] = 0.0
    is_proven = False
    for slot in range(TEMPLATES):
        is_proven |= state.template_proofs[slot] >= PROVEN_BEATS
    searching = (
        state.noise_height > NOISY_PEAKS * height
        and state.background > NOISY_BACKGROUND * height
        and (state.searching or state.match < NOISY_MATCH)
        and is_proven
    )
    if searching and not state.searching:
        state.scanned, state.fit, state.doubt_s = 0, FIRST_FIT, 0.0
        for stage in range(WHITENING_ORDER):
            state.lattice_products[stage] = state.lattice_powers[stage] = 0.0
    state.searching = searching


@kernel
def learn_templates(state: State, beat: State, sqi: float) -> bool:
    """Learn from a `beat` unless it may be noise that a search let through; say whether it did."""
    if state.searching:
        state.doubt_s = state.doubt_s + state.interval_s if state.fit < REPORTED_FIT else 0.0
    if beat.matched:
        if sqi < CLEAR_BEAT:
            return False
        count_beat(state, beat.template)
    elif state.searching and beat.prominence < CLEAR_PROMINENCE:
        return False
    else:
        learn_shape(state, beat)
    if sqi >= PROOF_SQI and (beat.matched or not state.searching):
        learn_waveform(state, beat)
        if not beat.matched and state.prominence > QUIET_PROMINENCE:
            state.novelty += NOVELTY_GAIN * ((beat.match < FAMILIAR_MATCH) - state.novelty)
    return True
