"""The sweep's generated tables in docs/speed.md."""

from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table
from benchmarks.sweep.timing import SCALES, ranked


def _parts_table(results: dict[str, Any]) -> str:
    rows = []
    for name, part in results.items():
        distances = [case.distance for case in ranked({name: part}) if case.distance]
        figures = [rough(median(distances)), rough(max(distances))]
        rows.append([name, len(part["cases"]), *figures, part["machine"]])
    return table(["Part", "Cases", "Median distance", "Greatest", "Machine"], rows)


def _cases_table(cases: dict[str, Any], names: list[str]) -> str:
    rows = []
    for name in names:
        by_scale = cases[name]
        largest = list(by_scale.values())[-1]
        cells = [_timing_cell(by_scale[scale]) if scale in by_scale else "" for scale in SCALES]
        rows.append([name, largest["shape"], *cells])
    return table(["Case", "Largest input", "Tiny", "Usual", "Ten times that"], rows)


def _timing_cell(row: dict[str, Any]) -> str:
    return f"{rough(1e3 * row['ours'])} ms, {rough(row['distance'])}×"


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("sweep")
    cases = {name: rows for part in results.values() for name, rows in part["cases"].items()}
    furthest = [case.name for case in ranked(results)[:10]]
    commands = [name for name in cases if name.startswith("fusiongaf ")]
    blocks = {
        "parts": _parts_table(results),
        "furthest": _cases_table(cases, furthest),
        "commands": _cases_table(cases, commands),
    }
    return {DOCS / "speed.md": blocks}
