"""The generated tables of docs/training.md and docs/long-series.md."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.common.pages import DOCS, RESULTS, read_results, rough, table


def _step_table() -> str:
    header = [
        "Network",
        "Size",
        "Channels",
        "ms a step",
        "Gain from bfloat16",
        "Gain over stock Lightning",
        "Imaging's share",
    ]
    rows = [
        [
            f"`{row['network']}`",
            row["size"] or "",
            row["channels"],
            rough(row["ms"]),
            rough(row["float32_ms"] / row["ms"]) if "float32_ms" in row else "",
            rough(row["ratio"]),
            f"{row['imaging_share']:.1%}" if "imaging_share" in row else "",
        ]
        for row in read_results("training_speed.cpu")["steps"]
    ]
    return table(header, rows)


def _job_table() -> str:
    header = [
        "Series × channels × length",
        "Size",
        "Gain over the usual way",
        "Peak MB, ours",
        "Peak MB, usual",
    ]
    rows = [
        [
            f"{row['series']} × {row['channels']} × {row['length']}",
            row["size"],
            *(rough(row[name]) for name in ("ratio", "peak_mb", "usual_peak_mb")),
        ]
        for row in read_results("training_speed.cpu")["whole"]
    ]
    return table(header, rows)


def _ablation(preset: str, column: str) -> dict[str, dict[str, list[str]]]:
    """A column of a preset's results, by variant and set, with a value for each fold."""
    values: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with (RESULTS / "training_ablation.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["preset"] == preset:
                values[row["variant"]][row["data"]].append(row[column])
    return values


def _means(preset: str, column: str) -> dict[str, dict[str, float]]:
    return {
        variant: {data: np.array(folds, float).mean() for data, folds in sets.items()}
        for variant, sets in _ablation(preset, column).items()
    }


def _change_table(preset: str) -> str:
    """Each variant against the first, with the standard error of the change over the sets."""
    accuracies = _means(preset, "accuracy")
    losses = _means(preset, "log_loss")
    baseline = next(iter(accuracies.values()))
    rows = []
    for variant, accuracy in accuracies.items():
        changes = {data: 100 * (accuracy[data] - baseline[data]) for data in baseline}
        values = np.array(list(changes.values()))
        standard_error = values.std(ddof=1) / np.sqrt(len(values))
        worst = min(changes, key=changes.__getitem__)
        rows.append(
            [
                variant.capitalize(),
                f"{100 * np.mean(list(accuracy.values())):.1f}",
                f"{values.mean():+.1f} ± {standard_error:.1f}" if values.any() else "",
                f"{changes[worst]:+.1f}, {worst}" if values.any() else "",
                f"{np.mean(list(losses[variant].values())):.3f}",
            ]
        )
    return table(["Variant", "Accuracy", "Change", "Worst change", "Log loss"], rows)


def _set_table(preset: str, column: str, title: str) -> str:
    """Each variant's accuracy on each set, beside a `column` of the first variant's folds."""
    accuracies = _means(preset, "accuracy")
    notes = next(iter(_ablation(preset, column).values()))
    rows = []
    for data, folds in notes.items():
        cells = [f"{100 * accuracy[data]:.1f}" for accuracy in accuracies.values()]
        rows.append([data, *cells, ", ".join(dict.fromkeys(folds))])
    means = [f"{100 * np.mean(list(accuracy.values())):.1f}" for accuracy in accuracies.values()]
    rows.append(["Mean", *means, ""])
    return table(["Set", *(variant.capitalize() for variant in accuracies), title], rows)


def tables() -> dict[Path, dict[str, str]]:
    return {
        DOCS / "training.md": {
            "steps": _step_table(),
            "whole": _job_table(),
            "levels": _change_table("levels"),
            "warp": _set_table("warp", "warp_share", "`warp_share` in the folds"),
        },
        DOCS / "long-series.md": {
            "antialias": _change_table("antialias"),
            "views": _set_table("views", "view", "Views chosen in the folds"),
        },
    }
