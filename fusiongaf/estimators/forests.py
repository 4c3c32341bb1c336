"""The shapelet, interval and proximity forests as classifiers, and the base class of all four."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import replace
from threading import Event
from typing import Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Prepared, Split
from fusiongaf.data.validation import class_weights
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.inputs import as_labelled
from fusiongaf.forest.cascade import Cascade
from fusiongaf.forest.costs import FitPlan
from fusiongaf.forest.forest import ForestConfig
from fusiongaf.forest.importances import time_importances
from fusiongaf.forest.inputs import ChannelScaler
from fusiongaf.forest.sampling import Sampler
from fusiongaf.forest.serialization import export_cascade, restore_cascade
from fusiongaf.forest.workers import Workers
from fusiongaf.options.checks import check_int
from fusiongaf.storage import Arrays, Settings

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None

_SEED_LIMIT = 2**31 - 1
_WEIGHT_POWER = 2 / 3
"""Bayes' rule would use the class weights as they are. But a few trees vote for a rare class by
chance, and its full weight turns those votes into false alarms."""
_TINY_PROBABILITY = 1e-4
"""What a class with no vote gets, so that a weight of 0 or an extreme one still decides."""


class ForestClassifier(SeriesClassifier):
    """A classifier whose fitted state is layers of forests, in `cascade_`."""

    cascade_: Cascade
    class_weight_: np.ndarray | None
    n_estimators: int
    class_weight: ClassWeight
    n_jobs: int | None
    random_state: Any

    @property
    def time_importances_(self) -> dict[str, np.ndarray]:
        """Each time step's share of the information gain, as arrays (d, n).

        The keys are "shapelets" and "intervals", where the model has such forests.
        """
        check_is_fitted(self)
        return time_importances(self.cascade_)

    def fit(self, X: Any, y: Any = None, *, stop: Event | None = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series of any lengths, or a Split.

        If another thread sets the event `stop`, the fit raises CancelledError.
        """
        return self._fit_within_memory(as_labelled(X, y), stop)

    @abstractmethod
    def _plan(self, split: Split) -> FitPlan:
        """The checked options and the sizes of a fit on these series."""

    def _fit_within_memory(self, split: Split, stop: Event | None) -> Self:
        # This comes before the series are checked, which takes long if they are too many.
        plan = self._plan(split)
        plan.check_memory()
        try:
            return self._fit_checked(split, stop=stop)
        except MemoryError:
            raise ValueError(plan.too_large("needed more memory than it could get")) from None

    def _make_plan(self, split: Split, **options: Any) -> FitPlan:
        return FitPlan(
            split=split,
            n_estimators=check_int("n_estimators", self.n_estimators),
            n_threads=effective_n_jobs(self.n_jobs),
            **options,
        )

    def _make_workers(self, plan: FitPlan, stop: Event | None) -> Workers:
        return Workers(plan.n_threads, stop, is_quick=plan.is_quick(len(self.classes_)))

    def _fit_class_weight(self, codes: np.ndarray) -> None:
        """Set `class_weight_` to each class's weight, or to None if all are equal."""
        weights = np.array(class_weights(self.class_weight, self.classes_, codes))
        self.class_weight_ = weights if weights.min() < weights.max() else None

    def _weigh(self, probabilities: np.ndarray) -> np.ndarray:
        """Probabilities (..., classes) shifted toward the classes that weigh more.

        Weights on the training series would do little: a tree grows until its leaves are pure,
        whatever its series weigh.
        """
        if self.class_weight_ is None:
            return probabilities
        weighted = (probabilities + _TINY_PROBABILITY) * self.class_weight_**_WEIGHT_POWER
        return weighted / weighted.sum(axis=-1, keepdims=True)

    def _draw_seed(self) -> int:
        return check_random_state(self.random_state).randint(_SEED_LIMIT)

    def _start_cascade(
        self,
        codes: np.ndarray,
        *,
        plan: FitPlan,
        config: ForestConfig,
        seed: int,
        append_series: bool = True,
    ) -> Iterator[np.ndarray]:
        """Set `cascade_` to an empty cascade, and return the iterator that adds its layers."""
        scaler = config.workers.run(lambda: ChannelScaler.fit(plan.split, self.lengths_[1]))
        self.cascade_ = Cascade(scaler, layers=[], append_series=append_series)
        return self.cascade_.fit_layers(
            plan.split, codes, forest_names=plan.forest_names, config=config, seed=seed
        )

    def _class_vectors(self, series: Prepared) -> np.ndarray:
        return self.cascade_.class_vectors(series, effective_n_jobs(self.n_jobs))

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return self._weigh(self._class_vectors(series).mean(axis=1))

    def _export(self) -> tuple[Settings, Arrays]:
        settings, arrays = export_cascade(self.cascade_)
        if self.class_weight_ is not None:
            settings["class_weight"] = self.class_weight_
        return settings, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        self.class_weight_ = settings.get("class_weight")
        self.cascade_ = restore_cascade(
            settings, arrays, n_channels=len(self.channels_), n_classes=len(self.classes_)
        )


class SingleForestClassifier(ForestClassifier):
    """One layer of one forest. It reports no out-of-bag score, so its trees cast no such votes."""

    bootstrap: bool
    _forest_name: ClassVar[str]

    def _plan(self, split: Split) -> FitPlan:
        return self._make_plan(split, forest_names=[self._forest_name])

    def _fit(self, split: Split, codes: np.ndarray, stop: Event | None = None) -> None:
        plan = self._plan(split)
        self._fit_class_weight(codes)
        config = ForestConfig(
            n_estimators=plan.n_estimators,
            n_shapelets=plan.n_shapelets,
            sampler=Sampler(bootstrap=self.bootstrap, folds=[]),
            workers=self._make_workers(plan, stop),
        )
        plan.warn_if_long(n_classes=len(self.classes_))
        layers = self._start_cascade(codes, plan=plan, config=config, seed=self._draw_seed())
        next(layers)


class ShapeletForestClassifier(SingleForestClassifier):
    """A random shapelet forest.

    Each node splits on the distance to the best of a few random subsequences.

    Args:
        n_estimators: The number of trees.
        n_shapelets: The number of shapelets that each node tries.
        bootstrap: Whether each tree is fitted on a bootstrap sample of the series.
        class_weight: "balanced", or a dict from label to weight. A vote for a class that weighs
            more counts for more.
        n_jobs: The number of threads, or -1 for all cores. The result does not depend on it.
        random_state: The seed.
    """

    _forest_name = "rsf"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        n_shapelets: int = 15,
        bootstrap: bool = True,
        class_weight: ClassWeight = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.n_shapelets = n_shapelets
        self.bootstrap = bootstrap
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _plan(self, split: Split) -> FitPlan:
        n_shapelets = check_int("n_shapelets", self.n_shapelets)
        return replace(super()._plan(split), n_shapelets=n_shapelets)


class DrCIFClassifier(SingleForestClassifier):
    """The diverse representation canonical interval forest.

    It splits on 29 attributes of random intervals of the series, its first difference and its
    periodogram. The arguments mean what they do in `ShapeletForestClassifier`.
    """

    _forest_name = "drcif"

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        bootstrap: bool = False,
        class_weight: ClassWeight = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state


class ProximityForestClassifier(SingleForestClassifier):
    """A proximity forest.

    Each node sends a series to the nearest of one exemplar per class, under a random elastic
    distance. The arguments mean what they do in `ShapeletForestClassifier`.
    """

    _forest_name = "pf"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        bootstrap: bool = False,
        class_weight: ClassWeight = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.bootstrap = bootstrap
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
