"""The results of transform_speed.py, as a table in the terminal and as a plot."""

from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.transforms import PEERS

LABELS = {"ours": "fusiongaf", "floor": "write floor"}
MARKERS = dict(zip(("ours", "floor", *PEERS), "o|sv^<>", strict=True))


def median_seconds(row: dict[str, Any], name: str) -> float:
    _lower, median, _upper = row["seconds"][name]
    return median


def times_ours(row: dict[str, Any], name: str) -> float:
    """How many times as long as ours a peer, or the floor, takes."""
    return median_seconds(row, name) / median_seconds(row, "ours")


def _peer_cell(row: dict[str, Any], name: str) -> str:
    if name in row["seconds"]:
        return f"{times_ours(row, name):,.1f}"
    return "skipped" if name in row["skipped"] else ""


def show(results: dict[str, Any]) -> None:
    header = ["Case", "µs", "series/s", "GB/s", "Peak MB", "Of floor"]
    table = Table(*header, *(f"× {name}" for name in PEERS), box=None)
    for row in results["rows"]:
        seconds = median_seconds(row, "ours")
        peak_bytes = row["peak_bytes"]
        table.add_row(
            row["case"],
            f"{seconds * 1e6:,.0f}",
            f"{row['series'] / seconds:,.0f}",
            f"{row['bytes'] / seconds / 1e9:,.1f}",
            "" if peak_bytes is None else f"{peak_bytes / 1e6:,.1f}",
            f"{times_ours(row, 'floor'):.0%}",
            *(_peer_cell(row, name) for name in PEERS),
        )

    console = Console(width=170, markup=False)  # a case may be named after a user's file
    console.print(results["machine"])
    console.print(table)
    console.print(f"Import and first call: {results['start_up_seconds']:.3f} s more than torch.")
    skipped = [item for row in results["rows"] for item in row["skipped"].items()]
    for name, reason in dict.fromkeys(skipped):
        console.print(f"Skipped {name}: {reason}.")


def plot(rows: list[dict[str, Any]], title: str, path: Path) -> None:
    """Draw the series a second of each contender, with a line for each row."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 1.6 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for name, marker in MARKERS.items():
        rates = {
            position: row["series"] / median_seconds(row, name)
            for position, row in enumerate(rows)
            if name in row["seconds"]
        }
        if rates:
            label = LABELS.get(name, name)
            axes.scatter(list(rates.values()), list(rates), marker=marker, label=label)
    axes.set(xscale="log", xlabel="series a second", title=title, ylim=(len(rows), -1))
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows], parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)
