import numpy as np
import pytest


@pytest.fixture(scope="session")
def rows():
    """Features, a target of each kind, and row weights."""
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 6)) + 0.3
    z = X @ [1, -0.5, 0, 0.3, 0, 0.1] + random.normal(size=120) + 0.5
    targets = {
        "two": np.where(z > 0, "yes", "no"),
        "three": np.digitize(z, [0, 1.5]) * 10 - 5,
        "number": z,
        "column": z[:, None],
        "columns": np.column_stack([z, X[:, 2] - z**2]),
        "count": random.poisson(np.exp(z / 2)),
        "positive": np.exp(z / 2),
    }
    return X, targets, random.uniform(0.2, 3, 120)
