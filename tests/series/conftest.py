import numpy as np
import pytest


@pytest.fixture(autouse=True)
def seed_what_has_no_seed():
    """An estimator with no `random_state`, and one of scikit-learn's checks, draw from this."""
    np.random.seed(0)
