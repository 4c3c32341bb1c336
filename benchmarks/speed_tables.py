"""Redraw the docs' tables of speed from the files in benchmarks/results/: python benchmarks/speed_tables.py"""

import json
from pathlib import Path
from statistics import median
from typing import Any

import pages
from pages import table
from sweep import SCALES, ranked
from transform_speed import PEERS


def read(name: str) -> Any:
    return json.loads((Path(__file__).parent / "results" / f"{name}.json").read_text(encoding="utf-8"))


def rough(value: float) -> str:
    """Two figures, or a whole number."""
    return f"{value:,.0f}" if value >= 9.95 else f"{value:#.2g}"


def transforms() -> dict[str, str]:
    results, rows = read("transform_speed.cpu"), []
    for row in results["rows"]:
        ours = row["seconds"]["ours"][1]
        peers = (rough(row["seconds"][name][1] / ours) if name in row["seconds"] else "" for name in PEERS)
        rows.append([row["case"], rough(1e3 * ours), f"{row['seconds']['floor'][1] / ours:.0%}", *peers])
    header = ["Case", "ms", "Share of the floor", "pyts", "Textbook", "compiled", "Resize-first", "compiled"]
    start = f"An import and a first call add {results['start_up_seconds']:.2f} s to importing torch."
    return {"transforms": f"{table(header, rows)}\n\n{start} Machine: {results['machine']}."}


def sweep() -> dict[str, str]:
    results = read("sweep")
    cases = {name: scales for part in results.values() for name, scales in part["cases"].items()}

    def row(name: str) -> list[str]:
        found = (cases[name].get(scale, {}) for scale in SCALES)
        cells = (f"{rough(1e3 * one['ours'])} ms, {rough(one['distance'])}×" if one else "" for one in found)
        return [name, list(cases[name].values())[-1]["shape"], *cells]

    header = ["Case", "Largest input", "Tiny", "Usual", "Ten times that"]
    parts = []
    for name, part in results.items():
        found = [distance for distance, *_ in ranked({name: part}) if distance]
        parts.append([name, len(part["cases"]), *map(rough, (median(found), max(found))), part["machine"]])
    return {
        "parts": table(["Part", "Cases", "Median distance", "Greatest", "Machine"], parts),
        "furthest": table(header, (row(name) for _, name, *_ in ranked(results)[:10])),
        "commands": table(header, (row(name) for name in cases if name.startswith("fusiongaf "))),
    }


def training() -> dict[str, str]:
    results = read("training_speed.cpu")
    steps = (
        [f"`{r['network']}`", r["size"], r["channels"], rough(r["ratio"]), f"{r['imaging_share']:.1%}"]
        for r in results["steps"]
    )
    whole = (
        [
            f"{r['series']} × {r['channels']} × {r['length']}",
            r["size"],
            *(rough(r[name]) for name in ("ratio", "peak_mb", "usual_peak_mb")),
        ]
        for r in results["whole"]
    )
    return {
        "steps": table(
            ["Network", "Size", "Channels", "Stock's time over `fit`'s", "`fuse`'s share of the step"], steps
        ),
        "whole": table(
            ["Series × channels × length", "Size", "The usual way's time over ours", "Peak MB, ours", "Peak MB, usual"],
            whole,
        ),
    }


def loading() -> dict[str, str]:
    results, files = read("load_speed"), []
    for suffix in (".ts", ".tsv"):
        for large in (False, True):
            rows = [
                row for row in results["files"] if row["file"].endswith(suffix) and (row["megabytes"] >= 0.3) == large
            ]
            sizes, ratios = ([row[name] for row in rows] for name in ("megabytes", "ratio"))
            figures = map(rough, (min(ratios), median(ratios), max(ratios)))
            files.append([f"`{suffix}`, {rough(min(sizes))} to {rough(max(sizes))} MB", len(rows), *figures])
    recordings = (
        [row["sensors"], *(rough(row[name]) for name in ("megabytes", "seconds", "array_mb", "peak_over_array"))]
        for row in results["recordings"]
    )
    return {
        "files": table(["Files", "Count", "Lowest", "Median", "Highest"], files),
        "recordings": table(
            ["Sensors", "File, MB", "Seconds", "Readings, MB", "Peak memory over readings"], recordings
        ),
    }


def forests() -> dict[str, str]:
    results = read("forest_speed")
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


def search() -> dict[str, str]:
    means, race = read("search_speed.regret")["means"], read("search_speed.cpu")
    rows = ([count, *(f"{means[f'{who}_regret_{count}']:.4f}" for who in ("search", "random"))] for count in (10, 30))
    spent = f"Ax and the search's own bookkeeping took {rough(means['search_seconds_a_trial'])} s a trial."
    return {
        "regret": table(["Trials", "Mean regret", "Random search's"], rows) + f"\n\n{spent}",
        "race": f"The search was {rough(race['ratio'])} times as fast.",
    }


def tables() -> dict[Path, dict[str, str]]:
    found = {
        "speed": transforms() | sweep(),
        "training": training(),
        "data": loading(),
        "forest": forests(),
        "search": search(),
    }
    return {pages.DOCS / f"{name}.md": own for name, own in found.items()}


if __name__ == "__main__":
    for page, own in tables().items():
        pages.publish(page, own)
