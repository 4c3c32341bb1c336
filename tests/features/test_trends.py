"""The `trends` block against its definition, written out in NumPy."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from fusiongaf import FusionFeatures, Split


def course(x, n_halvings, n_endings):
    """One channel's groups of coefficients. Repeating each sample makes every segment whole."""
    fine = np.repeat(x, 2**n_halvings)
    groups = [[x.mean()]]
    for scale in range(n_halvings):
        halves = fine.reshape(2**scale, 2, -1).mean(axis=2)
        groups.append(halves[:, 1] - halves[:, 0])
    return [*groups, [x[-(2**power) :].mean() - x.mean() for power in range(n_endings)]]


def kernel(X):
    n_endings = int(np.ceil(np.log2(X.shape[2])))
    n_halvings = min(n_endings, 6)
    courses = [[course(x, n_halvings, n_endings) for x in series] for series in X]
    weights = [0.7**scale for scale in range(n_halvings + 1)] + [0.4]
    columns = []
    for group, weight in enumerate(weights):
        values = np.array([[channel[group] for channel in series] for series in courses])
        scores = np.arcsinh((values - values.mean(axis=0)) / values.std(axis=0))
        columns.append(weight * scores.reshape(len(X), -1) / np.sqrt(values.shape[2]))
    distances = cdist(np.hstack(columns), np.hstack(columns))
    return 1 / (1 + (distances / distances.mean()) ** 2)


@pytest.mark.parametrize(("n_channels", "length"), [(1, 8), (3, 30), (2, 101), (1, 1500)])
def test_inner_products_are_the_kernel(n_channels, length):
    X = np.random.default_rng(length).normal(size=(20, n_channels, length)).cumsum(axis=2)
    model = FusionFeatures(blocks="trends", random_state=0, device="cpu").fit(Split(X))
    part = model.extractor_.parts["trends"]
    standardised = model.transform(Split(X))
    assert not standardised[:, 20:].any()
    features = standardised[:, :20] / part.scale[:20].numpy() + part.mean[:20].numpy()
    np.testing.assert_allclose(features @ features.T, kernel(X), atol=2e-3)
