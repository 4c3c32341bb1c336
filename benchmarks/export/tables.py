"""The generated table of docs/export.md."""

from pathlib import Path
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table

DATA_TITLES = {"har.npz": "Human activity", "cwru": "CWRU bearings"}


def _cells(row: dict[str, Any]) -> list[str]:
    channels, length = row["shape"]
    return [
        row["model"],
        f"{DATA_TITLES.get(row['data'], row['data'])}, {channels} × {length}",
        f"{row['difference']:.0e}",
        rough(row["predict_ms"]),
        rough(row["file_ms"]),
        f"{row['predict_ms'] / row['file_ms']:.1f}×",
        rough(row["megabytes"]),
        rough(row["export_seconds"]),
    ]


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("export")
    header = ["Model", "Data", "Largest difference", "`predict`, ms", "File, ms", "Speed-up"]
    text = table([*header, "MB", "Export, s"], map(_cells, results["rows"]))
    return {DOCS / "export.md": {"export": f"{text}\n\nMeasured on {results['machine']}."}}
