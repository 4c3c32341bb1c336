"""Measure training: a step against stock Lightning, and a whole job against pyts.

    python -m benchmarks.training.speed steps [--networks cnn-mha ...] [--steps 200]
    python -m benchmarks.training.speed whole

With `--out results.json`, each row is added to that file as it is measured. `whole` needs pyts.
"""

import argparse
import json
import math
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.common.machine import machine
from benchmarks.training import stock
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.storage import write_json
from fusiongaf.training.recipes import settle

GPU = torch.cuda.is_available()
# Channels, length and size.
STEP_CASES = {"densenet121": (1, 427, 64), "resnet50": (1, 427, 64), "cnn-mha": (9, 128, 64), "cnn": (1, 128, 32)}
# Series, channels, length and size, for one epoch of "cnn" and then a quarter as many predictions.
WHOLE_CASES = [(64, 1, 60, 32), (256, 3, 200, 32), (512, 1, 100, 48), (4096, 1, 100, 48)]


def now() -> float:
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], Any]) -> float:
    began = now()
    work()
    return now() - began


def walks(count: int, channels: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    noise = np.random.default_rng(0).standard_normal((count, channels, length), np.float32)
    return noise.cumsum(axis=2), np.arange(count) % 4


def imaging_seconds(classifier: FusionClassifier, X: np.ndarray) -> float:
    """`fuse` on one batch, as the step calls it: in a graph and to bfloat16 on a GPU."""
    model = classifier.network_
    x, dtype = torch.from_numpy(X[:32]).to(model.gain.device), torch.bfloat16 if GPU else torch.float32

    def paint() -> None:
        for _ in range(20):
            model.images(x, None, dtype)

    paint()
    if GPU:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            paint()
    return statistics.median(seconds_of(graph.replay if GPU else paint) for _ in range(7)) / 20


def step_race(network: str, steps: int) -> dict[str, Any]:
    """Ours is a long `fit` less a short one, which leaves out the set-up. Stock is timed from its third step."""
    channels, length, size = STEP_CASES[network]
    per_epoch = min(steps, 10)
    epochs = math.ceil(steps / per_epoch)
    few = 1 if steps < 150 else 20  # A run of under 200 steps ends with extra work: both must have it, or neither.
    X, y = walks(32 * per_epoch, channels, length)
    classifier = FusionClassifier(network, size, pretrained=False, verbose=False, epochs=1).fit(X, y)
    images = classifier.network_.images(torch.from_numpy(X), None).contiguous()
    ours, theirs = [], []
    for _ in range(3):
        short, long = (seconds_of(lambda n=n: classifier.set_params(epochs=n).fit(X, y)) for n in (few, few + epochs))
        ours.append((long - short) / (epochs * per_epoch))
        times: list[float] = []

        def mark(times: list[float] = times) -> None:
            times.append(now() if len(times) in (2, steps + 2) else math.nan)

        stock.fit(classifier.setup_, images, y, steps + 3, False, mark)
        theirs.append((times[-1] - times[2]) / steps)
    step, usual = statistics.median(ours), statistics.median(theirs)
    return {
        **{"network": network, "size": size, "channels": channels, "steps": steps},
        **{"ms": 1e3 * step, "stock_ms": 1e3 * usual, "ratio": usual / step},
        "imaging_share": imaging_seconds(classifier, X) / step,
    }


def whole_job(ours: bool, count: int, channels: int, length: int, size: int) -> tuple[float, float]:
    """Seconds, and the process's peak memory so far in MB."""
    X, y = walks(count, channels, length)
    began = now()
    if ours:
        FusionClassifier("cnn", size, epochs=1, verbose=False).fit(X, y).predict(X[: count // 4])
    else:
        stock.fit_and_predict(settle("cnn", channels, 4, size), X, y, X[: count // 4], count // 32, False)
    return now() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def steps(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    return (step_race(network, arguments.steps) for network in arguments.networks)


def whole(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Each side has a process of its own, and they take turns. The best of a few leaves out imports and compiling."""
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as ours, ProcessPoolExecutor(1, spawn) as usual:
        for case in WHOLE_CASES:
            rounds = range(2 if case[0] > 1000 else 5)
            runs = np.array(
                [[pool.submit(whole_job, pool is ours, *case).result() for pool in (ours, usual)] for _ in rounds]
            )
            (seconds, usual_seconds), (peak, usual_peak) = runs[..., 0].min(axis=0), runs[-1, :, 1]
            yield dict(zip(("series", "channels", "length", "size"), case, strict=True)) | {
                **{"seconds": seconds, "usual_seconds": usual_seconds, "ratio": usual_seconds / seconds},
                **{"peak_mb": peak, "usual_peak_mb": usual_peak},
            }


def main() -> None:
    parts = {part.__name__: part for part in (steps, whole)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--networks", nargs="+", choices=STEP_CASES, default=list(STEP_CASES))
    parser.add_argument("--steps", type=int, default=300 if GPU else 5)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()
    out = arguments.out
    results = (
        json.loads(out.read_text())
        if out and out.exists()
        else {"machine": machine("torch", "pytorch-lightning", "pyts", device="cuda" if GPU else "cpu")}
    )
    for row in parts[arguments.part](arguments):
        print(
            ", ".join(
                f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}" for name, value in row.items()
            ),
            flush=True,
        )
        results.setdefault(arguments.part, []).append(row)
        if out:
            write_json(out, results)


if __name__ == "__main__":
    main()
