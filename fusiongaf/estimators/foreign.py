"""Dealing with any scikit-learn estimator: its nested parameters, its input and its probabilities."""

from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from fusiongaf.data import Prepared


def fill_params(estimator: Any, name: str, value: Any, instead_of: Any) -> Any:
    """Set every parameter of that name, at any depth, that is now `instead_of`."""
    params = estimator.get_params()
    return estimator.set_params(
        **{key: value for key in params if key.split("__")[-1] == name and params[key] is instead_of}
    )


def as_table(estimator: Any, series: Prepared, length: int) -> np.ndarray:
    """Series stretched to one length. Their channels lie end to end, unless the estimator takes (N, d, n)."""
    X = series.X[..., :length]
    if (series.lengths != length).any():
        X = np.empty((*series.X.shape[:2], length), series.X.dtype)
        for own in np.unique(series.lengths):
            rows, times = series.lengths == own, np.linspace(0, own - 1, length)
            early, late = (series.X[rows][..., ends.astype(int)] for ends in (np.floor(times), np.ceil(times)))
            X[rows] = early + (late - early) * (times % 1)
    while isinstance(estimator, Pipeline):
        estimator = next(step for _, step in estimator.steps if step not in (None, "passthrough"))
    return X if X.shape[1] > 1 and get_tags(estimator).input_tags.three_d_array else X.reshape(len(X), -1)


def probabilities(classifier: Any, X: Any) -> np.ndarray:
    """Its own; or else the softmax of its margins; or else all on the class that it predicts."""
    if hasattr(classifier, "predict_proba"):
        return np.asarray(classifier.predict_proba(X), float)
    if hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(X), float)
        return softmax(margins if margins.ndim == 2 else np.stack([-margins, margins], 1) / 2, axis=1)
    return (np.asarray(classifier.predict(X))[:, None] == classifier.classes_).astype(float)
