import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def streams():
    """The folder of real stream data."""
    if "STREAMCLUST_DATA" not in os.environ:
        pytest.skip("set STREAMCLUST_DATA to the folder of real data")
    return Path(os.environ["STREAMCLUST_DATA"]) / "streams"


@pytest.fixture(scope="session")
def archive():
    """The folder of real series data."""
    if "STREAMCLUST_DATA" not in os.environ:
        pytest.skip("set STREAMCLUST_DATA to the folder of real data")
    return Path(os.environ["STREAMCLUST_DATA"]) / "series"
