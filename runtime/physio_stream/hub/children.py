"""How a hub starts the child processes that do its long work."""

import sys
from contextlib import suppress

import psutil


def module_command(module: str) -> tuple[str, ...]:
    """The command that runs `module`. Start it in a group of its own, to spare it a Ctrl-C."""
    # Without -P, a file in the working directory could stand in for a module.
    return sys.executable, "-P", "-m", module


def lower_priority(pid: int) -> None:
    """Let the process `pid` give way to this one."""
    with suppress(psutil.Error):
        lower = getattr(psutil, "IDLE_PRIORITY_CLASS", psutil.Process().nice() + 10)
        psutil.Process(pid).nice(lower)
