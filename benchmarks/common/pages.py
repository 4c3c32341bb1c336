"""Results files, Markdown tables, and the marked blocks of the docs that hold those tables."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
README = ROOT / "README.md"
RESULTS = ROOT / "benchmarks" / "results"


def read_results(name: str) -> Any:
    """The content of `benchmarks/results/NAME.json`."""
    return json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))


def rough(value: float) -> str:
    """The value to two significant figures, or as a whole number from 10 up."""
    if value >= 9.95:
        return f"{value:,.0f}"
    return f"{value:#.2g}"


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    """A Markdown table."""
    titles = list(header)
    rule = "|" + "---|" * len(titles)
    return "\n".join([_table_row(titles), rule, *map(_table_row, rows)])


def _table_row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def filled(page: Path, blocks: dict[str, str]) -> str:
    """The page's text, with each block between its `<!-- NAME -->` and the next `<!-- end -->`."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1]
        return f"<!-- {name} -->\n{blocks[name]}\n<!-- end -->"

    names = "|".join(blocks)
    pattern = re.compile(rf"<!-- ({names}) -->.*?<!-- end -->", re.DOTALL)
    return pattern.sub(replacement, page.read_text(encoding="utf-8"))


def publish(page: Path, blocks: dict[str, str]) -> None:
    """Write the blocks into the page."""
    page.write_text(filled(page, blocks), encoding="utf-8")
