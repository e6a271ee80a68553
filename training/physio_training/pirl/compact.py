"""The architecture that ships: causal convolutions over beat and skin series, then a GRU."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from physio_training.pirl.backbone import Backbone

RATE_HZ = 2
_CHANNELS = 5  # for each signal
_TREND_SAMPLES = 120 * RATE_HZ
# The range of each signal's values, a usual value, and the usual size of a swing of their log.
_SCALES = {"beats": (0.25, 2.5, 0.9, 0.05), "eda": (0.01, 100.0, 1.0, 0.05)}


class CompactBackbone(Backbone):
    """Reads `signals` at 2 Hz. The product of `strides` is the samples to a step.

    `gain`, `stretch`, `noise` and `holes` set how far training varies each window.
    """

    embedding_size = 16

    def __init__(
        self,
        signals: Sequence[str],
        steps: int,
        strides: Sequence[int] = (2, 2, 2, 3, 5),
        widths: Sequence[int] = (16, 24, 32, 48, 64),
        features: int = 48,
        dropout: float = 0.2,
        gain: float = 0.5,
        stretch: float = 0.0,
        noise: float = 0.0,
        holes: float = 0.0,
        kernel: int = 3,
    ) -> None:
        super().__init__()
        self.signals, self.steps, self.features = tuple(signals), steps, features
        self.step_samples = math.prod(strides)
        self.gain, self.stretch, self.noise, self.holes = gain, stretch, noise, holes
        layers: list[nn.Module] = []
        before = _CHANNELS * len(signals)
        for stride, width in zip(strides, widths, strict=True):
            size = stride * kernel
            layers += [nn.ConstantPad1d((size - stride, 0), 0.0)]
            layers += [nn.Conv1d(before, width, size, stride), nn.BatchNorm1d(width), nn.ReLU()]
            before = width
        self.layers = nn.Sequential(*layers, nn.Dropout(dropout))
        self.memory = nn.GRU(before, features, batch_first=True)

    def prepare(self, *series: Tensor) -> Tensor:
        return torch.cat([_channels(*pair) for pair in zip(series, self.signals, strict=True)], 1)

    def encode(self, prepared: Tensor) -> Tensor:
        features: Tensor = self.memory(self.layers(prepared).transpose(1, 2))[0]
        return features

    def target(self, prepared: Tensor) -> Tensor:
        """Each signal's swings, at half the rate: [batch, (step, signal, sample)]."""
        swings = functional.avg_pool1d(prepared[:, ::_CHANNELS], 2)
        return torch.unflatten(swings, 2, (self.steps, -1)).transpose(1, 2).flatten(1)

    def new_decoder(self) -> nn.Module:
        return _Decoder(self.embedding_size, len(self.signals), self.step_samples // 2)

    def augment(self, *series: Tensor) -> tuple[Tensor, ...]:
        """Other people's hearts and other hospitals' detectors, from the ones at hand."""
        return tuple(self._vary(*pair) for pair in zip(series, self.signals, strict=True))

    def _vary(self, series: Tensor, signal: str) -> Tensor:
        lowest, highest, _, swing = _SCALES[signal]
        logs, measured = series[:, 0].clamp(lowest, highest).log(), series[:, 1]

        def spread(reach: float) -> Tensor:
            return reach * (2 * torch.rand_like(logs[:, :1]) - 1)

        if self.stretch:
            logs, measured = _warp(logs, measured, self.stretch, self.step_samples)
        level = logs.mean(1, keepdim=True)
        slow = functional.avg_pool1d(functional.pad(logs, (4, 4), "replicate"), 9, 1)
        logs = (slow - level + (logs - slow) * spread(self.gain).exp()) * spread(self.gain).exp()
        logs = logs + level + spread(self.gain * 0.4)
        logs = logs + spread(self.noise * swing) * torch.randn_like(logs)
        if self.holes:
            lost = torch.rand_like(logs[:, ::4]) < spread(1.0).clamp_min(0) * self.holes
            lost = lost.repeat_interleave(4, 1)
            logs, measured = (
                torch.where(
                    lost, slow - slow.mean(1, keepdim=True) + logs.mean(1, keepdim=True), logs
                ),
                measured * ~lost,
            )
        return torch.stack([logs.exp(), measured], 1)


def _warp(logs: Tensor, measured: Tensor, reach: float, step_samples: int) -> tuple[Tensor, Tensor]:
    """Let time run now faster, now slower, but never far enough ahead to change a step's label."""
    count = logs.shape[1]
    knots = reach * step_samples * (2 * torch.rand_like(logs[:, :: 2 * step_samples]) - 1)
    shifts = functional.interpolate(knots[:, None], count, mode="linear", align_corners=True)[:, 0]
    places = (torch.arange(count, device=logs.device) + shifts).clamp(0, count - 1.001)
    left = places.long()
    warped = torch.lerp(logs.gather(1, left), logs.gather(1, left + 1), places - left)
    return warped, measured.gather(1, left)


def _channels(series: Tensor, signal: str) -> Tensor:
    """Swings about the trend, the same in units of their recent size, steps, level and holes."""
    lowest, highest, usual, swing = _SCALES[signal]
    logs = (series[:, :1].clamp(lowest, highest) / usual).log()
    trend = _running_mean(logs)
    swings = (logs - trend) / swing
    steps = functional.pad(logs[..., 1:] - logs[..., :-1], (1, 0)) * (3 / swing)
    own_units = swings / (_running_mean(swings.abs()) + 0.1)
    level = trend * (3 if signal == "beats" else 0.5)
    return torch.cat(
        [_squash(swings), _squash(own_units), _squash(steps), level, 1 - series[:, 1:]], 1
    )


def _squash(values: Tensor) -> Tensor:
    return values * torch.rsqrt(1 + values.abs())


def _running_mean(values: Tensor) -> Tensor:
    """Over the last two minutes, or as much of them as the window holds."""
    first = values[..., :1]
    sums = (values - first).cumsum(-1)
    recent = sums - functional.pad(sums[..., :-_TREND_SAMPLES], (_TREND_SAMPLES, 0))
    counts = torch.arange(1, values.shape[-1] + 1, device=values.device).clamp_max(_TREND_SAMPLES)
    return first + recent / counts


class _Decoder(nn.Module):
    def __init__(self, embedding_size: int, signals: int, samples: int) -> None:
        super().__init__()
        self.expand = nn.Linear(embedding_size, 16 * samples // 2)
        self.layers = nn.Sequential(nn.ReLU(), nn.ConvTranspose1d(16, signals, 4, 2, 1))

    def forward(self, embeddings: Tensor) -> Tensor:
        steps: Tensor = self.layers(self.expand(embeddings).flatten(0, 1).unflatten(1, (16, -1)))
        return steps.reshape(len(embeddings), -1)
