"""Time `load` against aeon's loaders, and measure its time and memory on a large sensor CSV.

    python -m benchmarks.loading.speed [--only files|recordings] [--gigabytes 1] [--out results.json]

aeon pins older NumPy and numba, so run this in an environment of its own that has aeon and this package.
Every archive set in FUSIONGAF_DATA is timed too.
"""

import argparse
import json
import multiprocessing
import os
import platform
import statistics
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.common.machine import machine
from fusiongaf.data import load

# Series, channels and steps.
SHAPES = [(30, 1, 24), (200, 1, 400), (100, 1, 20_000), (50_000, 1, 50), (8000, 1, 1000), (300, 6, 100), (2000, 9, 500)]
# Sensors, and the share of the full size.
RECORDINGS = [(9, 0.25), (9, 0.5), (9, 1), (3, 1), (1, 1)]


def generated_files(folder: Path) -> Iterator[Path]:
    random = np.random.default_rng(0)
    for count, channels, length in SHAPES:
        X, y = random.standard_normal((count, channels, length)).round(6), random.integers(1, 6, count)
        stem = folder / f"generated_{count}x{channels}x{length}"
        with stem.with_suffix(".ts").open("w") as file:
            file.write(f"@problemName generated\n@univariate {channels == 1}\n@equalLength true\n".lower())
            file.write("@classLabel true 1 2 3 4 5\n@data\n")
            for series, label in zip(X.tolist(), y, strict=True):
                file.write(":".join(",".join(map(str, channel)) for channel in series) + f":{label}\n")
        yield stem.with_suffix(".ts")
        if channels == 1:
            np.savetxt(stem.with_suffix(".tsv"), np.column_stack([y, X[:, 0]]), fmt="%.8g", delimiter="\t")
            yield stem.with_suffix(".tsv")


def archive_files(folder: Path) -> Iterator[Path]:
    """Each set's test file, which loads alone."""
    if root := os.environ.get("FUSIONGAF_DATA"):
        for path in sorted(Path(root).glob("u[ce][ra]/*.zip")):
            with zipfile.ZipFile(path) as archive:
                names = [name for name in archive.namelist() if name.endswith(("_TEST.ts", "_TEST.tsv"))]
                yield from (Path(archive.extract(name, folder)) for name in names)


def race(path: Path) -> dict[str, Any]:
    """Median times of the two loaders, run in turn, after a check that their values and labels are equal."""
    from aeon.datasets import load_from_ts_file, load_from_tsv_file

    peer = load_from_ts_file if path.suffix == ".ts" else load_from_tsv_file
    ours, (X, y) = load(path).train, peer(str(path))
    for mine, theirs in zip(ours.X, X, strict=True):
        length = min(mine.shape[1], theirs.shape[1])
        np.testing.assert_allclose(mine[:, :length], theirs[:, :length], rtol=1e-15)  # pandas can be an ulp off.
        assert np.isnan(mine[:, length:]).all() and np.isnan(theirs[:, length:]).all()
    assert [str(label).lower() for label in ours.y] == [str(label) for label in y]

    rounds = [(seconds(lambda: load(path).train.X), seconds(lambda: peer(str(path)))) for _ in range(7)]
    ours_ms, aeon_ms = (1000 * statistics.median(times) for times in zip(*rounds, strict=True))
    size = path.stat().st_size / 1e6
    return {"file": path.name, "megabytes": size, "ours_ms": ours_ms, "aeon_ms": aeon_ms, "ratio": aeon_ms / ours_ms}


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def write_recording(path: Path, sensors: int, size: float) -> None:
    """Write rows of a time, a subject, the sensors and a label until the file has `size` bytes."""
    random, rows = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < size:
            index = rows + np.arange(100_000)
            columns = {"time": np.datetime64("2024-01-01", "ms") + 20 * index, "subject": index // 500_000}
            columns |= {f"sensor_{number}": random.standard_normal(len(index)) for number in range(sensors)}
            columns["activity"] = np.array(["walk", "run", "sit"])[index // 7000 % 3]
            pl.DataFrame(columns).write_csv(file, include_header=not rows, float_precision=6)
            rows += len(index)


def load_recording(path: Path) -> dict[str, float]:
    """Run in a fresh process, whose peak memory is then this load's, with the interpreter and its imports."""
    elapsed = -time.perf_counter()
    split = load(path, window=128, step=16).train
    elapsed += time.perf_counter()
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    array = split.windows.recording.values.nbytes
    return {
        "sensors": split.shape[1],
        "megabytes": path.stat().st_size / 1e6,
        "seconds": elapsed,
        "array_mb": array / 1e6,
        "peak_mb": int(peak.split()[1]) * 1024 / 1e6,
        "peak_over_array": int(peak.split()[1]) * 1024 / array,
        "unbuilt_windows_mb": 8 * int(np.prod(split.shape)) / 1e6,
    }


def recordings(folder: Path, gigabytes: float) -> Iterator[dict[str, float]]:
    path = folder / "recording.csv"
    for sensors, share in RECORDINGS:
        write_recording(path, sensors, share * gigabytes * 1e9)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            yield pool.submit(load_recording, path).result()


def show(row: dict[str, Any]) -> dict[str, Any]:
    row = {name: round(value, 3) if isinstance(value, float) else value for name, value in row.items()}
    print("  ".join(f"{name}={value}" for name, value in row.items()), flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["files", "recordings"], help="run one part")
    parser.add_argument("--gigabytes", type=float, default=1, help="size of the sensor CSV")
    parser.add_argument("--out", type=Path, help="write the results here, as JSON")
    arguments = parser.parse_args()

    results: dict[str, Any] = {"machine": machine("numpy", "polars", "aeon", "pandas")}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if arguments.only != "recordings":
            if util.find_spec("aeon"):
                results["files"] = [show(race(path)) for path in (*generated_files(folder), *archive_files(folder))]
            else:
                print("skipped: aeon is not installed, so .ts and .tsv are not timed")
        if arguments.only != "files":
            if platform.system() == "Linux":
                results["recordings"] = [show(row) for row in recordings(folder, arguments.gigabytes)]
            else:
                print("skipped: the sensor CSV, whose peak memory is read from /proc")
    if arguments.out:
        arguments.out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
