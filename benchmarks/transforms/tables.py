"""The generated tables of docs/speed.md that come from transform_speed.py and versions.py."""

from pathlib import Path
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table
from benchmarks.transforms import PEERS, PYTS, RESIZE_FIRST_COMPILED
from benchmarks.transforms.report import median_seconds, times_ours

PEER_TITLES = ["pyts", "Textbook", "compiled", "Resize-first", "compiled"]


def _cells(row: dict[str, Any]) -> list[str]:
    milliseconds = rough(1e3 * median_seconds(row, "ours"))
    floor_share = f"{times_ours(row, 'floor'):.0%}"
    peers = [rough(times_ours(row, name)) if name in row["seconds"] else "" for name in PEERS]
    return [row["case"], milliseconds, floor_share, *peers]


def _versions() -> str:
    results = read_results("transform_speed.versions")
    names = [name for name in results["rows"][0]["seconds"] if name != "other"]
    header = ["Case"]
    for name in names:
        header += [f"{name}, µs", "Speed-up"]
    rows = []
    for row in results["rows"]:
        seconds = row["seconds"]
        cells = [row["case"]]
        for name in names:
            cells += [rough(1e6 * seconds[name]), f"{seconds['other'] / seconds[name]:.2f}"]
        rows.append(cells)
    return f"{table(header, rows)}\n\nMachine: {results['machine']}."


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("transform_speed.cpu")
    header = ["Case", "ms", "Share of the floor", *PEER_TITLES]
    speeds = table(header, map(_cells, results["rows"]))
    note = (
        f"An import and a first call add {results['start_up_seconds']:.2f} s to importing torch. "
        f"Machine: {results['machine']}."
    )
    blocks = {"transforms": f"{speeds}\n\n{note}", "versions": _versions()}
    return {DOCS / "speed.md": blocks}


def headlines() -> list[str]:
    # The cases of `fuse` are named by their shape, and those of other transforms by a word.
    rows = [row for row in read_results("transform_speed.cpu")["rows"] if row["case"][0] == "("]

    def speed_ups(peer: str) -> str:
        ratios = [times_ours(row, peer) for row in rows if peer in row["seconds"]]
        return f"{rough(min(ratios))} to {rough(max(ratios))}"

    return [
        f"On a CPU, `fuse` runs {speed_ups(PYTS)} times as fast as pyts, and "
        f"{speed_ups(RESIZE_FIRST_COMPILED)} times as fast as the same method under "
        "`torch.compile` ([speed](docs/speed.md))."
    ]
