"""The generated tables of docs/loading-speed.md."""

from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table

_LARGE_MEGABYTES = 0.3
_CLOCKS = {
    "wall": "The times are wall-clock times.",
    "cpu": "The times are CPU times, added up over both cores (`--cpu-time`), since the machine "
    "was busy with other work. Polars reads on both cores, so an idle machine waits less.",
}


def _files(results: list[dict[str, Any]]) -> str:
    lines = []
    for suffix in (".ts", ".tsv"):
        of_format = [row for row in results if row["file"].endswith(suffix)]
        for large in (False, True):
            rows = [row for row in of_format if (row["megabytes"] >= _LARGE_MEGABYTES) == large]
            sizes = [row["megabytes"] for row in rows]
            ratios = [row["ratio"] for row in rows]
            name = f"`{suffix}`, {rough(min(sizes))} to {rough(max(sizes))} MB"
            lines.append([name, len(rows), *map(rough, (min(ratios), median(ratios), max(ratios)))])
    return table(["Files", "Count", "Lowest", "Median", "Highest"], lines)


def _recordings(results: list[dict[str, Any]]) -> str:
    figures = ("megabytes", "seconds", "array_mb", "peak_over_array")
    lines = [[row["sensors"], *(rough(row[name]) for name in figures)] for row in results]
    header = ["Sensors", "File, MB", "Seconds", "Readings, MB", "Peak memory over readings"]
    return table(header, lines)


def _frames(results: list[dict[str, Any]]) -> str:
    figures = ("seconds", "array_mb", "peak_over_array")
    lines = [[row["library"], *(rough(row[name]) for name in figures)] for row in results]
    return table(["Frame", "Seconds", "Readings, MB", "Added memory over readings"], lines)


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("load_speed")
    blocks = {
        "clock": _CLOCKS[results["clock"]],
        "files": _files(results["files"]),
        "recordings": _recordings(results["recordings"]),
        "frames": _frames(results["frames"]),
    }
    return {DOCS / "loading-speed.md": blocks}
