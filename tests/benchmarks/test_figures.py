"""The docs' tables and the README's figures are what the scripts make of the results files."""

import pkgutil

import pytest

import fusiongaf
from benchmarks.common import pages
from benchmarks.tables import blocks_by_page
from fusiongaf.cli import app

BLOCKS_BY_PAGE = blocks_by_page()


@pytest.mark.parametrize("page", BLOCKS_BY_PAGE, ids=lambda page: page.name)
def test_each_generated_block_is_current(page):
    blocks = BLOCKS_BY_PAGE[page]
    text = page.read_text(encoding="utf-8")
    assert [name for name in blocks if f"<!-- {name} -->" not in text] == []
    assert text == pages.filled(page, blocks), "run python -m benchmarks.tables"


def test_the_sweep_has_timed_every_public_name_and_command():
    parts = pages.read_results("sweep").values()
    timed = " ".join(name for part in parts for name in part["cases"])
    commands = [f"fusiongaf {command.callback.__name__}" for command in app.registered_commands]
    packages = {module.name for module in pkgutil.iter_modules(fusiongaf.__path__) if module.ispkg}
    names = [name for name in fusiongaf.__all__ if name not in packages]
    untimed = {name for name in (*names, *commands) if name not in timed}
    assert untimed == {"Dataset", "UnfamiliarDataWarning"}
