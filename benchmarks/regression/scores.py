"""The regressor's test error and time, beside those of aeon's MiniRocket regressor.

    python -m benchmarks.regression.scores [TASK ...]

A TASK is any part of a task's name. The results of the other tasks are kept. It needs aeon.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from aeon.regression.convolution_based import MiniRocketRegressor
from sklearn.dummy import DummyRegressor
from sklearn.metrics import root_mean_squared_error

import fusiongaf
from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from benchmarks.regression.tasks import TASKS
from fusiongaf.data import Split, motions, prepare
from fusiongaf.storage import write_json

# aeon's ridge decomposes the whole table of features, which takes many minutes beyond this.
_MAX_SERIES_FOR_AEON = 5000


def run_ours(train: Split, test: Split) -> tuple[np.ndarray, dict[str, Any]]:
    model = fusiongaf.FusionRidgeRegressor(device="cpu", random_state=0, verbose=False).fit(train)
    facts = {"weights": model.block_weights_, "validation_rmse": model.validation_rmse_}
    return model.predict(test), facts


def run_aeon(train: Split, test: Split) -> tuple[np.ndarray, dict[str, Any]]:
    """Each channel is standardised first, since the kernels add channels together."""
    known = prepare(train).X.astype(np.float64)
    mean = known.mean(axis=(0, 2), keepdims=True)
    deviation = known.std(axis=(0, 2), keepdims=True)
    model = MiniRocketRegressor(random_state=0).fit((known - mean) / deviation, train.y)
    return model.predict((prepare(test).X - mean) / deviation), {}


def run_mean(train: Split, test: Split) -> tuple[np.ndarray, dict[str, Any]]:
    return DummyRegressor().fit(train.y, train.y).predict(test.y), {}


MODELS = {"ours": run_ours, "aeon": run_aeon, "mean": run_mean}


def score_task(name: str) -> dict[str, Any]:
    train, test = TASKS[name]()
    result: dict[str, Any] = {"shape": list(train.shape), "tested": len(test)}
    for model, run in MODELS.items():
        if model == "aeon" and len(train) > _MAX_SERIES_FOR_AEON:
            continue
        start = time.perf_counter()
        predictions, facts = run(train, test)
        seconds = time.perf_counter() - start
        rmse = float(root_mean_squared_error(test.y, predictions))
        result[model] = {"rmse": rmse, "seconds": seconds, **facts}
    return result


def warm_up() -> None:
    """Imports and compilation are left out of the times."""
    for channels in (slice(1), slice(None)):
        split = Split(motions(8, 16).X[:, channels], np.arange(8.0))
        for run in MODELS.values():
            run(split, split)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=[""])
    parser.add_argument("--out", type=Path, default=RESULTS / "regression.json")
    arguments = parser.parse_args()
    tasks = json.loads(arguments.out.read_text())["tasks"] if arguments.out.exists() else {}
    warm_up()
    for name in TASKS:
        if any(part in name for part in arguments.tasks):
            tasks[name] = score_task(name)
            print(name, tasks[name], flush=True)
            write_json(arguments.out, {"machine": machine("torch", "aeon"), "tasks": tasks})


if __name__ == "__main__":
    main()
