"""Time the cascade and its forests against scikit-learn, wildboar and aeon; and their start-up and growth with N.

    python -m benchmarks.forest.speed cascade|drcif|shapelets [--data GunPoint ...] [--cores 2] [--seeds 1]
    python -m benchmarks.forest.speed start|growth

The peers pin older libraries, so run the first form in an environment of its own that has them and this package.
Sets are found as `fusiongaf.load` finds them. Each result replaces the row for the same case in one JSON file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.common.machine import machine
from fusiongaf.data import two_patterns
from fusiongaf.storage import write_json

TREES, LAYERS = 50, 2
FIRST_CALL = """
import time, numpy
from fusiongaf import CascadeForestClassifier
X, start = numpy.random.default_rng(0).normal(size=(20, 50)), time.perf_counter()
CascadeForestClassifier(max_layers=1).fit(X, numpy.arange(20) % 2).predict(X)
print(time.perf_counter() - start)
"""
ITS_LIBRARIES = "import numba, sklearn.tree; print(numba.njit(lambda: 0)())"


def rivals(part: str, **options: Any) -> dict[str, Any]:
    from benchmarks.forest import peers

    if part == "cascade":
        ours = fusiongaf.CascadeForestClassifier(max_layers=LAYERS, patience=None, **options)
        return {"ours": ours, "peer": peers.LibraryCascade(LAYERS, **options)}
    if part == "drcif":
        return {"ours": fusiongaf.DrCIFClassifier(**options), "peer": peers.DrCIFClassifier(**options)}
    return {"ours": fusiongaf.ShapeletForestClassifier(**options), "peer": peers.shapelet_forest(**options)}


def timed(model: Any, train: Any, test: Any) -> tuple[float, float, float]:
    """Seconds to fit, seconds to predict, and accuracy."""
    start = time.perf_counter()
    model.fit(train.X[:, 0], train.y)
    fitted = time.perf_counter()
    predicted = model.predict(test.X[:, 0])
    return fitted - start, time.perf_counter() - fitted, np.mean(predicted == test.y)


def race(part: str, sets: list[str], cores: int, seeds: int) -> Iterator[dict[str, Any]]:
    """Means over seeds, with the two models run in turn. Both first compile their code on a few series."""
    few = fusiongaf.load(sets[0]).train
    few = few[np.argsort(few.y, kind="stable")[np.linspace(0, len(few) - 1, 8, dtype=int)]]
    for model in rivals(part, n_estimators=20, random_state=0).values():
        timed(model, few, few)
    for name in sets:
        data = fusiongaf.load(name)
        models = (rivals(part, n_estimators=TREES, n_jobs=cores, random_state=seed) for seed in range(seeds))
        ours, peer = np.mean([[timed(model, data.train, data.test) for model in pair.values()] for pair in models], 0)
        row = {"case": f"{part}, {name}, {cores} core(s)", "seeds": seeds}
        for index, step in enumerate(("fit", "predict")):
            row |= {f"{step}_s": ours[index], f"peer_{step}_s": peer[index], f"{step}_ratio": peer[index] / ours[index]}
        yield row | {"accuracy": ours[2], "peer_accuracy": peer[2]} | versions("aeon", "wildboar")


def start_up() -> Iterator[dict[str, Any]]:
    """A whole process that imports, fits and predicts: with an empty compiler cache, and then the median of five."""

    def seconds(code: str) -> tuple[float, float]:
        """The process's, and those that it prints: its own, without the imports."""
        start = time.perf_counter()
        printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"NUMBA_CACHE_DIR": cache})
        return time.perf_counter() - start, float(printed)

    with tempfile.TemporaryDirectory() as cache:
        first, _ = seconds(FIRST_CALL)
        later, call, floor, _ = np.median([seconds(FIRST_CALL) + seconds(ITS_LIBRARIES) for _ in range(5)], axis=0)
    row = {"case": "start", "first_s": first, "later_s": later, "later_call_s": call, "libraries_alone_s": floor}
    yield row | versions()


def growth(cores: int) -> Iterator[dict[str, Any]]:
    """The cascade on generated series of 128 samples. Memory is the peak of NumPy's and Python's, in a second fit."""
    for count in (20, 200, 2000):
        data = two_patterns(count)
        model = fusiongaf.CascadeForestClassifier(max_layers=LAYERS, patience=None, n_jobs=cores, random_state=0)
        fit, predict, _ = timed(model, data, data)
        tracemalloc.start()
        model.fit(data)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        if count > 20:  # The first only loads the compiled code.
            row = {"case": f"growth, {count} series, {cores} core(s)", "fit_s": fit, "predict_s": predict}
            yield row | {"peak_mb": peak} | versions()


def versions(*peers: str) -> dict[str, str]:
    return {"on": machine("numba", "scikit-learn", *peers)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["cascade", "drcif", "shapelets", "start", "growth"])
    parser.add_argument("--data", nargs="+", default=["ItalyPowerDemand", "GunPoint", "ArrowHead", "OSULeaf"])
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "results" / "forest_speed.json")
    arguments = parser.parse_args()

    rows = {"start": start_up(), "growth": growth(arguments.cores)}.get(arguments.part)
    for row in rows or race(arguments.part, arguments.data, arguments.cores, arguments.seeds):
        row = {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in row.items()}
        print(*(f"{name}={value}" for name, value in row.items() if name != "on"), sep="  ", flush=True)
        results = json.loads(arguments.out.read_text()) if arguments.out.exists() else {}
        results[row.pop("case")] = row
        write_json(arguments.out, dict(sorted(results.items())))


if __name__ == "__main__":
    main()
