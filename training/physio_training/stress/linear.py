"""A logistic regression on features, and on each less the wearer's median."""

import torch
from torch import Tensor, nn

from physio_training.network import Network


def design(features: Tensor) -> Tensor:
    now, usual = (features.sign() * (features.abs() + 0.05).log().sub(-2.9957)).chunk(2, 1)
    return torch.cat([now, now - usual], 1)


class Logistic(Network):
    centre: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__(columns=columns)
        self.register_buffer("centre", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))
        self.weights = nn.Linear(columns, 1)

    def standardise(self, features: Tensor) -> Tensor:
        scores = (design(features) - self.centre) / self.spread
        return torch.where(scores.isnan(), 0.0, scores).clamp(-4, 4)

    def forward(self, features: Tensor) -> Tensor:
        stressed = self.weights(self.standardise(features)).sigmoid()
        return torch.cat([1 - stressed, stressed], 1)
