"""The sweep's forests. They have no floor; their peers are aeon's and wildboar's, where those are installed."""

from collections.abc import Iterator
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.sweep.inputs import shapes
from benchmarks.sweep.timing import Call, Case

PACKAGES, DEVICE = ("numba", "aeon", "wildboar"), "cpu"
OPTIONS = {"n_estimators": 2, "n_jobs": 1, "random_state": 0}


def peers() -> dict[str, Any]:
    if not (util.find_spec("aeon") and util.find_spec("wildboar")):
        return {}
    from aeon.classification.distance_based import ProximityForest

    from benchmarks.forest import peers as forest_peers

    return {
        "ShapeletForestClassifier": forest_peers.shapelet_forest(**OPTIONS),
        "DrCIFClassifier": forest_peers.DrCIFClassifier(**OPTIONS),
        "ProximityForestClassifier": ProximityForest(n_trees=2, n_jobs=1, random_state=0),
    }


def fit_and_predict(name: str, kind: str, X: np.ndarray, y: np.ndarray, peer: Any, **options: Any) -> Iterator[Case]:
    model, wide = (
        getattr(fusiongaf, name)(**OPTIONS, **options),
        (X[:, 0] if X.shape[1] == 1 else X).astype(np.float64, "C"),
    )

    def theirs(method: str, *arguments: Any) -> Call | None:
        return None if peer is None else partial(getattr(peer, method), *arguments)

    yield Case(f"{name}.fit, {kind}", str(X.shape), partial(model.fit, X, y), peer=theirs("fit", wide, y))
    if not hasattr(model, "classes_"):  # The fit was left out.
        return
    for title, rows in {kind: slice(None), **({"one series": slice(1)} if kind == "float64" else {})}.items():
        ours = partial(model.predict, X[rows])
        yield Case(f"{name}.predict, {title}", str(X[rows].shape), ours, peer=theirs("predict", wide[rows]))


def cases(step: int, folder: Path) -> Iterator[Case]:
    for kind, (X, y) in shapes(step).items():
        # Of the peers, only DrCIF takes several channels.
        rivals = {name: peer for name, peer in peers().items() if X.shape[1] == 1 or name == "DrCIFClassifier"}
        for name in ("ShapeletForestClassifier", "DrCIFClassifier"):
            yield from fit_and_predict(name, kind, X, y, rivals.get(name))
        name, shorter = "ProximityForestClassifier", X[..., : X.shape[2] // 5] if kind == "very long" else X
        yield from fit_and_predict(name, kind, shorter, y, rivals.get(name))
        yield from fit_and_predict("CascadeForestClassifier", kind, X, y, None, max_layers=2, patience=None)
