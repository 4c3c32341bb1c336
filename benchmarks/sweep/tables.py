"""The generated tables of docs/speed.md that come from this folder's benchmarks."""

from pathlib import Path
from statistics import median

from benchmarks.common.pages import DOCS, read_results, rough, table
from benchmarks.sweep.timing import SCALES, ranked


def _blocks() -> dict[str, str]:
    results = read_results("sweep")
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


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "speed.md": _blocks()}
