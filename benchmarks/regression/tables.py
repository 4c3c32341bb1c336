"""The generated tables of docs/regression.md, and the README's figure for the regressor."""

from pathlib import Path
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table

_HEADLINE_TASK = "Remaining life, step 5"


def _rmse(result: dict[str, Any], model: str) -> str:
    return f"{result[model]['rmse']:#.3g}".rstrip(".") if model in result else "not run"


def _seconds(result: dict[str, Any], model: str) -> str:
    return rough(result[model]["seconds"]) if model in result else ""


def _row(name: str, result: dict[str, Any]) -> list[str]:
    weights = result["ours"]["weights"]
    return [
        name,
        " × ".join(map(str, result["shape"])),
        *(_rmse(result, model) for model in ("ours", "aeon", "mean")),
        *(_seconds(result, model) for model in ("ours", "aeon")),
        f"`{max(weights, key=weights.get)}`",
    ]


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("regression")
    header = ["Task", "Training series", "Ours", "MiniRocket", "Mean"]
    header += ["Ours, s", "MiniRocket, s", "Main block"]
    rows = [_row(name, result) for name, result in results["tasks"].items()]
    text = f"{table(header, rows)}\n\nMeasured on: {results['machine']}."
    return {DOCS / "regression.md": {"scores": text}}


def headlines() -> list[str]:
    result = read_results("regression")["tasks"][_HEADLINE_TASK]
    return [
        f"The [regressor](docs/regression.md) has an RMSE of {_rmse(result, 'ours')} cycles on "
        f"C-MAPSS FD001's remaining life, where aeon's MiniRocket has {_rmse(result, 'aeon')}."
    ]
