"""How one trial is scored: on which parts of the training data, by what, and on which device."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring, f1_score
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.utils import _safe_indexing

from fusiongaf.data import Split, encode_labels, hold_out
from fusiongaf.data.splitting import overlapping
from fusiongaf.estimators.foreign import probabilities
from fusiongaf.estimators.search.space import Point, Space, Trial

_IMBALANCED = 2  # the largest class over the smallest

Fold = tuple[np.ndarray, np.ndarray]


def classifies(estimator: Any) -> bool:
    return not hasattr(estimator, "score") or is_classifier(estimator)


def make_folds(split: Split, cv: Any, by_class: bool, seed: int) -> tuple[list[Fold], str]:
    """Positions to train and to score on, and the method in words. No window overlaps one on the other side."""
    labels = encode_labels(split.y)[1] if by_class else split.y
    if cv is None or isinstance(cv, float):
        parts = hold_out(split if by_class else replace(split, y=None), 0.2 if cv is None else cv, random_state=seed)
        return [(parts.train, parts.test)], f"{len(parts.test)} held-out series ({parts.method})"
    if isinstance(cv, Integral) and split.groups is not None:
        cv = StratifiedGroupKFold(cv) if by_class else GroupKFold(cv)
    splitter, folds = check_cv(cv, labels, classifier=by_class), []
    positions = np.arange(len(split))
    for train, test in splitter.split(positions[:, None], labels, split.groups):
        train, test = positions[train], positions[test]
        folds.append((train[~overlapping(split.windows, test)[train]] if split.windows else train, test))
    if not folds or not all(len(side) for fold in folds for side in fold):
        raise ValueError(f"cv={cv!r} leaves no series to train or to score on, once overlapping windows are dropped.")
    return folds, f"{len(folds)} fold(s)"


def make_scorer(estimator: Any, scoring: Any, y: Any) -> tuple[Callable[..., float], str]:
    """The scorer and its name."""
    if isinstance(scoring, list | tuple | set | dict):
        raise ValueError(f"scoring must be one name or one callable, got {scoring!r}.")
    if scoring is not None or not classifies(estimator):
        return check_scoring(estimator, scoring), scoring if isinstance(scoring, str) else "score"
    counts = np.bincount(encode_labels(y)[1])
    return (macro_f1, "macro-F1") if counts.max() > _IMBALANCED * counts.min() else (accuracy, "accuracy")


def accuracy(estimator: Any, X: Any, y: np.ndarray) -> float:
    return float(np.mean(estimator.predict(X) == y))


def macro_f1(estimator: Any, X: Any, y: np.ndarray) -> float:
    codes = encode_labels(np.concatenate([y, estimator.predict(X)]))[1]  # scikit-learn refuses labels such as 0.5
    return float(f1_score(*np.split(codes, 2), average="macro"))


@dataclass(frozen=True)
class Examiner:
    """All that a worker needs to run a trial."""

    estimator: Any
    space: Space
    X: Any
    y: np.ndarray | None
    folds: list[Fold]
    scorer: Callable[..., float]
    fit_params: dict[str, Any]

    def __call__(self, point: Point, slot: int | None) -> Trial:
        """`slot` tells apart the trials that run at once. An OSError is no one trial's fault, and ends the search."""
        params = self.space.params(point)
        if slot is not None and torch.cuda.device_count() > 1:
            params |= dict.fromkeys(open_devices(self.estimator), f"cuda:{slot % torch.cuda.device_count()}")
        began = time.perf_counter()
        try:
            scores, losses = zip(*(self._fold(params, *fold) for fold in self.folds), strict=True)
            loss = float(np.mean(losses))
            trial = Trial(point, list(scores), loss if np.isfinite(loss) else None, time.perf_counter() - began)
        except OSError:
            raise
        except Exception as error:
            trial = Trial(point, [], None, time.perf_counter() - began, f"{type(error).__name__}: {error}")
        gc.collect()
        torch.cuda.empty_cache()
        return trial

    def _fold(self, params: dict[str, Any], train: np.ndarray, test: np.ndarray) -> tuple[float, float]:
        options = {name: self._take(value, train) for name, value in self.fit_params.items()}
        fitted = clone(self.estimator).set_params(**params)
        fitted.fit(self._take(self.X, train), self._take(self.y, train), **options)
        X, y = self._take(self.X, test), self._take(self.y, test)
        score = float(self.scorer(fitted, X, y))
        if not np.isfinite(score):
            raise FloatingPointError(f"the score is {score}.")
        return score, _loss(fitted, X, y)

    def _take(self, values: Any, rows: np.ndarray) -> Any:
        """Those rows of whatever has one entry for each series."""
        if isinstance(values, Split):
            return values[rows] if values is self.X else values
        each = isinstance(values, list) or getattr(values, "shape", None) or values is self.X
        return _safe_indexing(values, rows) if each and len(values) == len(self.X) else values


def open_devices(estimator: Any) -> list[str]:
    """The estimator's `device` parameters that leave the choice of GPU open."""
    params = estimator.get_params().items()
    return [name for name, value in params if name.split("__")[-1] == "device" and str(value) in ("auto", "cuda")]


def _loss(fitted: Any, X: Any, y: np.ndarray) -> float:
    """Log loss, from probabilities or else from the softmax of margins. NaN if the estimator has neither."""
    if not (hasattr(fitted, "classes_") and (hasattr(fitted, "predict_proba") or hasattr(fitted, "decision_function"))):
        return np.nan
    right = (probabilities(fitted, X) * (y[:, None] == fitted.classes_)).sum(axis=1)
    return float(-np.log(right.clip(1e-12)).mean())
