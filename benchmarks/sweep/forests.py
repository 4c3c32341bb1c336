"""The sweep's forests. They have no floor. Their peers are aeon's and wildboar's, if installed."""

from collections.abc import Iterator
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.sweep.inputs import unusual_shapes
from benchmarks.sweep.timing import Case

PACKAGES = ("numba", "aeon", "wildboar")
DEVICE = "cpu"
OPTIONS = {"n_estimators": 2, "n_jobs": 1, "random_state": 0}


def peer_models(n_channels: int) -> dict[str, Any]:
    """The peers that take so many channels, by the name of our class."""
    if not (util.find_spec("aeon") and util.find_spec("wildboar")):
        return {}
    from aeon.classification.distance_based import ProximityForest

    from benchmarks.forest import peers

    models = {"DrCIFClassifier": peers.DrCIFClassifier(**OPTIONS)}
    if n_channels == 1:
        models["ShapeletForestClassifier"] = peers.shapelet_forest(**OPTIONS)
        models["ProximityForestClassifier"] = ProximityForest(n_trees=2, n_jobs=1, random_state=0)
    return models


def fit_and_predict(model: Any, kind: str, X: np.ndarray, y: np.ndarray) -> Iterator[Case]:
    name = type(model).__name__
    peer = peer_models(X.shape[1]).get(name)
    peer_X = (X[:, 0] if X.shape[1] == 1 else X).astype(np.float64, order="C")
    yield Case(
        name=f"{name}.fit, {kind}",
        shape=str(X.shape),
        ours=partial(model.fit, fusiongaf.Split(X, y)),
        peer=None if peer is None else partial(peer.fit, peer_X, y),
    )
    if not hasattr(model, "classes_"):  # `--only` left the fit out.
        return

    batches = {kind: slice(None)}
    if kind == "float64":
        batches["one series"] = slice(1)
    for title, rows in batches.items():
        yield Case(
            name=f"{name}.predict, {title}",
            shape=str(X[rows].shape),
            ours=partial(model.predict, X[rows]),
            peer=None if peer is None else partial(peer.predict, peer_X[rows]),
        )


def cases(scale: int, folder: Path) -> Iterator[Case]:
    for kind, (X, y) in unusual_shapes(scale).items():
        yield from fit_and_predict(fusiongaf.ShapeletForestClassifier(**OPTIONS), kind, X, y)
        yield from fit_and_predict(fusiongaf.DrCIFClassifier(**OPTIONS), kind, X, y)
        # The time of an elastic distance grows with the square of the length.
        shorter = X[..., : X.shape[2] // 5] if kind == "very long" else X
        yield from fit_and_predict(fusiongaf.ProximityForestClassifier(**OPTIONS), kind, shorter, y)
        cascade = fusiongaf.CascadeForestClassifier(max_layers=2, patience=None, **OPTIONS)
        yield from fit_and_predict(cascade, kind, X, y)
