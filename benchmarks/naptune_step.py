"""NapTune's pre-training step at the paper's size, for `benchmarks.training_step` to time."""

import torch

from physio_training.naptune.encoder import Encoder
from physio_training.naptune.simclr import SimClr


def naptune_pretraining():
    """SimCLR on 2,048 windows of 5,120 samples: two views of each, so 4,096 pass the encoder."""
    series = torch.stack([torch.randn(2048, 5120), torch.ones(2048, 5120)], 1)
    return SimClr(Encoder("paper")), [series]
