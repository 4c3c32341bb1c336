"""The generated table of docs/speed.md that comes from transform_speed.py."""

from pathlib import Path
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table
from benchmarks.transforms import PEERS
from benchmarks.transforms.report import median_seconds, times_ours

PEER_TITLES = ["pyts", "Textbook", "compiled", "Resize-first", "compiled"]


def _cells(row: dict[str, Any]) -> list[str]:
    milliseconds = rough(1e3 * median_seconds(row, "ours"))
    floor_share = f"{times_ours(row, 'floor'):.0%}"
    peers = [rough(times_ours(row, name)) if name in row["seconds"] else "" for name in PEERS]
    return [row["case"], milliseconds, floor_share, *peers]


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("transform_speed.cpu")
    header = ["Case", "ms", "Share of the floor", *PEER_TITLES]
    speeds = table(header, map(_cells, results["rows"]))
    note = (
        f"An import and a first call add {results['start_up_seconds']:.2f} s to importing torch. "
        f"Machine: {results['machine']}."
    )
    return {DOCS / "speed.md": {"transforms": f"{speeds}\n\n{note}"}}
