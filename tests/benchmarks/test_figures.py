"""The docs' tables are what the scripts make of the results files."""

import pytest

import fusiongaf
from benchmarks.common import pages
from benchmarks.tables import blocks_by_page
from fusiongaf.cli import app

TABLES = blocks_by_page()


@pytest.mark.parametrize("page", TABLES, ids=lambda page: page.name)
def test_each_table_is_current(page):
    text = page.read_text(encoding="utf-8")
    assert [name for name in TABLES[page] if f"<!-- {name} -->" not in text] == []
    assert text == pages.filled(page, TABLES[page])


def test_the_sweep_has_timed_every_public_name_and_command():
    timed = " ".join(name for part in pages.read_results("sweep").values() for name in part["cases"])
    commands = [f"fusiongaf {command.callback.__name__}" for command in app.registered_commands]
    assert [name for name in (*fusiongaf.__all__, *commands) if name not in timed] == ["Dataset"]
