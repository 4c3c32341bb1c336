"""`FusionTransformer` alone and in a scikit-learn pipeline."""

import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from fusiongaf import FusionTransformer, fuse
from fusiongaf.data import motions

DATA = motions(40, 64)


def test_it_gives_what_fuse_gives():
    options = {"fields": ["mtf", "rp"], "threshold": "point", "n_bins": 3}
    images = FusionTransformer(8, **options).transform(DATA.X)
    np.testing.assert_array_equal(images, fuse(DATA.X, 8, **options).numpy(), strict=True)
    flat = FusionTransformer(8, flatten=True, dtype=np.float64, **options).fit_transform(DATA)
    assert flat.dtype == np.float64
    np.testing.assert_allclose(flat, images.reshape(40, -1), atol=1e-6)


def test_a_learned_range_keeps_level_apart_in_a_pipeline():
    y = np.arange(60) % 2
    X = np.random.default_rng(0).normal(size=(60, 40)) + 5 * y[:, None]
    pipeline = make_pipeline(
        FusionTransformer(8, sample_range=(0, 1), flatten=True), RidgeClassifier()
    )
    grid = {"fusiontransformer__data_range": [None, "learn"]}
    search = GridSearchCV(pipeline, grid, cv=3).fit(X, y)
    own, learned = search.cv_results_["mean_test_score"]
    assert own < 0.75
    assert learned == 1
    restored = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(restored.predict(X), y)


def test_the_learned_range_is_the_extremes_without_outliers():
    X = DATA.X.astype(float)
    X[:, 2] = 7
    expected = np.array([X.min((0, 2)), X.max((0, 2))])
    X[0, 0, 3] = -9999
    ends = FusionTransformer(data_range="learn").fit(X).data_range_
    np.testing.assert_array_equal(ends[:, :2], expected[:, :2])
    assert ends[0, 2] < 7 < ends[1, 2]


def test_unequal_lengths_and_gaps():
    whole = np.arange(20.0) ** 2
    with_gap = np.arange(14.0)
    expected = fuse([whole, with_gap], 8).numpy()
    with_gap[5] = np.nan
    with pytest.warns(UserWarning, match="interpolated 1 "):
        images = FusionTransformer(8).fit_transform([whole, with_gap])
    np.testing.assert_allclose(images, expected, atol=1e-6)


def test_channels_are_matched_by_name():
    transformer = FusionTransformer(8, data_range="learn").fit(DATA)
    np.testing.assert_array_equal(
        transformer.transform(DATA.with_channels(["z", "x", "y"])), transformer.transform(DATA)
    )
    with pytest.raises(ValueError, match="3 channel"):
        transformer.transform(DATA.X[:, :2])
    with pytest.raises(NotFittedError):
        clone(transformer).transform(DATA)


@pytest.mark.parametrize(
    "option", [{"norm": "l3"}, {"data_range": "auto"}, {"dtype": int}], ids=str
)
def test_bad_options_fail_in_fit(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        FusionTransformer(**option).fit(DATA)
