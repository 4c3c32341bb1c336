import numpy as np
import pytest

from tests.training.helpers import small_classifier


def planted(count, seed):
    """Two channels of noise. Steps 60 to 71 of the second hold a wave, whose sign is the class."""
    X = np.random.default_rng(seed).normal(0, 0.3, (count, 2, 96))
    y = np.arange(count) % 2
    X[:, 1, 60:72] += np.where(y, 1.5, -1.5)[:, None] * np.sin(np.linspace(0, 2 * np.pi, 12))
    return X, y


@pytest.fixture(scope="module")
def classifier():
    return small_classifier(size=16, epochs=30).fit(*planted(96, 0))


def test_the_planted_pattern_stands_out(classifier):
    shares = classifier.explain(planted(20, 1)[0])
    assert shares.min() >= 0
    np.testing.assert_allclose(shares.sum(axis=(1, 2)), 1, rtol=1e-5)
    blocks = shares.reshape(20, 16, 12).sum(axis=2)
    assert (blocks.argmax(axis=1) == 8 + 5).mean() >= 0.9


def test_unequal_series_end_in_nan_and_do_not_affect_each_other(classifier):
    first, second = planted(2, 1)[0]
    shares = classifier.explain([first, second[:, :80]])
    assert np.isnan(shares[1, :, 80:]).all()
    assert np.isnan(shares).sum() == 32
    alone = classifier.explain([second[:, :80]])[0]
    np.testing.assert_allclose(shares[1, :, :80], alone, atol=1e-5)


def test_a_thresholded_plot_alone_has_no_gradient():
    X, y = planted(4, 0)
    with pytest.raises(ValueError, match="no gradient"):
        small_classifier(recipe="paper", epochs=1, fields="rp").fit(X, y).explain(X)
