"""On which parts of the training data a trial is scored, and by what metric."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import check_scoring, f1_score
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from fusiongaf.data import Split, encode_labels, hold_out
from fusiongaf.data.splitting import overlapping
from fusiongaf.estimators.foreign import class_probabilities
from fusiongaf.options.checks import must_be
from fusiongaf.options.messages import Message, Option

_DEFAULT_HELD_OUT_SHARE = 0.2
_IMBALANCE_RATIO = 2  # the largest class's size over the smallest's

Fold: TypeAlias = tuple[np.ndarray, np.ndarray]
"""The positions of the series to train on, and of those to score."""
Scorer: TypeAlias = Callable[..., float]


def predicts_classes(estimator: Any) -> bool:
    """An estimator with no `score` of its own is scored as a classifier."""
    return not hasattr(estimator, "score") or is_classifier(estimator)


def make_folds(split: Split, cv: Any, *, stratify: bool, seed: int) -> tuple[list[Fold], str]:
    """The folds, and their method in words. No training window overlaps a scored one."""
    if cv is None or isinstance(cv, float):
        share = _DEFAULT_HELD_OUT_SHARE if cv is None else cv
        parts = hold_out(split if stratify else replace(split, y=None), share, random_state=seed)
        return [(parts.train, parts.test)], f"{len(parts.test)} held-out series ({parts.method})"

    labels = encode_labels(split.y)[1] if stratify else split.y
    splitter = cv
    if isinstance(cv, Integral) and split.groups is not None:
        splitter = StratifiedGroupKFold(cv) if stratify else GroupKFold(cv)
    splitter = check_cv(splitter, labels, classifier=stratify)

    positions = np.arange(len(split))
    folds = []
    for train_index, test_index in splitter.split(positions[:, None], labels, split.groups):
        # A list of folds may hold masks or lists, and not arrays of positions.
        train = positions[train_index]
        test = positions[test_index]
        if split.windows:
            train = train[~overlapping(split.windows, test)[train]]
        folds.append((train, test))
    if not folds or any(len(train) == 0 or len(test) == 0 for train, test in folds):
        fault = " leaves no series to train or to score on, once overlapping windows are dropped."
        raise ValueError(Message(Option("cv", cv), fault))
    return folds, f"{len(folds)} fold(s)"


def make_scorer(estimator: Any, scoring: Any, y: Any) -> tuple[Scorer, str]:
    """The scorer and its name."""
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(must_be("scoring", "one name or one callable", scoring))
    if scoring is None and is_regressor(estimator):
        return check_scoring(estimator), "R²"
    if scoring is not None or not predicts_classes(estimator):
        name = scoring if isinstance(scoring, str) else "score"
        return check_scoring(estimator, scoring), name
    _, codes = encode_labels(y)
    class_sizes = np.bincount(codes)
    if class_sizes.max() > _IMBALANCE_RATIO * class_sizes.min():
        return macro_f1, "macro-F1"
    return accuracy, "accuracy"


def accuracy(estimator: Any, X: Any, y: np.ndarray) -> float:
    return float(np.mean(estimator.predict(X) == y))


def macro_f1(estimator: Any, X: Any, y: np.ndarray) -> float:
    # scikit-learn refuses labels such as 0.5, so it gets their codes.
    _, codes = encode_labels(np.concatenate([y, estimator.predict(X)]))
    true_codes, predicted_codes = np.split(codes, 2)
    return float(f1_score(true_codes, predicted_codes, average="macro"))


def log_loss(estimator: Any, X: Any, y: np.ndarray) -> float:
    """From the estimator's probabilities or the softmax of its margins. NaN if it has neither."""
    has_scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if not (has_scores and hasattr(estimator, "classes_")):
        return np.nan
    is_true_class = y[:, None] == estimator.classes_
    true_probability = (class_probabilities(estimator, X) * is_true_class).sum(axis=1)
    return float(-np.log(true_probability.clip(min=1e-12)).mean())
