"""The generated tables of docs/forest.md, and the README's figure for the cascade's speed."""

import math
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table

_COMPARISON_COLUMNS = {
    "fit_s": "Fit, s",
    "fit_ratio": "Times faster",
    "predict_s": "Predict, s",
    "predict_ratio": "Times faster",
    "accuracy": "Accuracy",
    "peer_accuracy": "Peer's",
}
_GROWTH_COLUMNS = {
    "fit_s": "Fit, s",
    "predict_s": "Predict, s",
    "peak_mb": "Peak memory of the fit, MB",
}
_FOLD_COLUMNS = {
    "plain_out_of_bag": "Without folds: out-of-bag",
    "plain_held_out": "Held out",
    "folds_out_of_bag": "With folds: out-of-bag",
    "folds_held_out": "Held out",
}
_RARE_COLUMNS = {
    "plain_recall": "No weights: recall",
    "plain_false_alarms": "False alarms",
    "balanced_recall": "Balanced: recall",
    "balanced_false_alarms": "False alarms",
}
_START_ROWS = {
    "first_s": "The first after an install",
    "later_s": "Each later one",
    "later_call_s": "The fit and prediction in it, without the imports",
    "libraries_alone_s": "A process that only imports scikit-learn's trees and starts numba",
}


def _rows_of(part: str) -> dict[str, dict[str, Any]]:
    """The results of one part, by title. Their keys in the file are `PART, DATA, N core(s)`."""
    rows = {}
    for case, row in read_results("forest_speed").items():
        if case.startswith(f"{part}, "):
            _, data, cores = case.split(", ")
            title = f"{data}, two cores" if cores.startswith("2 ") else data
            rows[title] = row
    return rows


def _part_table(part: str, columns: dict[str, str]) -> str:
    rows = []
    for title, row in _rows_of(part).items():
        cells = [f"{row[key]:.3f}" if "accuracy" in key else rough(row[key]) for key in columns]
        rows.append([title, *cells])
    return table(["Data", *columns.values()], rows)


def _mean_table(part: str, columns: dict[str, str]) -> str:
    """A part of forest_scores.json, as means over its seeds."""
    rows = []
    for title, runs in read_results("forest_scores")[part].items():
        rows.append([title, *(f"{mean(run[key] for run in runs):.2f}" for key in columns)])
    return table(["Data", *columns.values()], rows)


def tables() -> dict[Path, dict[str, str]]:
    start = read_results("forest_speed")["start"]
    start_rows = [[title, rough(start[key])] for key, title in _START_ROWS.items()]
    blocks = {
        "cascade": _part_table("cascade", _COMPARISON_COLUMNS),
        "drcif": _part_table("drcif", _COMPARISON_COLUMNS),
        "shapelets": _part_table("shapelets", _COMPARISON_COLUMNS),
        "growth": _part_table("growth", _GROWTH_COLUMNS),
        "folds": _mean_table("folds", _FOLD_COLUMNS),
        "rare": _mean_table("rare", _RARE_COLUMNS),
        "start": table(["Process", "Seconds"], start_rows),
    }
    return {DOCS / "forest.md": blocks}


def headlines() -> list[str]:
    lowest_ratio = min(row["fit_ratio"] for row in _rows_of("cascade").values())
    return [
        f"The cascade forest fits at least {math.floor(lowest_ratio)} times as fast as one built "
        "from scikit-learn, aeon and wildboar."
    ]
