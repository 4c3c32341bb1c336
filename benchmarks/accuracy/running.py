"""Fit any of our models on any data sets, score them, and report them beside the published figures.

    python -m benchmarks.accuracy fields variants --seeds 3 --jobs 4
    python -m benchmarks.accuracy --models cascade cnn,size=48,fields=gasf+rp --data twenty OSULeaf log.csv
    python -m benchmarks.accuracy --report

A model is cascade, shapelets, drcif, proximity, ensemble or a network, followed by any of its arguments.
A data set is whatever `fusiongaf.load` reads, and is scored on its test split or else on a held-out fifth. After it,
    @folds   scores five folds of the training split;
    @rows    cuts windows of 30 at every row, and holds out a random fifth, as the fusion paper does;
    @time    cuts the same windows, and holds out blocks of time;
    @2048    stretches each series to that length.

Each run adds a row to one CSV file. A run that is already there is skipped, so the same command resumes.
"""

import argparse
import csv
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, effective_n_jobs
from sklearn.metrics import f1_score
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.plans import GROUPS, PRESETS, build, sets, trials
from benchmarks.common.machine import processor

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.csv"
COLUMNS = [
    *("model", "data", "seed", "accuracy", "macro_f1", "out_of_bag", "layers", "view"),
    *("fit_seconds", "predict_seconds", "cpu_seconds", "machine"),
]


def run(model: str, data: str, seed: int, threads: int) -> list[dict[str, Any]]:
    """A row for each member of an ensemble, as MODEL/MEMBER, and last the model's own."""
    truth, predicted, spent = [], {}, np.zeros(3)
    for train, test in trials(data, seed):
        classifier = build(model, seed, threads)
        with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
            used, began = time.process_time(), time.perf_counter()
            classifier.fit(train)
            fitted = time.perf_counter()
            labels = {model: classifier.predict(test)}
            spent += fitted - began, time.perf_counter() - fitted, time.process_time() - used
            if hasattr(classifier, "members_"):
                votes = classifier.member_probabilities(test)
                labels = {
                    f"{model}/{name}": classifier.classes_[vote.argmax(1)] for name, vote in votes.items()
                } | labels
        truth.extend(test.y)
        for name, found in labels.items():
            predicted.setdefault(name, []).extend(found)

    torch = sys.modules.get("torch")
    on_gpu = torch and torch.cuda.is_available() and not hasattr(classifier, "cascade_")
    machine = processor("cuda") if on_gpu else f"{processor()} × {threads}"
    rows = [
        {"model": name, "data": data, "seed": seed, "machine": machine}
        | {"accuracy": round(np.mean(np.equal(truth, found)), 5)}
        | {"macro_f1": round(f1_score(truth, found, average="macro"), 5)}
        for name, found in predicted.items()
    ]
    rows[-1] |= dict(zip(("fit_seconds", "predict_seconds", "cpu_seconds"), spent.round(2), strict=True))
    if layers := getattr(classifier, "n_layers_", None):
        rows[-1] |= {"out_of_bag": round(classifier.layer_scores_[layers - 1], 5), "layers": layers}
    if getattr(classifier, "view_scores_", None):
        rows[-1]["view"] = f"{classifier.setup_.view} {classifier.setup_.crop or ''}".strip()
    return rows


def attempt(model: str, data: str, seed: int, threads: int) -> list[dict[str, Any]]:
    """One set that cannot be had, or one run that diverges, must not end a night's work."""
    try:
        return run(model, data, seed, threads)
    except (OSError, ValueError, FloatingPointError) as error:
        print(f"{model} on {data}, seed {seed}, failed: {error}", file=sys.stderr, flush=True)
        return []


def run_all(runs: list[tuple[str, str, int]], out: Path, jobs: int, minutes: float) -> int:
    """Add those runs that `out` lacks, and count the ones that fail."""
    threads, deadline, failed = max(1, cpu_count() // effective_n_jobs(jobs)), time.monotonic() + 60 * minutes, 0
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("a+", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        file.seek(0)
        done = {(row["model"], row["data"], int(row["seed"])) for row in csv.DictReader(file)}
        calls = (delayed(attempt)(*one, threads) for one in runs if one not in done and time.monotonic() < deadline)
        for rows in Parallel(jobs, return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs")(calls):
            writer.writerows(rows)
            file.flush()
            failed += not rows
            for row in rows:
                print(*(f"{name}={value}" for name, value in row.items() if name != "machine"), flush=True)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=", ".join(PRESETS))
    parser.add_argument("--models", nargs="+", help="by default the preset's, or cascade")
    parser.add_argument("--data", nargs="+", help=f"sets, or the groups {', '.join(GROUPS)}; by default twenty")
    parser.add_argument("--seeds", type=int, default=3, help="run this many, from 0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, which share the cores")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no run after this long")
    parser.add_argument("--out", type=Path, default=RESULTS)
    parser.add_argument("--report", action="store_true", help="run nothing, and redraw docs/results.md")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.presets if name not in PRESETS]:
        parser.error(f"there is no preset {unknown[0]!r}; they are {', '.join(PRESETS)}.")

    from benchmarks.accuracy import tables

    if arguments.report:
        tables.publish(arguments.out)
        return
    plans = [(list(PRESETS[name].models.values()), PRESETS[name].data) for name in arguments.presets]
    plans = [
        (arguments.models or models, sets(arguments.data or data))
        for models, data in plans or [(["cascade"], ["twenty"])]
    ]
    pairs = dict.fromkeys((model, name) for models, data in plans for model in models for name in data)
    runs = [(*pair, seed) for seed in range(arguments.seeds) for pair in pairs]
    failed = run_all(runs, arguments.out, arguments.jobs, arguments.minutes)
    for models, data in plans:
        print(tables.overview(arguments.out, models, data), end="\n\n")
    if failed:
        sys.exit(f"{failed} runs failed.")
