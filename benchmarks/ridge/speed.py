"""Time the ridge model beside aeon, and on sets of growing size.

    export OMP_NUM_THREADS=1 NUMBA_NUM_THREADS=1
    python -m benchmarks.ridge.speed race convolutions   # these need aeon
    python -m benchmarks.ridge.speed growth
    python -m benchmarks.ridge.speed --device cuda --out ridge.json

aeon downgrades numba and NumPy, so install it in an environment of its own. `growth` needs no
network: it uses generated series and a backbone with random weights. On a CPU the times are
processor seconds, and on a GPU wall seconds.
"""

import argparse
import json
import resource
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from fusiongaf.data import two_patterns
from fusiongaf.storage import write_json

RACE_SETS = (
    "ItalyPowerDemand",
    "ECG200",
    "GunPoint",
    "ArrowHead",
    "Beef",
    "Lightning2",
    "BasicMotions",
)
CONVOLUTION_SHAPES = ((500, 1, 24), (500, 1, 150), (500, 1, 500), (100, 1, 5000), (200, 9, 128))
GROWTH_COUNTS = (2500, 5000, 10_000)

Rows = list[dict[str, Any]]


def seconds(call: Callable[[], Any], device: str = "cpu") -> float:
    clock = time.process_time if device == "cpu" else time.perf_counter
    start = clock()
    call()
    return round(clock() - start, 4)


def fit_and_predict(model: Any, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> None:
    model.fit(X, y).predict(new)


def race(device: str) -> Rows:
    """Fit and predict with default arguments, after a small run that loads and compiles."""
    from aeon.classification.convolution_based import MultiRocketHydraClassifier

    models = {
        "ours": fusiongaf.FusionRidgeClassifier(device=device, random_state=0),
        "aeon": MultiRocketHydraClassifier(random_state=0),
    }
    rows = []
    for name in RACE_SETS:
        train, test = fusiongaf.load(name).splits.values()
        X = train.X.astype(np.float64)
        new = test.X.astype(np.float64)
        few = np.unique(train.y, return_index=True)[1].repeat(2)
        row = {"set": name, "series": len(X) + len(new), "shape": X.shape[1:]}
        for key, model in models.items():
            fit_and_predict(model, X[few], train.y[few], new[:2])
            row[key] = seconds(partial(fit_and_predict, model, X, train.y, new), device)
        rows.append(row)
    return rows


def convolutions(device: str) -> Rows:
    """The best of three transforms of random walks, each to about 10,000 features."""
    from aeon.transformations.collection.convolution_based import MiniRocket

    models = {
        "ours": fusiongaf.FusionFeatures(blocks="convolutions", device=device, random_state=0),
        "aeon": MiniRocket(random_state=0),
    }
    rows = []
    for shape in CONVOLUTION_SHAPES:
        X = np.random.default_rng(0).standard_normal(shape, np.float32).cumsum(axis=2)
        row: dict[str, Any] = {"shape": shape}
        for key, model in models.items():
            transform = partial(model.fit(X[:20]).transform, X)
            row[key] = min(seconds(transform, device) for _ in range(3))
        rows.append(row)
    return rows


def growth(device: str) -> Rows:
    """Fits in rising order of size, so that the process's peak memory is that of the last one."""
    model = fusiongaf.FusionRidgeClassifier(pretrained=False, device=device, random_state=0)
    model.fit(two_patterns(16, 64))
    new = two_patterns(500, 64, seed=1)
    bytes_in_unit = 1 if sys.platform == "darwin" else 1024
    rows = []
    for count in GROWTH_COUNTS:
        row = {"series": count, "fit": seconds(partial(model.fit, two_patterns(count, 64)), device)}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_in_unit
        row["peak_gb"] = round(peak / 1e9, 2)
        row["accuracy"] = model.score(new)
        rows.append(row)
    return rows


PARTS = {"race": race, "convolutions": convolutions, "growth": growth}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--out", type=Path, default=RESULTS / "ridge_speed.json")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}; they are {', '.join(PARTS)}.")

    out = arguments.out
    for part in arguments.parts or ["growth"]:
        rows = PARTS[part](arguments.device)
        print(*rows, sep="\n", flush=True)
        results = json.loads(out.read_text(encoding="utf-8")) if out.exists() else {}
        results[part] = {"machine": machine("torch", "aeon", device=arguments.device), "rows": rows}
        write_json(out, results)


if __name__ == "__main__":
    main()
