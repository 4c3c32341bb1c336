"""The generated tables of docs/speed.md that come from this folder's benchmarks."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table
from benchmarks.transform_speed import PEERS


def _blocks() -> dict[str, str]:
    results, rows = read_results("transform_speed.cpu"), []
    for row in results["rows"]:
        ours = row["seconds"]["ours"][1]
        peers = (rough(row["seconds"][name][1] / ours) if name in row["seconds"] else "" for name in PEERS)
        rows.append([row["case"], rough(1e3 * ours), f"{row['seconds']['floor'][1] / ours:.0%}", *peers])
    header = ["Case", "ms", "Share of the floor", "pyts", "Textbook", "compiled", "Resize-first", "compiled"]
    start = f"An import and a first call add {results['start_up_seconds']:.2f} s to importing torch."
    return {"transforms": f"{table(header, rows)}\n\n{start} Machine: {results['machine']}."}


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "speed.md": _blocks()}
