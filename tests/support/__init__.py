"""Helpers that several groups of tests share."""

from tests.support.models import feature_card, write_model
from tests.support.processes import (
    ANY_PORTS,
    COMMAND,
    Process,
    RunningHub,
    run_command,
    running_hub,
)

__all__ = [
    "ANY_PORTS",
    "COMMAND",
    "Process",
    "RunningHub",
    "feature_card",
    "run_command",
    "running_hub",
    "write_model",
]
