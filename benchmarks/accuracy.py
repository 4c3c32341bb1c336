"""Fit models on archive sets and score them on the published test splits.

    python benchmarks/accuracy.py [--models cascade ...] [--data twenty OSULeaf ...] [--seeds 3] [--minutes 10]

Each run adds a row to one CSV file, and a run that is already there is skipped, so the same command resumes.
Sets are read from FUSIONGAF_DATA where that is set, and are otherwise downloaded.
"""

import argparse
import csv
import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import fusiongaf

GROUPS = {
    "twenty": [
        *("Adiac", "ArrowHead", "Beef", "BME", "CBF", "Chinatown", "Coffee", "CricketX"),
        *("DistalPhalanxOutlineCorrect", "ECG200", "GunPoint", "Ham", "ItalyPowerDemand", "Lightning7", "Meat"),
        *("MoteStrain", "SyntheticControl", "Trace", "UMD", "Wine"),
    ],
    "irregular": ["PickupGestureWiimoteZ", "DodgerLoopDay", "MelbournePedestrian"],
    "multivariate": ["BasicMotions", "JapaneseVowels", "Epilepsy", "RacketSports", "ERing", "PenDigits"],
}


def cascade(**options: Any) -> Callable[[int], Any]:
    return lambda seed: fusiongaf.CascadeForestClassifier(random_state=seed, **options)


MODELS: dict[str, Callable[[int], Any]] = {
    "cascade": cascade(),
    "cascade-rf-crf": cascade(forests=("rf", "crf", "rsf", "drcif")),
    "shapelets": lambda seed: fusiongaf.ShapeletForestClassifier(random_state=seed),
    "drcif": lambda seed: fusiongaf.DrCIFClassifier(random_state=seed),
    "proximity": lambda seed: fusiongaf.ProximityForestClassifier(random_state=seed),
}
"""From a seed to an unfitted classifier. Rows are kept by name, so a model that changes needs its rows removed."""

COLUMNS = ["model", "data", "seed", "accuracy", "out_of_bag", "layers", "fit_seconds", "predict_seconds", "cores"]


def read(name: str) -> Any:
    if folder := os.environ.get("FUSIONGAF_DATA"):
        for path in Path(folder).glob(f"*/{name}.zip"):
            return fusiongaf.load(path)
        raise FileNotFoundError(f"there is no {name}.zip in a folder of {folder}.")
    return fusiongaf.load(name)


def run(model: str, data: str, seed: int) -> dict[str, Any]:
    dataset, classifier = read(data), MODELS[model](seed)
    start = time.perf_counter()
    classifier.fit(dataset.train)
    fitted = time.perf_counter()
    row = {"model": model, "data": data, "seed": seed, "accuracy": round(classifier.score(dataset.test), 5)}
    row |= {"fit_seconds": round(fitted - start, 2), "predict_seconds": round(time.perf_counter() - fitted, 3)}
    if layers := getattr(classifier, "n_layers_", None):
        row |= {"out_of_bag": round(classifier.layer_scores_[layers - 1], 5), "layers": layers}
    return row | {"cores": os.cpu_count()}


def summarize(results: pl.DataFrame) -> None:
    """Each set's mean over seeds, then each model's means over sets, with the least and most of any one seed."""
    figures = pl.col("accuracy", "out_of_bag", "fit_seconds").cast(float)
    by_seed = results.group_by("model", "seed").agg(figures.mean(), sets=pl.len()).sort("model")
    spread = {"least": pl.col("accuracy").min(), "most": pl.col("accuracy").max(), "sets": pl.col("sets").min()}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, float_precision=4, tbl_hide_dataframe_shape=True):
        print(results.pivot("model", index="data", values="accuracy", aggregate_function="mean"))
        print(by_seed.group_by("model", maintain_order=True).agg(figures.mean(), **spread, seeds=pl.len()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["cascade"])
    parser.add_argument("--data", nargs="+", default=["twenty"], help=f"archive sets, or {', '.join(GROUPS)}")
    parser.add_argument("--seeds", type=int, default=3, help="run this many, from 0")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start no run after this long")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "results" / "accuracy.csv")
    arguments = parser.parse_args()

    sets = [name for choice in arguments.data for name in GROUPS.get(choice, [choice])]
    deadline = time.monotonic() + 60 * arguments.minutes
    with arguments.out.open("a+", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        file.seek(0)
        done = {(row["model"], row["data"], int(row["seed"])) for row in csv.DictReader(file)}
        for seed, data, model in itertools.product(range(arguments.seeds), sets, arguments.models):
            if (model, data, seed) not in done and time.monotonic() < deadline:
                writer.writerow(row := run(model, data, seed))
                file.flush()
                done.add((model, data, seed))
                print(*(f"{name}={value}" for name, value in row.items()), flush=True)
    asked = pl.col("model").is_in(arguments.models), pl.col("data").is_in(sets), pl.col("seed") < arguments.seeds
    if done:
        summarize(pl.read_csv(arguments.out, infer_schema_length=None).filter(*asked))


if __name__ == "__main__":
    main()
