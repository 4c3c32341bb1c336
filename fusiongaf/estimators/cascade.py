"""The Time Series Cascade Forest as a scikit-learn classifier and transformer."""

from collections.abc import Sequence
from concurrent.futures import CancelledError
from numbers import Integral
from threading import Event
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import check_scalar
from tqdm import tqdm

from fusiongaf.data import Split
from fusiongaf.estimators.forests import ForestClassifier
from fusiongaf.estimators.inputs import prepared_chunks
from fusiongaf.forest.forest import KINDS
from fusiongaf.storage import Arrays, Settings

_LEAST_GAIN = 1e-5


class CascadeForestClassifier(TransformerMixin, ForestClassifier):
    """Layers of forests, each of which reads the series and the class vectors of the layer before.

    Args:
        forests: A layer's forests, from "rf", "crf", "bagged", "extra", "rsf", "drcif" and "pf". One may repeat.
        n_estimators: Trees in each forest.
        n_shapelets: Candidates at each node of a shapelet tree.
        append_series: Whether later layers read the series too, or only the class vectors.
        max_layers: The most layers to grow.
        patience: Growth stops after this many layers with no gain in out-of-bag accuracy, and the cascade is cut back
            to its best. With None, it grows `max_layers` and keeps them all.
        n_jobs: Threads; -1 is all cores. The result does not depend on it.
        random_state: The seed.
        verbose: Whether to show progress on standard error.

    Attributes:
        n_layers_: Layers kept.
        layer_scores_: The out-of-bag accuracy of every layer grown, kept or not.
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
        n_jobs: int | None = -1,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.forests, self.n_estimators, self.n_shapelets = forests, n_estimators, n_shapelets
        self.append_series, self.max_layers, self.patience = append_series, max_layers, patience
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    @property
    def n_layers_(self) -> int:
        return len(self.cascade_.layers)

    def transform(self, X: Any) -> np.ndarray:
        """The last layer's class vectors side by side, (N, forests × classes)."""
        vectors = np.concatenate([self._vectors(series) for series in prepared_chunks(self._conform(X))])
        return vectors.reshape(len(vectors), -1)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns of `transform`: each forest's place and name, and the class."""
        forests = enumerate(self.cascade_.layers[-1], 1)
        return np.array([f"{i}_{forest.name}_{label}" for i, forest in forests for label in self.classes_], object)

    def _fit(self, split: Split, codes: np.ndarray, stop: Event | None = None) -> None:
        """Another thread may set `stop`, which ends the fit with a CancelledError at the next tree."""
        names = list(self.forests) if np.ndim(self.forests) == 1 else []
        if not names or not all(name in KINDS for name in names):
            raise ValueError(f"forests must be a list of names from {', '.join(KINDS)}; got {self.forests!r}.")
        check_scalar(self.max_layers, "max_layers", Integral, min_val=1)
        if self.patience is not None:
            check_scalar(self.patience, "patience", Integral, min_val=1)

        scores, by_forest, best = [], [], 0
        with tqdm(desc="layer 1", unit="tree", disable=not self.verbose) as bar:

            def on_tree() -> None:
                if stop is not None and stop.is_set():
                    raise CancelledError
                bar.update()

            layers = self._grow(split, codes, names, self.append_series, n_shapelets=self.n_shapelets, on_tree=on_tree)
            bar.reset(len(names) * self.n_estimators)
            for depth, vectors in enumerate(layers):
                scores.append(np.mean(vectors.mean(axis=1).argmax(axis=1) == codes))
                by_forest.append(np.mean(vectors.argmax(axis=2) == codes[:, None], axis=0))
                best = depth if self.patience is None or scores[depth] >= scores[best] + _LEAST_GAIN else best
                bar.set_postfix_str(f"out-of-bag accuracy {scores[best]:.3f} at layer {best + 1}")
                # No layer can gain on a perfect score.
                stalled = self.patience is not None and (depth - best == self.patience or scores[best] == 1)
                if stalled or depth + 1 == self.max_layers:
                    break
                bar.set_description_str(f"layer {depth + 2}", refresh=False)
                bar.reset()
        del self.cascade_.layers[best + 1 :]
        self.layer_scores_, self.forest_scores_ = np.array(scores), np.array(by_forest)

    def _export(self) -> tuple[Settings, Arrays]:
        settings, arrays = super()._export()
        return settings | {"layer_scores": self.layer_scores_, "forest_scores": self.forest_scores_}, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        super()._restore(settings, arrays)
        self.layer_scores_, self.forest_scores_ = settings["layer_scores"], settings["forest_scores"]
