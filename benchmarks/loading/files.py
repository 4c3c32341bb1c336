"""The files that the loading benchmark reads."""

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

# Series, channels and steps.
SHAPES = [
    (30, 1, 24),
    (200, 1, 400),
    (100, 1, 20_000),
    (50_000, 1, 50),
    (8000, 1, 1000),
    (300, 6, 100),
    (2000, 9, 500),
]


def generated_files(folder: Path) -> Iterator[Path]:
    """A .ts file of each shape and, if it has one channel, a .tsv file."""
    random = np.random.default_rng(0)
    for count, channels, length in SHAPES:
        X = random.standard_normal((count, channels, length)).round(6)
        y = random.integers(1, 6, count)
        path = folder / f"generated_{count}x{channels}x{length}.ts"
        _write_ts(path, X, y)
        yield path
        if channels == 1:
            path = path.with_suffix(".tsv")
            np.savetxt(path, np.column_stack([y, X[:, 0]]), fmt="%.8g", delimiter="\t")
            yield path


def archive_files(folder: Path) -> Iterator[Path]:
    """The test file of each archive set in FUSIONGAF_DATA, which loads alone."""
    root = os.environ.get("FUSIONGAF_DATA")
    if not root:
        return
    for path in sorted(Path(root).glob("u[ce][ra]/*.zip")):
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name.endswith(("_TEST.ts", "_TEST.tsv")):
                    yield Path(archive.extract(name, folder))


def log_columns(first: int, count: int, sensors: int) -> dict[str, Any]:
    """Rows of a log: a time, a subject, the sensors and a label."""
    random = np.random.default_rng(first)
    rows = first + np.arange(count)
    columns: dict[str, Any] = {
        "time": np.datetime64("2024-01-01", "ms") + 20 * rows,
        "subject": rows // 500_000,
    }
    for number in range(sensors):
        columns[f"sensor_{number}"] = random.standard_normal(count)
    columns["activity"] = np.array(["walk", "run", "sit"], object)[rows // 7000 % 3]
    return columns


def write_log(path: Path, sensors: int, size: float) -> None:
    """Write a log as CSV until the file has `size` bytes."""
    rows = 0
    with path.open("wb") as file:
        while file.tell() < size:
            frame = pl.DataFrame(log_columns(rows, 100_000, sensors))
            frame.write_csv(file, include_header=not rows, float_precision=6)
            rows += len(frame)


def _write_ts(path: Path, X: np.ndarray, y: np.ndarray) -> None:
    univariate = str(X.shape[1] == 1).lower()
    with path.open("w") as file:
        file.write(f"@problemName generated\n@univariate {univariate}\n@equalLength true\n")
        file.write("@classLabel true 1 2 3 4 5\n@data\n")
        for series, label in zip(X.tolist(), y, strict=True):
            channels = [",".join(map(str, channel)) for channel in series]
            file.write(f"{':'.join(channels)}:{label}\n")
