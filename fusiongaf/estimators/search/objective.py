"""One trial: fit the estimator at one point of the search space, and score it."""

import gc
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.base import clone
from sklearn.utils import _safe_indexing  # Despite its name, this is in the public API.

from fusiongaf.data import Split
from fusiongaf.estimators.foreign import find_params
from fusiongaf.estimators.search.scoring import Fold, Scorer, log_loss
from fusiongaf.estimators.search.space import Point, SearchSpace, Trial
from fusiongaf.estimators.unfamiliar import skip_data_check


@dataclass(frozen=True)
class Objective:
    """The function that the search maximises, with all that a worker needs to run it."""

    estimator: Any
    space: SearchSpace
    X: Any
    y: np.ndarray | None
    folds: list[Fold]
    scorer: Scorer
    fit_params: dict[str, Any]

    @property
    def free_device_params(self) -> list[str]:
        """The estimator's `device` parameters that leave the choice of GPU open."""
        devices = find_params(self.estimator, "device")
        return [name for name, device in devices.items() if str(device) in ("auto", "cuda")]

    def __call__(self, point: Point, device: str | None = None) -> Trial:
        """Run one trial, on `device` if one is given. A failure is returned as a failed trial."""
        params = self.space.params(point)
        if device is not None:
            params |= dict.fromkeys(self.free_device_params, device)
        start_time = time.perf_counter()
        try:
            with skip_data_check():
                results = [self._score_fold(params, train, test) for train, test in self.folds]
        except OSError:
            raise  # Missing weights or a full disk would fail every trial, so the search ends.
        except Exception as error:
            trial = Trial.failed(point, error, seconds=time.perf_counter() - start_time)
        else:
            mean_loss = float(np.mean([loss for _, loss in results]))
            trial = Trial(
                point,
                scores=[score for score, _ in results],
                loss=mean_loss if np.isfinite(mean_loss) else None,
                seconds=time.perf_counter() - start_time,
            )
        # The next trial may need all of the GPU's memory.
        gc.collect()
        torch.cuda.empty_cache()
        return trial

    def _score_fold(
        self, params: dict[str, Any], train: np.ndarray, test: np.ndarray
    ) -> tuple[float, float]:
        """The score and the log loss on `test`, after a fit on `train`."""
        fit_params = {name: self._take(value, train) for name, value in self.fit_params.items()}
        estimator = clone(self.estimator).set_params(**params)
        estimator.fit(self._take(self.X, train), self._take(self.y, train), **fit_params)

        X = self._take(self.X, test)
        y = self._take(self.y, test)
        score = float(self.scorer(estimator, X, y))
        if not np.isfinite(score):
            raise FloatingPointError(f"the score is {score}.")
        return score, log_loss(estimator, X, y)

    def _take(self, values: Any, rows: np.ndarray) -> Any:
        """Those rows of anything that has one entry for each series. All else is left whole."""
        if isinstance(values, Split):
            return values[rows] if values is self.X else values
        has_rows = values is self.X or isinstance(values, list) or getattr(values, "shape", None)
        if has_rows and len(values) == len(self.X):
            return _safe_indexing(values, rows)
        return values
