from pathlib import Path

from physio_training.datasets.session import Session


def read_table(path: Path) -> tuple[Session, ...]:
    raise NotImplementedError
