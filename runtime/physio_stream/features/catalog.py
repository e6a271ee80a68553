"""Every feature that a model can ask for by name. A group is computed in one pass."""

from collections.abc import Callable
from dataclasses import dataclass

from physio_stream.features import arousal
from physio_stream.signals.stage import Floats, Rows


@dataclass(frozen=True, eq=False)
class FeatureGroup:
    """`compute(log, start_s, end_s, known_s, from_pulse)` gives the features in `names`' order."""

    signal: str
    names: tuple[str, ...]
    compute: Callable[[Rows, float, float, float, bool], Floats]


GROUPS = (
    FeatureGroup("beats", arousal.HEART_FEATURES, arousal.heart_features),
    FeatureGroup("eda", arousal.SKIN_FEATURES, arousal.skin_features),
)
FEATURES = {name: (group, index) for group in GROUPS for index, name in enumerate(group.names)}
