"""The network that PiRL trains and the hub runs: an encoder, its embedding, and two layers."""

from typing import Any

import torch
from torch import Tensor, nn

from physio_training.core.network import Network
from physio_training.pirl.backbone import Backbone
from physio_training.pirl.compact import CompactBackbone
from physio_training.pirl.oxygen import OxygenBackbone
from physio_training.pirl.paper import PaperBackbone

PRESETS: dict[str, type[Backbone]] = {
    "compact": CompactBackbone,
    "oxygen": OxygenBackbone,
    "paper": PaperBackbone,
}
_HIDDEN = 32


class PirlClassifier(Network):
    """An encoder of the named preset, with an embedding and a classifier head.

    `backbone` holds the preset's own settings.
    """

    def __init__(self, preset: str, backbone: dict[str, Any], labels: int = 2) -> None:
        super().__init__(preset=preset, backbone=backbone, labels=labels)
        self.backbone = PRESETS[preset](**backbone)
        features = self.backbone.features
        self.embedding = nn.Linear(features, self.backbone.embedding_size)
        self.head = nn.Sequential(
            nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, labels)
        )

    def features(self, *series: Tensor) -> Tensor:
        """The encoder's output for the window's last step, as [batch, feature]."""
        return self.backbone.encode(self.backbone.prepare(*series))[:, -1]

    def forward(self, *series: Tensor) -> Tensor:
        """The uncalibrated probability of each label."""
        return torch.softmax(self.head(self.features(*series)), -1)
