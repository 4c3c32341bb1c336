"""Adapters for any scikit-learn estimator: its nested parameters, input and probabilities."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fusiongaf.data import Prepared


def find_params(estimator: Any, name: str) -> dict[str, Any]:
    """Every parameter of that name at any depth, keyed as `set_params` takes it."""
    params = estimator.get_params()
    return {key: value for key, value in params.items() if key.split("__")[-1] == name}


def replace_params(estimator: Any, name: str, *, old: Any, new: Any) -> Any:
    """Set every parameter of that name that is now `old` to `new`, and return the estimator."""
    keys = [key for key, value in find_params(estimator, name).items() if value is old]
    return estimator.set_params(**dict.fromkeys(keys, new))


def as_estimator_input(estimator: Any, series: Prepared, length: int) -> np.ndarray:
    """The series at one length: (N, d, n) if the estimator takes that, and otherwise (N, d * n)."""
    X = _resample(series, length)
    while isinstance(estimator, Pipeline):
        estimator = next(step for _, step in estimator.steps if step not in (None, "passthrough"))
    if X.shape[1] > 1 and get_tags(estimator).input_tags.three_d_array:
        return X
    return X.reshape(len(X), -1)


def class_probabilities(classifier: Any, X: Any) -> np.ndarray:
    """Its `predict_proba`, or else the softmax of its margins, or else its one-hot prediction."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X), float)
    if hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(X), float)
        if margins.ndim == 1:  # Two classes share one margin.
            margins = np.stack([-margins, margins], axis=1) / 2
        return softmax(margins, axis=1)
    predicted = np.asarray(classifier.predict(X))
    return (predicted[:, None] == classifier.classes_).astype(float)


def _resample(series: Prepared, length: int) -> np.ndarray:
    """Stretch or shrink each series to `length` by linear interpolation."""
    if (series.lengths == length).all():
        return series.X[..., :length]
    resampled = np.empty((*series.X.shape[:2], length), series.X.dtype)
    for own_length in np.unique(series.lengths):
        rows = series.lengths == own_length
        values = series.X[rows]
        positions = np.linspace(0, own_length - 1, length)
        before = values[..., np.floor(positions).astype(int)]
        after = values[..., np.ceil(positions).astype(int)]
        resampled[rows] = before + (after - before) * (positions % 1)
    return resampled
