"""What a task's training is given."""

from dataclasses import dataclass
from pathlib import Path

from physio_training.datasets.library import Library
from physio_training.datasets.session import Session
from physio_training.loop import Machine


@dataclass(frozen=True)
class Job:
    """`own` are the user's sessions. `effort` scales the length of training; 1 is the recipe's."""

    library: Library
    machine: Machine
    runs: Path
    preset: str = "compact"
    own: tuple[Session, ...] = ()
    effort: float = 1.0
    solver: str = "local"

    def steps(self, in_recipe: int) -> int:
        return max(round(in_recipe * self.effort), 1) if in_recipe else 0
