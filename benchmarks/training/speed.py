"""Measure training: a step against stock Lightning, and a whole job against pyts.

    python -m benchmarks.training.speed steps [--networks cnn-mha ...] [--steps 100]
    python -m benchmarks.training.speed whole

With `--out FILE`, each row is saved as it is measured, in place of an earlier row of its case.
`steps` uses a CUDA GPU if there is one, and downloads nothing. `whole` needs pyts.
"""

import argparse
import json
import math
import multiprocessing
import resource
import statistics
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks.common.machine import machine
from benchmarks.training import stock
from fusiongaf.data import Split
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.storage import write_json
from fusiongaf.training.batches import SeriesSet
from fusiongaf.training.checkpoint import TrainConfig
from fusiongaf.training.config import ModelConfig, resolve_config
from fusiongaf.training.devices import find_device
from fusiongaf.training.graph import CaptureWarning
from fusiongaf.training.trainer import Trainer

GPU = torch.cuda.is_available()
CLASSES = 4
# On a GPU, three eager steps and the capture come first.
WARM_UP_STEPS = 5 if GPU else 1


class StepCase(NamedTuple):
    channels: int
    length: int
    size: int


class JobCase(NamedTuple):
    """One epoch of "cnn", and then predictions for a quarter as many series."""

    series: int
    channels: int
    length: int
    size: int


STEP_CASES = {
    "cnn": StepCase(channels=1, length=128, size=32),
    "cnn-mha": StepCase(channels=9, length=128, size=64),
    "densenet121": StepCase(channels=1, length=427, size=64),
    "resnet50": StepCase(channels=1, length=427, size=64),
    "inception-time": StepCase(channels=1, length=128, size=64),
}
JOB_CASES = [
    JobCase(series=64, channels=1, length=60, size=32),
    JobCase(series=256, channels=3, length=200, size=32),
    JobCase(series=512, channels=1, length=100, size=48),
    JobCase(series=4096, channels=1, length=100, size=48),
]
# The columns that tell a part's rows apart.
CASE_COLUMNS = {"steps": ["network"], "whole": list(JobCase._fields)}


def now() -> float:
    if GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable[[], Any]) -> float:
    started = now()
    work()
    return now() - started


