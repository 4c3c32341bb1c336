"""The cascade as it would be built from scikit-learn, wildboar and aeon, for forest_speed.py."""

from typing import Any, Self

import numpy as np
from aeon.classification.interval_based import DrCIFClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from wildboar.ensemble import ShapeletForestClassifier


def shapelet_forest(**options: Any) -> ShapeletForestClassifier:
    return ShapeletForestClassifier(n_shapelets=15, **options)


class LibraryCascade:
    """A fixed number of layers of the default forests, on series (N, n), trained on out-of-bag class vectors."""

    def __init__(self, layers: int, **options: Any) -> None:
        self.layers = [
            [
                RandomForestClassifier(max_features=None, oob_score=True, **options),
                ExtraTreesClassifier(bootstrap=True, oob_score=True, **options),
                shapelet_forest(oob_score=True, **options),
                DrCIFClassifier(**options),
            ]
            for _ in range(layers)
        ]

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_, inputs = np.unique(y), X
        for *bagged, drcif in self.layers:
            vectors = [forest.fit(inputs, y).oob_decision_function_ for forest in bagged]
            inputs = np.hstack([X, *vectors, drcif.fit_predict_proba(inputs, y)])
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        inputs = X
        for layer in self.layers:
            vectors = [forest.predict_proba(inputs) for forest in layer]
            inputs = np.hstack([X, *vectors])
        return self.classes_[np.mean(vectors, axis=0).argmax(axis=1)]
