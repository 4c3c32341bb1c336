"""The forests and the cascade as they would be built from scikit-learn, wildboar and aeon."""

from typing import Any, Self

import numpy as np
from aeon.classification.interval_based import DrCIFClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from wildboar.ensemble import ShapeletForestClassifier


def shapelet_forest(**options: Any) -> ShapeletForestClassifier:
    return ShapeletForestClassifier(n_shapelets=15, **options)


class LibraryCascade:
    """A fixed number of layers of the default forests, for series (N, n).

    Like ours, it trains each layer on the out-of-bag class vectors of the layer before.
    """

    def __init__(self, n_layers: int, **options: Any) -> None:
        self.layers = [
            [
                RandomForestClassifier(max_features=None, oob_score=True, **options),
                ExtraTreesClassifier(bootstrap=True, oob_score=True, **options),
                shapelet_forest(oob_score=True, **options),
                DrCIFClassifier(**options),
            ]
            for _ in range(n_layers)
        ]

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        inputs = X
        for *bagged, drcif in self.layers:
            class_vectors = [forest.fit(inputs, y).oob_decision_function_ for forest in bagged]
            class_vectors.append(drcif.fit_predict_proba(inputs, y))
            inputs = np.hstack([X, *class_vectors])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        inputs = X
        for layer in self.layers:
            class_vectors = [forest.predict_proba(inputs) for forest in layer]
            inputs = np.hstack([X, *class_vectors])
        return self.classes_[np.mean(class_vectors, axis=0).argmax(axis=1)]
