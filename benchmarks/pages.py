"""Markdown tables, and the places in the docs that hold them."""

import re
from collections.abc import Iterable
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def filled(page: Path, tables: dict[str, str]) -> str:
    """The page's text, with each table between its `<!-- NAME -->` and the next `<!-- end -->`."""
    pattern = re.compile(rf"<!-- ({'|'.join(tables)}) -->.*?<!-- end -->", re.DOTALL)
    return pattern.sub(
        lambda found: f"<!-- {found[1]} -->\n{tables[found[1]]}\n<!-- end -->", page.read_text(encoding="utf-8")
    )


def publish(page: Path, tables: dict[str, str]) -> None:
    page.write_text(filled(page, tables), encoding="utf-8")
