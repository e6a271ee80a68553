import os

import pytest
from hypothesis import settings

from benchmarks import data

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests run side by side, and thread pools that fight over the cores are many times slower.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.register_profile("soak", deadline=None, max_examples=2000, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_set():
    """Gives a public data set's folder by name, or skips the test when the set is absent."""

    def find(name):
        try:
            return data.data_set(name)
        except FileNotFoundError as error:
            pytest.skip(str(error))

    return find
