"""The generated tables of docs/ridge.md, and the README's figures for the ridge model."""

from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.accuracy.datasets import GROUPS, expand_groups
from benchmarks.accuracy.results import Results
from benchmarks.common.pages import DOCS, read_results, rough, table

PEERS = ("MiniROCKET", "MultiRocket-Hydra", "HIVE-COTE 2")
GROUP_TITLES = {
    "twenty": "Twenty UCR sets",
    "paper-hard": "The fusion paper's five hard sets",
    "hard": "Seven mostly long UCR sets",
}
OTHER_TITLES = {
    "ElectricDevices": "ElectricDevices, 8926 series",
    "har.npz": "Human activity, macro-F1",
    "cwru": "CWRU bearings, at another load",
    "generated-bearings@1000": "Generated bearings, 1000 samples",
    "generated-bearings@8192": "Generated bearings, 8192 samples",
    "generated-glitches@1000": "A glitch of 4 samples in 1000",
}


def _accuracy(results: Results) -> str:
    rows = []
    for name, title in (GROUP_TITLES | OTHER_TITLES).items():
        data = expand_groups([name])
        score = results.score_cell("ridge", data, "macro_f1" if name == "har.npz" else "accuracy")
        published = [results.published_cell("tsml", peer, data) for peer in PEERS]
        cost = [results.seeds_cell("ridge", data), results.seconds_cell("ridge", data)]
        rows.append([title, score, *published, *cost])
    return table(["Data", "Ridge", *PEERS, "Seeds", "Seconds"], rows)


def _means_by_group(by_set: dict[str, Any], kind: str, key: str) -> list[float]:
    groups = [GROUPS[group] for group in (*GROUP_TITLES, "vibration")]
    return [fmean(by_set[name][kind][key] for name in names) for names in groups]


def _blocks() -> str:
    by_set = read_results("ridge_blocks")
    first = next(iter(by_set.values()))
    rows = []
    for choice in first["accuracy"]:
        means = _means_by_group(by_set, "accuracy", choice)
        rows.append([choice, *(f"{100 * mean:.1f}" for mean in means)])
    for block in first["weights"]:
        means = _means_by_group(by_set, "weights", block)
        rows.append([f"Mean weight of `{block}`", *(f"{mean:.2f}" for mean in means)])
    return table(["Blocks", "Twenty", "Five hard", "Seven long", "Bearings and glitch"], rows)


def _timing_cells(ours: float, aeon: float) -> list[str]:
    return [rough(ours), rough(aeon), f"{aeon / ours:.1f}×"]


def _totals(rows: list[dict[str, Any]]) -> tuple[float, float]:
    return sum(row["ours"] for row in rows), sum(row["aeon"] for row in rows)


def _race(rows: list[dict[str, Any]]) -> str:
    cells = []
    for row in rows:
        channels, length = row["shape"]
        facts = [row["set"], row["series"], channels, length]
        cells.append([*facts, *_timing_cells(row["ours"], row["aeon"])])
    cells.append(["All", "", "", "", *_timing_cells(*_totals(rows))])
    return table(["Set", "Series", "Channels", "Length", "Ours, s", "aeon, s", "Speed-up"], cells)


def _convolutions(rows: list[dict[str, Any]]) -> str:
    cells = [
        [tuple(row["shape"]), *_timing_cells(1e3 * row["ours"], 1e3 * row["aeon"])] for row in rows
    ]
    return table(["Shape", "Ours, ms", "aeon, ms", "Speed-up"], cells)


def _growth(rows: list[dict[str, Any]]) -> str:
    cells = [[f"{row['series']:,}", rough(row["fit"]), f"{row['peak_gb']:.1f}"] for row in rows]
    return table(["Series", "Fit, s", "Peak memory, GB"], cells)


def tables() -> dict[Path, dict[str, str]]:
    speed = read_results("ridge_speed")
    blocks = {
        "accuracy": _accuracy(Results()),
        "blocks": _blocks(),
        "race": _race(speed["race"]["rows"]),
        "convolutions": _convolutions(speed["convolutions"]["rows"]),
        "growth": _growth(speed["growth"]["rows"]),
    }
    return {DOCS / "ridge.md": blocks}


def headlines() -> list[str]:
    results = Results()
    twenty = GROUPS["twenty"]
    accuracy = results.accuracy("ridge", twenty)
    seconds = fmean(results.means_by_seed("ridge", twenty, "cpu_seconds"))
    hive_cote = fmean(results.published_by_set("tsml", "HIVE-COTE 2", twenty).values())
    race = read_results("ridge_speed")["race"]["rows"]
    ours, aeon = _totals(race)
    return [
        f"The default [ridge model](docs/ridge.md) averages {accuracy:.3f} on twenty UCR sets, "
        f"against HIVE-COTE 2's published {hive_cote:.3f}, in {seconds:.1f} s a set on one core. "
        f"Over {len(race)} small sets it fits and predicts {aeon / ours:.1f} times as fast as "
        "aeon's MultiRocket-Hydra."
    ]
