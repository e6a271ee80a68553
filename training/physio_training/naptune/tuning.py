"""Tuning on ratings: binary cross-entropy over the moods that were rated, with inputs masked."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from physio_training.naptune.network import NapTune
from physio_training.naptune.scaling import filled

_MEASURE_MASKING = 0.15
_NIGHT_MASKING = 0.25
_SKIN_MASKING = 0.3


class Tuning(nn.Module):
    """A NaN target was not rated. `of_skin` marks the features that a chest strap lacks.

    A row with no night is lent one of `spare_nights`, if there are any. Without that, a network
    that has met signals and nights only apart answers at random when it is given both.
    """

    of_skin: Tensor
    spare_nights: Tensor

    def __init__(
        self, network: NapTune, frozen: bool, of_skin: list[bool], spare_nights: Tensor
    ) -> None:
        super().__init__()
        self.network, self.frozen = network, frozen
        network.encoder.requires_grad_(not frozen)
        self.register_buffer("of_skin", torch.tensor(of_skin, dtype=torch.bool))
        self.register_buffer("spare_nights", spare_nights)

    def forward(
        self, targets: Tensor, series: Tensor, night: Tensor, arousal: Tensor | None = None
    ) -> Tensor:
        if len(self.spare_nights):
            draws = torch.randint(len(self.spare_nights), night.shape[:1], device=night.device)
            night = torch.where(night.isnan().all(1, keepdim=True), self.spare_nights[draws], night)
        hidden = _chance(night, _MEASURE_MASKING) | _chance(night[:, :1], _NIGHT_MASKING)
        if arousal is not None:
            without_skin = self.of_skin & _chance(arousal[:, :1], _SKIN_MASKING)
            arousal = arousal.masked_fill(without_skin, torch.nan)
        log_odds, _ = self.network.read(series, night.masked_fill(hidden, torch.nan), arousal)
        rated = targets.isfinite()
        losses = functional.binary_cross_entropy_with_logits(
            log_odds.float(), filled(targets), reduction="none"
        )
        return ((losses * rated).sum(1) / rated.sum(1).clamp(min=1)).mean()


def _chance(like: Tensor, share: float) -> Tensor:
    return torch.rand_like(like) < share