def random_walks(count: int, channels: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    noise = np.random.default_rng(0).standard_normal((count, channels, length), np.float32)
    return noise.cumsum(axis=2), np.arange(count) % CLASSES


class StepTimer:
    """Called once in each step. It times `steps` of them, after the warm-up.

    On a GPU it waits for the device only at the first and the last, and gives the mean.
    On a CPU it gives the median, which other programs disturb less.
    """

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.needed_calls = WARM_UP_STEPS + steps + 1
        self.calls = 0
        self.times: list[float] = []

    def __call__(self) -> None:
        timed = self.calls - WARM_UP_STEPS
        self.calls += 1
        if timed in (0, self.steps) or (not GPU and 0 < timed < self.steps):
            self.times.append(now())

    @property
    def seconds(self) -> float:
        if GPU:
            return (self.times[-1] - self.times[0]) / self.steps
        return float(np.median(np.diff(self.times)))


def time_our_step(
    config: ModelConfig, X: np.ndarray, y: np.ndarray, steps: int, float32: bool = False
) -> tuple[float, Trainer]:
    """Seconds a step in the loop of `fit`: gathering, augmenting and imaging included."""
    timer = StepTimer(steps)

    class TimedSeries(SeriesSet):
        def take(self, rows: torch.Tensor) -> Any:
            if running:
                timer()
            return super().take(rows)

    steps_per_epoch = len(X) // stock.BATCH_SIZE
    train_config = TrainConfig(
        pretrained=False,
        epochs=math.ceil(timer.needed_calls / steps_per_epoch),
        batch_size=stock.BATCH_SIZE,
        class_weight=(1.0,) * CLASSES,
        seed=0,
    )
    running = False
    trainer = Trainer(config, train_config, TimedSeries(Split(X), y), find_device("auto"))
    if float32:
        trainer.use_bfloat16 = False
    running = True
    # A step that fell back to running eagerly must not pass for a graphed one.
    with warnings.catch_warnings(action="error", category=CaptureWarning):
        trainer.run(graphed=GPU, verbose=False)
    return timer.seconds, trainer


def time_imaging(trainer: Trainer, X: np.ndarray) -> float:
    """Seconds to smooth and fuse one batch as the step does it, in a graph on a GPU."""
    repeats = 20
    x = torch.from_numpy(X[: stock.BATCH_SIZE]).to(trainer.device)
    dtype = torch.bfloat16 if trainer.use_bfloat16 else torch.float32

    def make_images() -> None:
        for _ in range(repeats):
            trainer.model.images(x, None, dtype)

    make_images()
    work = make_images
    if GPU:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            make_images()
        work = graph.replay
    return statistics.median(seconds_of(work) for _ in range(7)) / repeats


def measure_step(network: str, steps: int) -> dict[str, Any]:
    case = STEP_CASES[network]
    batches = 10 if GPU else 1
    X, y = random_walks(batches * stock.BATCH_SIZE, case.channels, case.length)
    config = resolve_config(network, case.channels, CLASSES, case.size, length=case.length)
    seconds, trainer = time_our_step(config, X, y, steps)
    row: dict[str, Any] = {
        "network": network,
        "size": case.size if config.imaged else None,
        "channels": case.channels,
        "steps": steps,
        "bfloat16": trainer.use_bfloat16,
        "ms": 1e3 * seconds,
    }
    inputs = torch.from_numpy(X)
    if config.imaged:
        row["imaging_share"] = time_imaging(trainer, X) / seconds
        inputs = trainer.model.images(inputs, None).contiguous()
    if trainer.use_bfloat16 and not GPU:
        float32_seconds, _ = time_our_step(config, X, y, steps, float32=True)
        row["float32_ms"] = 1e3 * float32_seconds
    timer = StepTimer(steps)
    stock.fit(config, inputs, y, timer.needed_calls, pretrained=False, on_step=timer)
    return row | {"stock_ms": 1e3 * timer.seconds, "ratio": timer.seconds / seconds}


def run_job(case: JobCase, ours: bool) -> tuple[float, float]:
    """Its seconds, and the process's peak memory so far in MB."""
    X, y = random_walks(case.series, case.channels, case.length)
    new = X[: case.series // 4]
    started = now()
    if ours:
        FusionClassifier("cnn", case.size, epochs=1, verbose=False).fit(X, y).predict(new)
    else:
        config = resolve_config("cnn", case.channels, CLASSES, case.size)
        steps = case.series // stock.BATCH_SIZE
        stock.fit_and_predict(config, X, y, new, steps=steps, pretrained=False)
    return now() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def measure_job(case: JobCase, our_process: Executor, usual_process: Executor) -> dict[str, Any]:
    """The two sides take turns. The best of a few runs leaves out imports and compiling."""
    our_times = []
    usual_times = []
    for _ in range(2 if case.series > 1000 else 5):
        seconds, our_peak = our_process.submit(run_job, case, ours=True).result()
        our_times.append(seconds)
        seconds, usual_peak = usual_process.submit(run_job, case, ours=False).result()
        usual_times.append(seconds)
    return case._asdict() | {
        "seconds": min(our_times),
        "usual_seconds": min(usual_times),
        "ratio": min(usual_times) / min(our_times),
        "peak_mb": our_peak,
        "usual_peak_mb": usual_peak,
    }


def save_row(path: Path, part: str, row: dict[str, Any]) -> None:
    results = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    device = "cuda" if GPU else "cpu"
    results["machine"] = machine("torch", "pytorch-lightning", "pyts", device=device)
    others = [
        other
        for other in results.get(part, [])
        if any(other[column] != row[column] for column in CASE_COLUMNS[part])
    ]
    results[part] = [*others, row]
    write_json(path, results)


def format_value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=CASE_COLUMNS)
    parser.add_argument("--networks", nargs="+", choices=STEP_CASES, default=list(STEP_CASES))
    parser.add_argument("--steps", type=int, default=100 if GPU else 3)
    parser.add_argument("--out", type=Path)
    arguments = parser.parse_args()

    failures = 0
    with ExitStack() as stack:
        if arguments.part == "steps":
            cases = [partial(measure_step, name, arguments.steps) for name in arguments.networks]
        else:
            spawn = multiprocessing.get_context("spawn")
            processes = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(2)]
            cases = [partial(measure_job, case, *processes) for case in JOB_CASES]
        for measure in cases:
            try:
                row = measure()
            except Exception:  # One case's failure must not cost the others' results.
                traceback.print_exc()
                failures += 1
                continue
            cells = [f"{name} {format_value(value)}" for name, value in row.items()]
            print(", ".join(cells), flush=True)
            if arguments.out:
                save_row(arguments.out, arguments.part, row)
    if failures:
        sys.exit(f"{failures} cases failed.")


if __name__ == "__main__":
    main()
