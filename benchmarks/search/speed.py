"""Measure the size search: its regret against random search, Ax's own time, and its speed against the usual way.

    python -m benchmarks.search.speed regret [--seeds 20] [--out results.json]
    python -m benchmarks.search.speed speed [--data OSULeaf] [--network densenet121] [--trials 30] [--out results.json]

`regret` adds to its results file seed by seed, and passes over the seeds that the file already has.
`speed` needs pyts, and finds its data set as `fusiongaf.load` does.
"""

import argparse
import json
import math
import statistics
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator

from benchmarks.common.machine import machine
from fusiongaf.data import encode_labels, hold_out, load
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.search import SizeSearch
from fusiongaf.storage import write_json
from fusiongaf.training.recipes import settle

SIZES = np.arange(32, 129)
NOISE = 0.01
SHAPES = ("hill", "two hills", "rise and fall", "plateau")
RANDOM_SEARCHES = 2000


def objective(seed: int) -> np.ndarray:
    """The true score at each size: one of four shapes, placed at random, from 0.8 at worst to 0.9 at best."""
    random = np.random.default_rng(seed)
    peak, other = random.uniform(32, 128, 2)
    width = random.uniform(10, 30)
    hill = np.exp(-(((SIZES - peak) / width) ** 2))
    curve = {
        "hill": hill,
        "two hills": np.maximum(hill, 0.6 * np.exp(-(((SIZES - other) / width) ** 2))),
        "rise and fall": -np.abs(SIZES - peak) * np.where(peak > SIZES, 1, 0.4),
        "plateau": np.tanh((SIZES - peak) / width) - (SIZES - 32) / 200,
    }[SHAPES[seed % len(SHAPES)]]
    return 0.8 + 0.1 * (curve - curve.min()) / np.ptp(curve)


class Synthetic(BaseEstimator):
    """Fits nothing, and scores the objective plus noise."""

    def __init__(self, size: int = 64, seed: int = 0) -> None:
        self.size, self.seed = size, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def score(self, X: Any, y: Any = None) -> float:
        return objective(self.seed)[self.size - 32] + np.random.default_rng([self.seed, self.size]).normal(0, NOISE)


def regret_of(seed: int) -> dict[str, Any]:
    """The first 10 of 30 trials are those of a search of 10. Random search's regret is a mean over many draws."""
    began = time.perf_counter()
    search = SizeSearch(Synthetic(seed=seed), trials=30, random_state=seed, verbose=False).fit(np.zeros((10, 2)))
    seconds = time.perf_counter() - began - search.trials_["seconds"].sum()
    truth = objective(seed)
    seen = np.array([Synthetic(size, seed).score(None) for size in SIZES])
    draws = np.random.default_rng(seed).random((RANDOM_SEARCHES, len(SIZES))).argsort(axis=1)
    row: dict[str, Any] = {"seed": seed, "shape": SHAPES[seed % len(SHAPES)], "search_seconds_a_trial": seconds / 30}
    for count in (10, 30):
        for name, tried in (("search", search.trials_["size"].to_numpy()[None] - 32), ("random", draws)):
            chosen = np.take_along_axis(tried, seen[tried[:, :count]].argmax(axis=1)[:, None], axis=1)
            row[f"{name}_regret_{count}"] = float(truth.max() - truth[chosen].mean())
    return row


def regret(arguments: argparse.Namespace) -> dict[str, Any]:
    out = arguments.out
    rows = json.loads(out.read_text())["seeds"] if out and out.exists() else []
    for seed in range(len(rows), arguments.seeds):
        rows.append(regret_of(seed))
        if out:
            write_json(out, {"seeds": rows})
    means = {name: statistics.mean(row[name] for row in rows) for name in rows[0] if name not in ("seed", "shape")}
    return {"noise": NOISE, "means": means, "seeds": rows}


def speed(arguments: argparse.Namespace) -> dict[str, Any]:
    """The usual way is timed at a few of the sizes that the search tried, for the same steps, and scaled to all."""
    from benchmarks.training.stock import fit_and_predict

    split = load(arguments.data).train
    classifier = FusionClassifier(arguments.network, epochs=arguments.epochs, pretrained=arguments.pretrained)
    began = time.perf_counter()
    search = SizeSearch(classifier, tuple(arguments.bounds), arguments.trials, random_state=0, refit=False).fit(split)
    ours = time.perf_counter() - began

    parts, codes = hold_out(split, random_state=0), encode_labels(split.y)[1]
    fit_and_predict(settle("cnn", 1, 2), split.X[:2, :1], np.arange(2), split.X[:2, :1], 1, False)  # pyts compiles
    per_epoch = math.ceil(len(parts.train) / 32)
    sizes, usual = np.sort(search.trials_["size"]), []
    for size in sizes[((np.arange(arguments.timed) + 0.5) * len(sizes) / arguments.timed).astype(int)].tolist():
        setup = classifier.set_params(size=size)._settle(split.shape[1], codes.max() + 1, split.shape[2])
        steps = per_epoch * (arguments.epochs or setup.epochs(per_epoch))
        began = time.perf_counter()
        fit_and_predict(
            setup, split.X[parts.train], codes[parts.train], split.X[parts.test], steps, arguments.pretrained
        )
        usual.append({"size": size, "steps": steps, "seconds": time.perf_counter() - began})
    scaled = len(sizes) * statistics.mean(trial["seconds"] for trial in usual)
    return {
        **{"data": arguments.data, "network": arguments.network, "sizes": sizes, "search_seconds": ours},
        **{"usual_trials_timed": usual, "usual_seconds_scaled": scaled, "ratio": scaled / ours},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["regret", "speed"])
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--data", default="OSULeaf")
    parser.add_argument("--network", default="densenet121")
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--bounds", type=int, nargs=2, default=[32, 128])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--timed", type=int, default=3, help="trials of the usual way to time")
    arguments = parser.parse_args()
    described = machine("torch", "ax-platform", device="cuda" if torch.cuda.is_available() else "cpu")
    results = {"machine": described} | {"regret": regret, "speed": speed}[arguments.part](arguments)
    print(json.dumps({name: value for name, value in results.items() if name != "seeds"}, indent=2, default=str))
    if arguments.out:
        write_json(arguments.out, results)


if __name__ == "__main__":
    main()
