"""The generated table of docs/embedding.md."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table

_PEERS = ("teaspoon", "NeuroKit2")


def tables() -> dict[Path, dict[str, str]]:
    results = read_results("embedding_speed")
    lines = []
    for row in results["rows"]:
        ours = row["seconds"]["ours"]
        ratios = [
            rough(row["seconds"][peer] / ours) if peer in row["seconds"] else "" for peer in _PEERS
        ]
        lines.append([f"`{row['function']}`", row["case"], rough(1000 * ours), *ratios])
    header = ["Function", "Input", "Time, ms", *(f"{peer}'s time over ours" for peer in _PEERS)]
    text = f"{table(header, lines)}\n\nMeasured on: {results['machine']}."
    return {DOCS / "embedding.md": {"speed": text}}
