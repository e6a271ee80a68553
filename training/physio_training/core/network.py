"""What all trained networks share, and the file in which `train` hands one to `export`."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from physio_stream.errors import ModelError
from physio_stream.models.card import Card
from physio_stream.signals.stage import Samples

SUFFIX = ".trained"
_FORMAT_VERSION = 2  # a file names its network's module, so moving a network changes the format
_EXAMPLES = 24
_BATCH = 256


class Network(nn.Module):
    """Takes its card's inputs in order, and gives probabilities [batch, label].

    `settings` are the keyword arguments that build it again: plain numbers, strings and lists.
    """

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        self.settings = settings

    def predict(self, inputs: Sequence[Samples], device: str = "cpu") -> Samples:
        """Run the network on `inputs` in batches, and leave it on the CPU."""
        self.to(device).eval()
        with torch.no_grad():
            split = [torch.split(torch.from_numpy(values), _BATCH) for values in inputs]
            rows = [
                self(*(x.to(device) for x in batch)).cpu() for batch in zip(*split, strict=True)
            ]
        self.cpu()
        return torch.cat(rows).numpy()


@dataclass(frozen=True)
class Trained:
    """A trained network with its model card.

    `examples` are real inputs, on which export compares ONNX with torch.
    """

    network: Network
    card: Card
    examples: tuple[Tensor, ...]

    @staticmethod
    def of(network: Network, card: Card, inputs: Sequence[Samples]) -> "Trained":
        """Bundle `network` and `card` with evenly spaced rows of `inputs` as the examples."""
        rows = np.linspace(0, len(inputs[0]) - 1, _EXAMPLES).astype(int)
        return Trained(network, card, tuple(torch.from_numpy(values[rows]) for values in inputs))

    def path_in(self, folder: Path) -> Path:
        """The file that `save` writes in `folder`."""
        return folder / (self.card.name + SUFFIX)

    def save(self, folder: Path) -> Path:
        """Write the network into `folder` atomically, and return the file's path."""
        path = self.path_in(folder)
        folder.mkdir(parents=True, exist_ok=True)
        kind = type(self.network)
        content = {
            "format": _FORMAT_VERSION,
            "network": f"{kind.__module__}:{kind.__name__}",
            "settings": self.network.settings,
            "weights": self.network.state_dict(),
            "card": msgspec.json.encode(self.card).decode(),
            "examples": self.examples,
        }
        torch.save(content, path.with_suffix(".part"))
        return path.with_suffix(".part").replace(path)

    @staticmethod
    def load(path: Path) -> "Trained":
        """Read a file that `save` wrote. Raises `ModelError` if it is damaged or outdated."""
        try:
            content = torch.load(path, map_location="cpu", weights_only=True)
            module, _, name = content["network"].partition(":")
            if content["format"] != _FORMAT_VERSION or not module.startswith("physio_training."):
                raise ValueError("it is not from this release")
            kind = getattr(importlib.import_module(module), name)
            if not issubclass(kind, Network):
                raise ValueError(f"{name} is no network")
            network = kind(**content["settings"])
            network.load_state_dict(content["weights"])
            card = msgspec.json.decode(content["card"], type=Card)
        except Exception as error:  # torch meets a damaged file with errors of every type
            raise ModelError(
                f"cannot read {path} ({error}); delete it and run `physio-stream train` again"
            ) from error
        return Trained(network.eval(), card, tuple(content["examples"]))
