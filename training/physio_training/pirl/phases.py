"""PiRL's two phases: a person-invariant auto-encoder, and then a classifier on its encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from physio_stream.signals.stage import Floats, Samples
from physio_training.core.loop import Machine, TrainingSchedule, fit
from physio_training.datasets.labels import UNLABELLED, Labels
from physio_training.pirl.classifier import PirlClassifier
from physio_training.pirl.losses import mmd, reverse_gradient, triplet

_MOST_COMPARED = 256  # embeddings in a kernel or distance matrix, whose cost is their square


@dataclass(frozen=True)
class PirlRecipe:
    """The architecture, the schedule of each phase, and the weights of the extra losses.

    `mmd` is on the paper's scale: it weighs a sum over all pairs of people against a window's
    summed squared error. `hospitals` weighs the MMD between conventions, so that at equal weights
    all the hospitals count as much as all the people.
    """

    preset: str
    backbone: dict[str, Any]
    phase_one: TrainingSchedule
    phase_two: TrainingSchedule
    mmd: float = 0.2
    dann: float = 0.0
    triplet: float = 0.2
    hospitals: float = 0.0


@dataclass(frozen=True)
class PirlExamples:
    """The training windows. `labels` is [window, step]; `sample_weights` bias the batches.

    Each `convention` other than 0 gets its own threshold in training, for data sets that score the
    same physiology differently. The trained network follows convention 0.
    """

    inputs: Sequence[Samples]
    labels: Labels
    person: NDArray[np.str_]
    convention: NDArray[np.int64] | None = None
    sample_weights: Floats | None = None

    @property
    def conventions(self) -> NDArray[np.int64]:
        """Each window's convention."""
        return np.zeros(len(self.labels), np.int64) if self.convention is None else self.convention


class AutoEncoding(nn.Module):
    """Phase I's objective: reconstruction, with MMD or a domain classifier (DANN) over people."""

    def __init__(
        self, network: PirlClassifier, recipe: PirlRecipe, people: int, hospitals: int = 1
    ) -> None:
        super().__init__()
        self.network, self.decoder = network, network.backbone.new_decoder()
        self.recipe, self.people, self.hospitals = recipe, people, hospitals
        size = network.backbone.embedding_size
        self.domain_classifier = nn.Sequential(
            nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, people)
        )

    def forward(self, person: Tensor, hospital: Tensor, *series: Tensor) -> Tensor:
        """The loss on a batch of `series`, whose `person` and `hospital` are numbers."""
        backbone, recipe = self.network.backbone, self.recipe
        window = torch.arange(len(person), device=person.device)[:, None].expand(-1, backbone.steps)
        _, varied = backbone.augment(torch.full_like(window, UNLABELLED), *series)
        prepared = backbone.prepare(*varied)
        embeddings = self.network.embedding(backbone.encode(prepared))
        target = backbone.target(prepared)
        loss = functional.mse_loss(self.decoder(embeddings).float(), target)
        embeddings, window = _compared(embeddings, window)
        person, hospital = person[window], hospital[window]
        # The paper's loss, divided by a window's samples. The batch's pairs stand in for all.
        scale = self.people * (self.people - 1) / target.shape[1]
        if recipe.mmd:
            loss = loss + recipe.mmd * scale * mmd(embeddings, person, self.people, window)
        if recipe.hospitals:
            loss = loss + recipe.hospitals * scale * mmd(
                embeddings, hospital, self.hospitals, person
            )
        if recipe.dann:
            person_logits = self.domain_classifier(reverse_gradient(embeddings))
            loss = loss + recipe.dann * functional.cross_entropy(person_logits, person)
        return loss


class Classifying(nn.Module):
    """Phase II's objective: cross-entropy at every labelled step, and the triplet loss."""

    def __init__(self, network: PirlClassifier, conventions: int, triplet: float) -> None:
        super().__init__()
        self.network, self.triplet = network, triplet
        self.offsets = nn.Embedding(conventions, network.settings["labels"], padding_idx=0)
        nn.init.zeros_(self.offsets.weight)

    def forward(self, labels: Tensor, convention: Tensor, *series: Tensor) -> Tensor:
        """The loss on a batch of `series`, with each window's `labels` and `convention`."""
        backbone = self.network.backbone
        labels, varied = backbone.augment(labels, *series)
        features = backbone.encode(backbone.prepare(*varied))
        logits = self.network.head(features) + 4 * self.offsets(convention)[:, None]
        total = functional.cross_entropy(
            logits.flatten(0, 1), labels.flatten(), ignore_index=UNLABELLED, reduction="sum"
        )
        loss = total / (labels != UNLABELLED).sum().clamp_min(1)
        if self.triplet:
            loss = loss + self.triplet * triplet(
                *_compared(self.network.embedding(features), labels)
            )
        return loss


def _compared(embeddings: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
    """Evenly spaced steps of each window, ending with its own, as rows."""
    windows, steps = tags.shape
    every = min(-(-windows * steps // _MOST_COMPARED), steps)
    kept = slice((steps - 1) % every, None, every)
    return embeddings[:, kept].flatten(0, 1), tags[:, kept].flatten()


def pretrain(
    recipe: PirlRecipe, examples: PirlExamples, machine: Machine, what: str, seed: int = 0
) -> PirlClassifier:
    """Build a network and run phase I on it. `what` is the title of its progress bar."""
    torch.manual_seed(seed)
    network = PirlClassifier(recipe.preset, recipe.backbone, max(int(examples.labels.max()) + 1, 2))
    if recipe.phase_one.steps:
        people, person = np.unique(examples.person, return_inverse=True)
        hospital, schedule = examples.conventions, replace(recipe.phase_one, seed=seed)
        objective = AutoEncoding(network, recipe, len(people), int(hospital.max()) + 1)
        # MMD needs several windows of a person to tell how that person's embeddings lie.
        groups = torch.from_numpy(person)
        _fit(objective, [person, hospital], examples, schedule, machine, f"{what}, phase I", groups)
    return network.eval()


def train_pirl(
    recipe: PirlRecipe, examples: PirlExamples, machine: Machine, what: str, seed: int = 0
) -> PirlClassifier:
    """Build a network and run both phases on it."""
    network = pretrain(recipe, examples, machine, what, seed)
    return fine_tune(network, recipe, examples, machine, what, seed)


def fine_tune(
    network: PirlClassifier,
    recipe: PirlRecipe,
    examples: PirlExamples,
    machine: Machine,
    what: str,
    seed: int = 0,
) -> PirlClassifier:
    """Run phase II on `network` in place, and return it."""
    convention = examples.conventions
    objective = Classifying(network, int(convention.max()) + 1, recipe.triplet)
    schedule = replace(recipe.phase_two, seed=seed)
    _fit(objective, [examples.labels, convention], examples, schedule, machine, f"{what}, phase II")
    return network


def _fit(
    objective: nn.Module,
    tags: list[NDArray[Any]],
    examples: PirlExamples,
    schedule: TrainingSchedule,
    machine: Machine,
    what: str,
    groups: Tensor | None = None,
) -> None:
    data = [torch.from_numpy(values) for values in (*tags, *examples.inputs)]
    sample_weights = (
        None if examples.sample_weights is None else torch.from_numpy(examples.sample_weights)
    )
    fit(objective, data, schedule, machine, what, sample_weights, groups)
