"""The shapelet, interval and proximity forests as classifiers of their own, and what they share with the cascade."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.forest import Growth
from fusiongaf.forest.reliance import time_importances
from fusiongaf.forest.series import Scaling
from fusiongaf.storage import Arrays, Settings


class ForestClassifier(SeriesClassifier):
    """A classifier whose fitted state is layers of forests, in `cascade_`."""

    cascade_: Cascade
    n_estimators: int
    n_jobs: int | None
    random_state: Any

    @property
    def time_importances_(self) -> dict[str, np.ndarray]:
        """Each time step's share of the splits, (d, n), in a dict by kind: "shapelets", "intervals", or neither."""
        check_is_fitted(self)
        return time_importances(self.cascade_)

    def _grow(
        self, split: Split, codes: np.ndarray, names: Sequence[str], append_series: bool = True, **options: Any
    ) -> Iterator[np.ndarray]:
        """Start `cascade_`. Each step adds a layer, and gives its out-of-bag class vectors."""
        growth = Growth(self.n_estimators, threads=effective_n_jobs(self.n_jobs), **options)
        for name in ("n_estimators", "n_shapelets"):
            check_scalar(getattr(growth, name), name, Integral, min_val=1)
        series, seed = prepare(split), check_random_state(self.random_state).randint(2**31 - 1)
        self.cascade_ = Cascade(Scaling.learn(series), [], bool(append_series))
        return self.cascade_.grow(series, codes, names, growth, seed)

    def _vectors(self, series: Prepared) -> np.ndarray:
        return self.cascade_.vectors(series, effective_n_jobs(self.n_jobs))

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return self._vectors(series).mean(axis=1)

    def _export(self) -> tuple[Settings, Arrays]:
        return self.cascade_.export()

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        self.cascade_ = Cascade.restore(settings, arrays, len(self.channels_), len(self.classes_))


class ShapeletForestClassifier(ForestClassifier):
    """A random shapelet forest: each node splits on the distance to the best of a few random subsequences.

    Args:
        n_estimators: Trees.
        n_shapelets: Candidates at each node.
        bootstrap: Whether each tree sees a resample of the series.
        n_jobs: Threads; -1 is all cores. The result does not depend on it.
        random_state: The seed.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        n_shapelets: int = 15,
        bootstrap: bool = True,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators, self.n_shapelets, self.bootstrap = n_estimators, n_shapelets, bootstrap
        self.n_jobs, self.random_state = n_jobs, random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        next(self._grow(split, codes, ["rsf"], n_shapelets=self.n_shapelets, bootstrap=self.bootstrap))


class DrCIFClassifier(ForestClassifier):
    """A forest on 29 attributes of random intervals of the series, its first difference and its periodogram.

    The arguments are those of `ShapeletForestClassifier`.
    """

    def __init__(
        self, n_estimators: int = 200, *, bootstrap: bool = False, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.n_estimators, self.bootstrap = n_estimators, bootstrap
        self.n_jobs, self.random_state = n_jobs, random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        next(self._grow(split, codes, ["drcif"], bootstrap=self.bootstrap))


class ProximityForestClassifier(ForestClassifier):
    """A forest whose nodes send a series to the nearest of one exemplar per class, under a random elastic distance.

    The arguments are those of `ShapeletForestClassifier`.
    """

    def __init__(
        self, n_estimators: int = 100, *, bootstrap: bool = False, n_jobs: int | None = -1, random_state: Any = None
    ) -> None:
        self.n_estimators, self.bootstrap = n_estimators, bootstrap
        self.n_jobs, self.random_state = n_jobs, random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        next(self._grow(split, codes, ["pf"], bootstrap=self.bootstrap))
