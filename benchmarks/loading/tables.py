"""The generated tables of docs/data.md that come from this folder's benchmarks."""

from pathlib import Path
from statistics import median

from benchmarks.common.pages import DOCS, read_results, rough, table


def _blocks() -> dict[str, str]:
    results, files = read_results("load_speed"), []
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


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "data.md": _blocks()}
