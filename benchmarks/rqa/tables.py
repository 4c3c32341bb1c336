"""The generated table of docs/rqa.md."""

from pathlib import Path
from typing import Any

from benchmarks.common.pages import DOCS, read_results, rough, table

PEERS = ("AccRQA", "pyunicorn")


def _speed_up(row: dict[str, Any]) -> float:
    seconds = row["seconds"]
    return min(seconds[name] for name in PEERS) / seconds["ours"]


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("rqa_speed")
    header = ["Case", "`rqa`, ms", 'With `"point"`, ms']
    header += [f"{name}, ms" for name in PEERS]
    header.append("Times as fast as the faster peer")
    rows = []
    for row in results["rows"]:
        milliseconds = [rough(1e3 * row["seconds"][name]) for name in ("ours", "point", *PEERS)]
        rows.append([row["case"], *milliseconds, rough(_speed_up(row))])
    long = results["long"]
    note = (
        f"One series of {long['samples']:,} samples takes {rough(long['seconds'])} s, and "
        f"{rough(long['added_bytes'] / 1e6)} MB beyond its input. Machine: {results['machine']}."
    )
    return {DOCS / "rqa.md": {"speed": f"{table(header, rows)}\n\n{note}"}}


def headlines() -> list[str]:
    ratios = [_speed_up(row) for row in read_results("rqa_speed")["rows"]]
    return [
        f"[`rqa`](docs/rqa.md) measures recurrence plots {rough(min(ratios))} to "
        f"{rough(max(ratios))} times as fast as the faster of AccRQA and pyunicorn."
    ]
