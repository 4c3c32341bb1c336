import os
from pathlib import Path

import pytest

from fusiongaf.data import archive, load


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test here can reach an archive's host or the user's cache."""
    monkeypatch.setenv("FUSIONGAF_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(archive, "RECORD_URL", "offline://{record}")
    monkeypatch.setattr(archive, "ZIP_URL", "offline://{name}")
    monkeypatch.setattr(archive, "UCI_URLS", dict.fromkeys(archive.UCI_URLS, "offline://uci"))
    monkeypatch.setattr(archive, "RETRIES", 0)


@pytest.fixture
def samples():
    folder = Path(os.environ.get("FUSIONGAF_DATA", "none"))
    if not (folder / "index.csv").exists():
        pytest.skip("FUSIONGAF_DATA does not name the folder of sample data")
    return folder


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, load it, and return its one Split."""

    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(path, **options).train

    return read
