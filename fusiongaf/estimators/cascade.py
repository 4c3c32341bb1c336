"""The Time Series Cascade Forest as a scikit-learn classifier and transformer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from tqdm import tqdm

from fusiongaf.data import Split
from fusiongaf.estimators.base import RunSummary
from fusiongaf.estimators.forests import ClassWeight, ForestClassifier
from fusiongaf.estimators.inputs import as_labelled, prepared_chunks
from fusiongaf.forest.costs import FitPlan
from fusiongaf.forest.forest import SPLITTERS, ForestConfig
from fusiongaf.forest.sampling import Sampler
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.storage import Arrays, Settings

_MIN_IMPROVEMENT = 1e-5
"""A layer is better only if its out-of-bag accuracy is higher by this much."""


class CascadeForestClassifier(TransformerMixin, ForestClassifier):
    """Layers of forests. Each layer reads the series and the class vectors of the layer before.

    Args:
        forests: The forests of each layer, from "rf", "crf", "bagged", "extra", "rsf", "drcif"
            and "pf". A name may repeat.
        n_estimators: The number of trees in each forest.
        n_shapelets: The number of shapelets that each node of a shapelet tree tries.
        append_series: Whether later layers read the series too, or only the class vectors.
        max_layers: The largest number of layers to fit.
        patience: Fitting stops after this many layers with no gain in out-of-bag accuracy, and
            the layers after the best one are dropped. None fits `max_layers` and keeps them all.
        class_weight: "balanced", or a dict from label to weight. A vote for a class that weighs
            more counts for more, and the out-of-bag accuracy is weighted too.
        n_jobs: The number of threads, or -1 for all cores. The result does not depend on it.
        random_state: The seed.
        verbose: Whether to show progress on standard error.

    Attributes:
        n_layers_: The number of layers that were kept.
        layer_scores_: The out-of-bag accuracy of every layer that was fitted, kept or not. A
            tree votes only on groups that it did not see, and on windows that overlap none that
            it saw.
        forest_scores_: The same for each forest in each layer, (layers, forests).
    """

    def __init__(
        self,
        forests: Sequence[str] = ("bagged", "extra", "rsf", "drcif"),
        n_estimators: int = 50,
        n_shapelets: int = 15,
        *,
        append_series: bool = True,
        max_layers: int = 20,
        patience: int | None = 2,
        class_weight: ClassWeight = None,
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.forests = forests
        self.n_estimators = n_estimators
        self.n_shapelets = n_shapelets
        self.append_series = append_series
        self.max_layers = max_layers
        self.patience = patience
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @property
    def n_layers_(self) -> int:
        return len(self.cascade_.layers)

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, stop: Event | None = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series of any lengths, or a Split.

        `groups` names each series' subject or recording; a Split brings its own. If another
        thread sets the event `stop`, the fit raises CancelledError.
        """
        return self._fit_within_memory(as_labelled(X, y, groups), stop)

    def transform(self, X: Any) -> np.ndarray:
        """The last layer's class vectors side by side, (N, forests × classes)."""
        chunks = prepared_chunks(self._check_input(X))
        class_vectors = np.concatenate([self._class_vectors(series) for series in chunks])
        return class_vectors.reshape(len(class_vectors), -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`: each forest's position and name, and the class."""
        names = [
            f"{position}_{forest.name}_{label}"
            for position, forest in enumerate(self.cascade_.layers[-1], start=1)
            for label in self.classes_
        ]
        return np.array(names, dtype=object)

    def run_summary(self) -> RunSummary:
        """Its learning curve is the out-of-bag accuracy of each layer."""
        from fusiongaf.report.cascade import plot_layers  # It imports matplotlib, which is slow.

        return RunSummary(plot_learning_curve=partial(plot_layers, self))

    def _plan(self, split: Split) -> FitPlan:
        n_layers = check_int("max_layers", self.max_layers)
        if self.patience is not None:
            n_layers = min(n_layers, 1 + check_int("patience", self.patience))
        return self._make_plan(
            split,
            forest_names=self._forest_names(),
            n_shapelets=check_int("n_shapelets", self.n_shapelets),
            n_layers=n_layers,
        )

    def _fit(self, split: Split, codes: np.ndarray, stop: Event | None = None) -> None:
        plan = self._plan(split)
        workers = self._make_workers(plan, stop)
        seed = self._draw_seed()
        self._fit_class_weight(codes)
        sampler = workers.run(lambda: Sampler().with_folds(split, codes, plan.n_estimators, seed))

        max_layers = self.max_layers
        fits_per_layer = 1
        if sampler.starves_a_class:
            fits_per_layer = 2
            # Class vectors from trees that hardly saw a class would teach a later layer to miss it.
            if self.patience is not None:
                max_layers = 1
        n_layer_fits = fits_per_layer * min(plan.n_layers, max_layers)
        replace(plan, n_layers=n_layer_fits).warn_if_long(n_classes=len(self.classes_))

        layer_scores: list[float] = []
        forest_scores = []
        best = 0
        n_trees = fits_per_layer * len(plan.forest_names) * plan.n_estimators
        with tqdm(desc="layer 1", total=n_trees, unit="tree", disable=not self.verbose) as progress:
            config = ForestConfig(
                n_estimators=plan.n_estimators,
                n_shapelets=plan.n_shapelets,
                sampler=sampler,
                workers=workers,
                on_trees=progress.update,
            )
            layers = self._start_cascade(
                codes, plan=plan, config=config, seed=seed, append_series=bool(self.append_series)
            )
            for depth, class_vectors in enumerate(layers):
                layer_scores.append(self._accuracy(class_vectors.mean(axis=1), codes))
                by_forest = class_vectors.swapaxes(0, 1)
                forest_scores.append([self._accuracy(vectors, codes) for vectors in by_forest])

                improved = layer_scores[depth] >= layer_scores[best] + _MIN_IMPROVEMENT
                if improved or self.patience is None:
                    best = depth
                progress.set_postfix_str(
                    f"out-of-bag accuracy {layer_scores[best]:.3f} at layer {best + 1}"
                )
                if depth + 1 == max_layers or self._has_converged(layer_scores, best):
                    break
                progress.set_description_str(f"layer {depth + 2}", refresh=False)
                progress.reset()

        del self.cascade_.layers[best + 1 :]
        self.layer_scores_ = np.array(layer_scores)
        self.forest_scores_ = np.array(forest_scores)

    def _accuracy(self, probabilities: np.ndarray, codes: np.ndarray) -> float:
        """The share of right predictions, with each series counted by its class weight."""
        is_right = self._weigh(probabilities).argmax(axis=1) == codes
        weights = None if self.class_weight_ is None else self.class_weight_[codes]
        return float(np.average(is_right, weights=weights))

    def _forest_names(self) -> list[str]:
        names = list(self.forests) if np.ndim(self.forests) == 1 else []
        if not names or not all(name in SPLITTERS for name in names):
            expected = f"a list of names from {', '.join(SPLITTERS)}"
            raise ValueError(must_be("forests", expected, self.forests))
        return names

    def _has_converged(self, layer_scores: list[float], best: int) -> bool:
        if self.patience is None:
            return False
        layers_since_best = len(layer_scores) - 1 - best
        # No layer can improve on a perfect score.
        return layers_since_best == self.patience or layer_scores[best] == 1

    def _export(self) -> tuple[Settings, Arrays]:
        settings, arrays = super()._export()
        settings["layer_scores"] = self.layer_scores_
        settings["forest_scores"] = self.forest_scores_
        return settings, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        super()._restore(settings, arrays)
        self.layer_scores_ = settings["layer_scores"]
        self.forest_scores_ = settings["forest_scores"]
