"""The fuzzers' seeds, and what the fuzzers have found."""

import importlib

import pytest


@pytest.mark.parametrize("name", ["packets", "bluetooth", "files", "exports", "recordings"])
def test_a_targets_seeds_pass(name):
    target = importlib.import_module(f"fuzz.{name}")
    for seed in target.seeds():
        target.check(seed)
