"""Time the forests against scikit-learn, wildboar and aeon, and time their start-up and growth.

    python -m benchmarks.forest.speed cascade|drcif|shapelets [--data GunPoint ...] [--cores 2]
    python -m benchmarks.forest.speed start|growth

The peers need older libraries, so run the first form in a separate environment that has them and
this package. Data sets are found as `fusiongaf.load` finds them. Each result replaces the row for
the same case in one JSON file.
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
from statistics import median
from typing import Any, NamedTuple

import numpy as np

import fusiongaf
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from fusiongaf.data import Split, two_patterns
from fusiongaf.storage import write_json

N_TREES = 50
N_LAYERS = 2
PACKAGES = ("numba", "scikit-learn")
DEFAULT_DATA = ["ItalyPowerDemand", "GunPoint", "ArrowHead", "OSULeaf"]

FIT_AND_PREDICT = """
import time
import numpy
from fusiongaf import CascadeForestClassifier

X = numpy.random.default_rng(0).normal(size=(20, 50))
start = time.perf_counter()
CascadeForestClassifier(max_layers=1).fit(X, numpy.arange(20) % 2).predict(X)
print(time.perf_counter() - start)
"""
LIBRARIES_ALONE = "import numba, sklearn.tree; numba.njit(lambda: 0)()"

Row = dict[str, Any]


class Measurement(NamedTuple):
    fit_seconds: float
    predict_seconds: float
    accuracy: float


def ours_and_peer(part: str, **options: Any) -> tuple[Any, Any]:
    from benchmarks.forest import peers

    if part == "cascade":
        ours = fusiongaf.CascadeForestClassifier(max_layers=N_LAYERS, patience=None, **options)
        return ours, peers.LibraryCascade(N_LAYERS, **options)
    if part == "drcif":
        return fusiongaf.DrCIFClassifier(**options), peers.DrCIFClassifier(**options)
    return fusiongaf.ShapeletForestClassifier(**options), peers.shapelet_forest(**options)


def measure(model: Any, train: Split, test: Split) -> Measurement:
    fit_start = time.perf_counter()
    model.fit(train.X[:, 0], train.y)
    predict_start = time.perf_counter()
    predicted = model.predict(test.X[:, 0])
    end = time.perf_counter()
    return Measurement(predict_start - fit_start, end - predict_start, np.mean(predicted == test.y))


def compare(part: str, names: list[str], n_cores: int, n_seeds: int) -> Iterator[Row]:
    """Our model and its peer, run in turn, as means over the seeds."""
    # Both first compile their code on a few series, spread over the classes.
    train = fusiongaf.load(names[0]).train
    by_class = np.argsort(train.y, kind="stable")
    few = train[by_class[np.linspace(0, len(train) - 1, 8, dtype=int)]]
    for model in ours_and_peer(part, n_estimators=20, random_state=0):
        measure(model, few, few)

    for name in names:
        data = fusiongaf.load(name)
        our_runs = []
        peer_runs = []
        for seed in range(n_seeds):
            our_model, peer_model = ours_and_peer(
                part, n_estimators=N_TREES, n_jobs=n_cores, random_state=seed
            )
            our_runs.append(measure(our_model, data.train, data.test))
            peer_runs.append(measure(peer_model, data.train, data.test))
        ours = Measurement(*np.mean(our_runs, axis=0))
        peer = Measurement(*np.mean(peer_runs, axis=0))
        yield {
            "case": f"{part}, {name}, {n_cores} core(s)",
            "seeds": n_seeds,
            "fit_s": ours.fit_seconds,
            "peer_fit_s": peer.fit_seconds,
            "fit_ratio": peer.fit_seconds / ours.fit_seconds,
            "predict_s": ours.predict_seconds,
            "peer_predict_s": peer.predict_seconds,
            "predict_ratio": peer.predict_seconds / ours.predict_seconds,
            "accuracy": ours.accuracy,
            "peer_accuracy": peer.accuracy,
            "on": machine(*PACKAGES, "aeon", "wildboar"),
        }


def time_process(code: str, cache_folder: str) -> tuple[float, str]:
    """The seconds that a new Python process takes to run the code, and what it prints."""
    environment = os.environ | {"NUMBA_CACHE_DIR": cache_folder}
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    return time.perf_counter() - start, printed


def start_up() -> Row:
    """A process that imports, fits and predicts: with an empty cache, then the median of five."""
    process_seconds = []
    call_seconds = []
    library_seconds = []
    with tempfile.TemporaryDirectory() as cache_folder:
        first_seconds, _ = time_process(FIT_AND_PREDICT, cache_folder)
        for _ in range(5):
            seconds, printed = time_process(FIT_AND_PREDICT, cache_folder)
            process_seconds.append(seconds)
            call_seconds.append(float(printed))
            seconds, _ = time_process(LIBRARIES_ALONE, cache_folder)
            library_seconds.append(seconds)
    return {
        "case": "start",
        "first_s": first_seconds,
        "later_s": median(process_seconds),
        "later_call_s": median(call_seconds),
        "libraries_alone_s": median(library_seconds),
        "on": machine(*PACKAGES),
    }


def growth(n_cores: int) -> Iterator[Row]:
    """The cascade on generated series of 128 samples.

    Memory is the peak of NumPy's and Python's allocations, in a second fit.
    """
    model = fusiongaf.CascadeForestClassifier(
        max_layers=N_LAYERS, patience=None, n_jobs=n_cores, random_state=0
    )
    model.fit(two_patterns(20))  # This loads the compiled code.
    for n_series in (200, 2000):
        data = two_patterns(n_series)
        measurement = measure(model, data, data)
        tracemalloc.start()
        model.fit(data)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield {
            "case": f"growth, {n_series} series, {n_cores} core(s)",
            "fit_s": measurement.fit_seconds,
            "predict_s": measurement.predict_seconds,
            "peak_mb": peak_bytes / 1e6,
            "on": machine(*PACKAGES),
        }


def record(row: Row, out: Path) -> None:
    """Print the row, and put it in the results file in place of its case's last one."""
    for name, value in row.items():
        if isinstance(value, float):
            row[name] = float(f"{value:.4g}")
    print("  ".join(f"{name}={value}" for name, value in row.items() if name != "on"), flush=True)
    results = json.loads(out.read_text(encoding="utf-8")) if out.exists() else {}
    case = row.pop("case")
    results[case] = row
    write_json(out, dict(sorted(results.items())))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["cascade", "drcif", "shapelets", "start", "growth"])
    parser.add_argument("--data", nargs="+", default=DEFAULT_DATA)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--out", type=Path, default=RESULTS / "forest_speed.json")
    arguments = parser.parse_args()

    if arguments.part == "start":
        rows = [start_up()]
    elif arguments.part == "growth":
        rows = growth(arguments.cores)
    else:
        rows = compare(arguments.part, arguments.data, arguments.cores, arguments.seeds)
    for row in rows:
        record(row, arguments.out)


if __name__ == "__main__":
    main()
