"""Fit and score models, and add each run to the results file."""

import csv
import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from sklearn.metrics import accuracy_score, f1_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.datasets import train_test_splits
from benchmarks.accuracy.models import build_model
from benchmarks.common.machine import processor

COLUMNS = [
    "model",
    "data",
    "seed",
    "accuracy",
    "macro_f1",
    "out_of_bag",
    "layers",
    "view",
    "fit_seconds",
    "predict_seconds",
    "cpu_seconds",
    "machine",
]

Row = dict[str, Any]


class Run(NamedTuple):
    model: str
    data: str
    seed: int


def evaluate(run: Run, n_threads: int) -> list[Row]:
    """A row for each member of an ensemble, named MODEL/MEMBER, and last the model's own row."""
    true_labels = []
    predictions = defaultdict(list)
    seconds: Counter[str] = Counter()
    for train, test in train_test_splits(run.data, run.seed):
        classifier = build_model(run.model, run.seed, n_threads)
        with threadpool_limits(n_threads), warnings.catch_warnings(action="ignore"):
            cpu_start = time.process_time()
            fit_start = time.perf_counter()
            classifier.fit(train)
            predict_start = time.perf_counter()
            probabilities, by_member = classifier.predict_with_members(test)
            seconds["predict_seconds"] += time.perf_counter() - predict_start
            seconds["fit_seconds"] += predict_start - fit_start
            seconds["cpu_seconds"] += time.process_time() - cpu_start

        true_labels.extend(test.y)
        by_name = {f"{run.model}/{member}": values for member, values in by_member.items()}
        by_name[run.model] = probabilities
        for name, values in by_name.items():
            predictions[name].extend(classifier.classes_[values.argmax(axis=1)])

    rows = [
        {
            "model": name,
            "data": run.data,
            "seed": run.seed,
            "accuracy": round(accuracy_score(true_labels, predicted), 5),
            "macro_f1": round(f1_score(true_labels, predicted, average="macro"), 5),
            "machine": _machine(classifier, n_threads),
        }
        for name, predicted in predictions.items()
    ]
    rows[-1] |= {column: round(value, 2) for column, value in seconds.items()}
    rows[-1] |= _fit_details(classifier)
    return rows


def _fit_details(classifier: Any) -> Row:
    """The columns that only some models fill."""
    details = {}
    if hasattr(classifier, "n_layers_"):
        details["layers"] = classifier.n_layers_
        details["out_of_bag"] = round(classifier.layer_scores_[classifier.n_layers_ - 1], 5)
    if getattr(classifier, "view_scores_", None):
        details["view"] = f"{classifier.setup_.view} {classifier.setup_.crop or ''}".strip()
    return details


def _machine(classifier: Any, n_threads: int) -> str:
    """The GPU, if the model has a device option that allows one and there is one; else the CPU."""
    parameters = classifier.get_params()
    devices = [value for name, value in parameters.items() if name.endswith("device")]
    if any(device != "cpu" for device in devices):
        import torch

        if torch.cuda.is_available():
            return processor("cuda")
    return f"{processor()} × {n_threads}"


def _try_evaluate(run: Run, n_threads: int) -> list[Row]:
    """One missing data set, or one run that diverges, must not end hours of other runs."""
    try:
        return evaluate(run, n_threads)
    except (OSError, ValueError, FloatingPointError) as error:
        text = f"{run.model} on {run.data}, seed {run.seed}, failed: {error}"
        print(text, file=sys.stderr, flush=True)
        return []


def run_all(runs: list[Run], out: Path, *, n_jobs: int, minutes: float) -> int:
    """Add to `out` the runs that it lacks, and return how many of them failed."""
    n_threads = max(1, cpu_count() // effective_n_jobs(n_jobs))
    deadline = time.monotonic() + 60 * minutes
    n_failed = 0
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("a+", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if file.tell() == 0:
            writer.writeheader()
        file.seek(0)
        done = {Run(row["model"], row["data"], int(row["seed"])) for row in csv.DictReader(file)}

        # The generator is read as workers become free, so the deadline is checked at each start.
        calls = (
            delayed(_try_evaluate)(run, n_threads)
            for run in runs
            if run not in done and time.monotonic() < deadline
        )
        parallel = Parallel(
            n_jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs"
        )
        for rows in parallel(calls):
            if not rows:
                n_failed += 1
            writer.writerows(rows)
            file.flush()
            for row in rows:
                cells = [f"{name}={value}" for name, value in row.items() if name != "machine"]
                print(*cells, flush=True)
    return n_failed
