"""The shapelet, interval and proximity forests as classifiers, and the base class of all four."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fusiongaf.checks import check_int
from fusiongaf.data import Prepared, Split, prepare
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.forest import ForestConfig
from fusiongaf.forest.importances import time_importances
from fusiongaf.forest.inputs import ChannelScaler
from fusiongaf.forest.serialization import export_cascade, restore_cascade
from fusiongaf.storage import Arrays, Settings

_SEED_LIMIT = 2**31 - 1


class ForestClassifier(SeriesClassifier):
    """A classifier whose fitted state is layers of forests, in `cascade_`."""

    cascade_: Cascade
    n_estimators: int
    n_jobs: int | None
    random_state: Any

    @property
    def time_importances_(self) -> dict[str, np.ndarray]:
        """Each time step's share of the information gain, as arrays (d, n).

        The keys are "shapelets" and "intervals", where the model has such forests.
        """
        check_is_fitted(self)
        return time_importances(self.cascade_)

    def _forest_config(self, **options: Any) -> ForestConfig:
        return ForestConfig(
            n_estimators=check_int("n_estimators", self.n_estimators),
            n_threads=effective_n_jobs(self.n_jobs),
            **options,
        )

    def _start_cascade(
        self,
        split: Split,
        codes: np.ndarray,
        *,
        forest_names: Sequence[str],
        config: ForestConfig,
        append_series: bool = True,
    ) -> Iterator[np.ndarray]:
        """Set `cascade_` to an empty cascade, and return the iterator that adds its layers."""
        series = prepare(split)
        seed = check_random_state(self.random_state).randint(_SEED_LIMIT)
        self.cascade_ = Cascade(ChannelScaler.fit(series), layers=[], append_series=append_series)
        return self.cascade_.fit_layers(
            series, codes, forest_names=forest_names, config=config, seed=seed
        )

    def _fit_one_forest(self, split: Split, codes: np.ndarray, name: str, **options: Any) -> None:
        config = self._forest_config(**options)
        layers = self._start_cascade(split, codes, forest_names=[name], config=config)
        next(layers)

    def _class_vectors(self, series: Prepared) -> np.ndarray:
        return self.cascade_.class_vectors(series, effective_n_jobs(self.n_jobs))

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return self._class_vectors(series).mean(axis=1)

    def _export(self) -> tuple[Settings, Arrays]:
        return export_cascade(self.cascade_)

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        self.cascade_ = restore_cascade(
            settings, arrays, n_channels=len(self.channels_), n_classes=len(self.classes_)
        )


class ShapeletForestClassifier(ForestClassifier):
    """A random shapelet forest.

    Each node splits on the distance to the best of a few random subsequences.

    Args:
        n_estimators: The number of trees.
        n_shapelets: The number of shapelets that each node tries.
        bootstrap: Whether each tree is fitted on a bootstrap sample of the series.
        n_jobs: The number of threads, or -1 for all cores. The result does not depend on it.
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
        self.n_estimators = n_estimators
        self.n_shapelets = n_shapelets
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        n_shapelets = check_int("n_shapelets", self.n_shapelets)
        self._fit_one_forest(split, codes, "rsf", n_shapelets=n_shapelets, bootstrap=self.bootstrap)


class DrCIFClassifier(ForestClassifier):
    """The diverse representation canonical interval forest.

    It splits on 29 attributes of random intervals of the series, its first difference and its
    periodogram. The arguments mean what they do in `ShapeletForestClassifier`.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        bootstrap: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        self._fit_one_forest(split, codes, "drcif", bootstrap=self.bootstrap)


class ProximityForestClassifier(ForestClassifier):
    """A proximity forest.

    Each node sends a series to the nearest of one exemplar per class, under a random elastic
    distance. The arguments mean what they do in `ShapeletForestClassifier`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        bootstrap: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, split: Split, codes: np.ndarray) -> None:
        self._fit_one_forest(split, codes, "pf", bootstrap=self.bootstrap)
