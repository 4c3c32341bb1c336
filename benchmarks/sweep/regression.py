"""The sweep's regressor, and the commands for numbers and anomalies.

The regressor's floor is the bare backbone, as in the part "ridge". A command's floor is a process
that only imports the libraries, followed by the same work in a process that is already warm.
"""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.sweep.commands import NETWORKS, PLOTS, run_python
from benchmarks.sweep.inputs import unusual_shapes
from benchmarks.sweep.ridge import DEVICE, OPTIONS, PACKAGES, SIZE, bare_backbone
from benchmarks.sweep.timing import Call, Case

__all__ = ["DEVICE", "PACKAGES", "cases"]

_FLAGS = ["--size", SIZE, "--no-pretrained", "--device", DEVICE]


def cases(scale: int, folder: Path) -> Iterator[Case]:
    shapes = unusual_shapes(scale)
    for kind, (X, _) in shapes.items():
        split = fusiongaf.Split(X, _targets(X))
        features = fusiongaf.FusionFeatures(**OPTIONS).fit(split[:4])
        floor = partial(bare_backbone, features.extractor_.backbone.network, X)
        fit = partial(fusiongaf.FusionRidgeRegressor(**OPTIONS).fit, split)
        yield Case(f"FusionRidgeRegressor.fit, {kind}", str(X.shape), ours=fit, floor=floor)
    X, _ = next(iter(shapes.values()))
    yield from _command_cases(X, folder)


def _targets(X: np.ndarray) -> np.ndarray:
    return np.nanmean(X, axis=(1, 2))


def _command_cases(X: np.ndarray, folder: Path) -> Iterator[Case]:
    split = fusiongaf.Split(X, _targets(X))
    data = folder / "numbers.npz"
    out = folder / "out"
    np.savez(data, X=X, y=split.y)

    def command(name: str, arguments: list[Any], work: Call) -> Case:
        def ours() -> None:
            shutil.rmtree(out, ignore_errors=True)
            run_python("-m", "fusiongaf", *arguments)

        def floor() -> None:
            run_python("-c", f"import {', '.join([*NETWORKS, *PLOTS, 'timm'])}")
            work()

        return Case(f"fusiongaf {name}", str(X.shape), ours, floor)

    models = {
        "regressor": (fusiongaf.FusionRidgeRegressor(**OPTIONS), ["--target", "y"]),
        "anomaly": (fusiongaf.FusionAnomalyDetector(**OPTIONS), ["--no-label"]),
    }
    for name, (model, reading) in models.items():
        model.fit(split).save(folder / name)
        train = ["train", data, *reading, "--model", name, *_FLAGS, "--out", out]
        yield command(f"train, {name}", train, partial(model.fit, split))
        predict = ["predict", folder / name, data, "--plot", out / "plot.png"]
        yield command(f"predict, {name}", predict, partial(model.predict, split))
