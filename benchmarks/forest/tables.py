"""The generated tables of docs/forest.md that come from this folder's benchmarks."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table


def _blocks() -> dict[str, str]:
    results = read_results("forest_speed")
    cases = {tuple(case.split(", ")): row for case, row in results.items()}

    def part(name: str, columns: dict[str, str]) -> str:
        def cell(row: dict[str, float], key: str) -> str:
            return f"{row[key]:.3f}" if "accuracy" in key else rough(row[key])

        found = ((case, row) for case, row in cases.items() if case[0] == name)
        rows = (
            [case[1] + ", two cores" * case[2].startswith("2"), *(cell(row, key) for key in columns)]
            for case, row in found
        )
        return table(["Data", *columns.values()], rows)

    race = {"fit_s": "Fit, s", "fit_ratio": "Times faster", "predict_s": "Predict, s", "predict_ratio": "Times faster"}
    race |= {"accuracy": "Accuracy", "peer_accuracy": "Peer's"}
    starts = {
        "first_s": "The first after an install",
        "later_s": "Each later one",
        "later_call_s": "The fit and prediction in it, without the imports",
        "libraries_alone_s": "A process that only imports scikit-learn's trees and starts numba",
    }
    return {name: part(name, race) for name in ("cascade", "drcif", "shapelets")} | {
        "growth": part(
            "growth", {"fit_s": "Fit, s", "predict_s": "Predict, s", "peak_mb": "Peak memory of the fit, MB"}
        ),
        "start": table(
            ["Process", "Seconds"], ([title, rough(results["start"][key])] for key, title in starts.items())
        ),
    }


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "forest.md": _blocks()}
