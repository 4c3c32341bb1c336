"""Time the size search against the same trials with pyts and stock Lightning.

    python -m benchmarks.search.speed [--data OSULeaf] [--network densenet121] [--out results.json]

It needs pyts, and finds its data set as `fusiongaf.load` does. The stock way is timed at a few of
the sizes that the search tried, for the same number of steps, and scaled up to all of them.
"""

import argparse
import json
import math
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common.machine import machine
from benchmarks.training.stock import fit_and_predict
from fusiongaf import FusionClassifier, SizeSearch, Split, load
from fusiongaf.data import encode_labels, hold_out
from fusiongaf.storage import write_json
from fusiongaf.training.config import resolve_config

BATCH_SIZE = 32


def time_search(split: Split, arguments: argparse.Namespace) -> tuple[list[int], float]:
    """The sizes that it tried, in order of size, and its seconds."""
    classifier = FusionClassifier(
        arguments.network, epochs=arguments.epochs, pretrained=arguments.pretrained
    )
    search = SizeSearch(
        classifier,
        bounds=tuple(arguments.bounds),
        trials=arguments.trials,
        random_state=0,
        refit=False,
    )
    start = time.perf_counter()
    search.fit(split)
    return sorted(search.trials_["size"]), time.perf_counter() - start


def warm_up_pyts(split: Split) -> None:
    """pyts compiles on its first call, which is left out of the timing."""
    X = split.X[:2, :1]
    config = resolve_config("cnn", n_channels=1, n_classes=2)
    fit_and_predict(config, X, np.arange(2), X, steps=1, pretrained=False)


def time_stock_trial(split: Split, size: int, arguments: argparse.Namespace) -> dict[str, Any]:
    parts = hold_out(split, random_state=0)
    classes, codes = encode_labels(split.y)
    _, n_channels, length = split.shape
    config = resolve_config(
        arguments.network, n_channels=n_channels, n_classes=len(classes), size=size, length=length
    )
    steps_per_epoch = math.ceil(len(parts.train) / BATCH_SIZE)
    steps = steps_per_epoch * (arguments.epochs or config.default_epochs(steps_per_epoch))

    start = time.perf_counter()
    fit_and_predict(
        config,
        split.X[parts.train],
        codes[parts.train],
        split.X[parts.test],
        steps=steps,
        pretrained=arguments.pretrained,
    )
    return {"size": size, "steps": steps, "seconds": time.perf_counter() - start}


def measure(arguments: argparse.Namespace) -> dict[str, Any]:
    split = load(arguments.data).train
    sizes, search_seconds = time_search(split, arguments)

    warm_up_pyts(split)
    # The middle size of each of `timed` equal parts.
    positions = (np.arange(arguments.timed) + 0.5) * len(sizes) / arguments.timed
    timed = [time_stock_trial(split, sizes[int(position)], arguments) for position in positions]
    stock_seconds = len(sizes) * statistics.mean(trial["seconds"] for trial in timed)

    device = "cuda" if torch.cuda.is_available() else "cpu"
    return {
        "machine": machine("torch", "ax-platform", device=device),
        "data": arguments.data,
        "network": arguments.network,
        "sizes": sizes,
        "search_seconds": search_seconds,
        "usual_trials_timed": timed,
        "usual_seconds_scaled": stock_seconds,
        "ratio": stock_seconds / search_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path)
    parser.add_argument("--data", default="OSULeaf")
    parser.add_argument("--network", default="densenet121")
    parser.add_argument("--pretrained", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--bounds", type=int, nargs=2, default=[32, 128])
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--timed", type=int, default=3, help="how many stock trials to time")
    arguments = parser.parse_args()

    results = measure(arguments)
    print(json.dumps(results, indent=2, default=str))
    if arguments.out:
        write_json(arguments.out, results)


if __name__ == "__main__":
    main()
