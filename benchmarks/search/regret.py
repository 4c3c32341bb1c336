"""Measure the size search's regret against random search, and Ax's own time for each trial.

    python -m benchmarks.search.regret [--seeds 20] [--out results.json]

The results file grows seed by seed, and a second run skips the seeds that it already has.
"""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from benchmarks.common.machine import machine
from fusiongaf import SizeSearch
from fusiongaf.storage import write_json

SMALLEST = 32
LARGEST = 128
SIZES = np.arange(SMALLEST, LARGEST + 1)
NOISE = 0.01
SHAPES = ("hill", "two hills", "rise and fall", "plateau")
TRIAL_COUNTS = (10, 30)
RANDOM_SEARCHES = 2000


def shape_of(seed: int) -> str:
    return SHAPES[seed % len(SHAPES)]


def true_scores(seed: int) -> np.ndarray:
    """The score at each size, from 0.8 at worst to 0.9 at best, with a peak placed at random."""
    rng = np.random.default_rng(seed)
    peak, second_peak = rng.uniform(SMALLEST, LARGEST, 2)
    width = rng.uniform(10, 30)

    def hill(centre: float) -> np.ndarray:
        return np.exp(-(((SIZES - centre) / width) ** 2))

    curves = {
        "hill": hill(peak),
        "two hills": np.maximum(hill(peak), 0.6 * hill(second_peak)),
        "rise and fall": -np.abs(SIZES - peak) * np.where(peak > SIZES, 1, 0.4),
        "plateau": np.tanh((SIZES - peak) / width) - (SIZES - SMALLEST) / 200,
    }
    curve = curves[shape_of(seed)]
    return 0.8 + 0.1 * (curve - curve.min()) / np.ptp(curve)


def noisy_score(seed: int, size: int) -> float:
    noise = np.random.default_rng([seed, size]).normal(0, NOISE)
    return true_scores(seed)[size - SMALLEST] + noise


class SyntheticModel(BaseEstimator):
    """Fits nothing, and scores `noisy_score`."""

    def __init__(self, size: int = 64, seed: int = 0) -> None:
        self.size = size
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def score(self, X: Any, y: Any = None) -> float:
        return noisy_score(self.seed, self.size)


def mean_regret(seed: int, tried: np.ndarray) -> float:
    """Each row of `tried` is one search's sizes. It chooses the size with the best noisy score."""
    truth = true_scores(seed)
    observed = np.array([noisy_score(seed, size) for size in SIZES])
    positions = tried - SMALLEST
    best_trial = observed[positions].argmax(axis=1)
    chosen = positions[np.arange(len(positions)), best_trial]
    return float(truth.max() - truth[chosen].mean())


def measure(seed: int) -> dict[str, Any]:
    """One search serves for every count, since its first 10 trials are a search of 10."""
    n_trials = max(TRIAL_COUNTS)
    model = SyntheticModel(seed=seed)
    search = SizeSearch(model, trials=n_trials, random_state=seed, verbose=False)
    start = time.perf_counter()
    search.fit(np.zeros((10, 2)))
    overhead = time.perf_counter() - start - search.trials_["seconds"].sum()

    searched = search.trials_["size"].to_numpy()[None]
    orders = np.random.default_rng(seed).random((RANDOM_SEARCHES, len(SIZES))).argsort(axis=1)
    row = {"seed": seed, "shape": shape_of(seed), "search_seconds_a_trial": overhead / n_trials}
    for count in TRIAL_COUNTS:
        row[f"search_regret_{count}"] = mean_regret(seed, searched[:, :count])
        row[f"random_regret_{count}"] = mean_regret(seed, SIZES[orders[:, :count]])
    return row


def summarize(rows: list[dict[str, Any]]) -> dict[str, Any]:
    figures = [name for name in rows[0] if name not in ("seed", "shape")]
    return {
        "machine": machine("torch", "ax-platform", device="cpu"),
        "noise": NOISE,
        "means": {name: statistics.mean(row[name] for row in rows) for name in figures},
        "seeds": rows,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()

    rows = []
    if arguments.out and arguments.out.exists():
        rows = json.loads(arguments.out.read_text(encoding="utf-8"))["seeds"]
    for seed in range(len(rows), arguments.seeds):
        rows.append(measure(seed))
        if arguments.out:
            write_json(arguments.out, summarize(rows))
    print(json.dumps(summarize(rows)["means"], indent=2))


if __name__ == "__main__":
    main()
