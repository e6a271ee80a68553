"""Every feature that a model can ask for by name. A group is computed in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

from physio_stream.features import bands, rhythm, sweat
from physio_stream.signals.stage import Floats, Rows


@dataclass(frozen=True, eq=False)
class FeatureGroup:
    """`compute(log, start_s, end_s, known_s, from_pulse)` gives the features in `names`' order.

    `signal` is named as in a model's card, and `log` is the product of it that the group reads.
    """

    signal: str
    log: str
    names: tuple[str, ...]
    compute: Callable[[Rows, float, float, float, bool], Floats]


def _skin_groups(signal: str) -> tuple[FeatureGroup, FeatureGroup]:
    def named(measures: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(f"{signal}_{measure}" for measure in measures)

    filtered = named(sweat.FILTERED_FEATURES)
    return (
        FeatureGroup(signal, signal, named(sweat.SKIN_FEATURES), sweat.skin_features),
        FeatureGroup(signal, f"{signal}_trace", filtered, sweat.filtered_features),
    )


GROUPS = (
    FeatureGroup("beats", "beats", rhythm.HEART_FEATURES, rhythm.heart_features),
    FeatureGroup("beats", "beats", bands.HEART_BAND_FEATURES, bands.heart_band_features),
    FeatureGroup("hr", "rates", rhythm.REPORTED_FEATURES, rhythm.reported_features),
    *_skin_groups("eda"),
    *_skin_groups("eda_foot"),
    FeatureGroup("resp", "resp_trace", bands.RESP_FEATURES, bands.resp_features),
)
FEATURES = {name: (group, index) for group in GROUPS for index, name in enumerate(group.names)}

_PAPER_SKIN = (*sweat.FILTERED_FEATURES, *sweat.SKIN_FEATURES[3:7])
# The 39 of Nath, Thapliyal and Humble (2021), by sensor.
PAPER_FEATURES = {
    "hand EDA": tuple(f"eda_{measure}" for measure in _PAPER_SKIN),
    "foot EDA": tuple(f"eda_foot_{measure}" for measure in _PAPER_SKIN),
    "ECG": (
        *(name for name in rhythm.HEART_FEATURES if name != "hr_late_bpm"),
        *bands.HEART_BAND_FEATURES,
    ),
    "respiration": bands.RESP_FEATURES,
}
