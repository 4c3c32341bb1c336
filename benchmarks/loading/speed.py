"""Time `load` against aeon's loaders, and measure its time and memory on large logs.

    python -m benchmarks.loading.speed [--only files|recordings|frames] [--out results.json]

aeon pins older NumPy and numba, so run this in an environment that has aeon and this package.
Every archive set in FUSIONGAF_DATA is timed too. With `--only`, the other parts of an existing
`--out` file are kept. On a machine that is busy with other work, pass `--cpu-time`.
"""

import argparse
import json
import multiprocessing
import platform
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.common.machine import machine
from benchmarks.loading.files import archive_files, generated_files, log_columns, write_log
from fusiongaf.data import load

Row = dict[str, Any]
Timer = Callable[[], float]

ROUNDS = 7
RECORDINGS = [(9, 0.25), (9, 0.5), (9, 1), (3, 1), (1, 1)]  # Sensors, and the share of full size.
FRAME_ROWS = 10_000_000
FRAME_SENSORS = 6


def compare_with_aeon(path: Path, timer: Timer) -> Row:
    """The median times of the two loaders, run in turn, once their results are checked equal."""
    from aeon.datasets import load_from_ts_file, load_from_tsv_file

    peer = load_from_ts_file if path.suffix == ".ts" else load_from_tsv_file
    ours = load(path).train
    X, y = peer(str(path))
    for mine, theirs in zip(ours.X, X, strict=True):
        length = min(mine.shape[1], theirs.shape[1])
        # pandas can be one unit in the last place off.
        np.testing.assert_allclose(mine[:, :length], theirs[:, :length], rtol=1e-15)
        assert np.isnan(mine[:, length:]).all()
        assert np.isnan(theirs[:, length:]).all()
    assert [str(label).lower() for label in ours.y] == [str(label) for label in y]

    our_times = []
    aeon_times = []
    for _ in range(ROUNDS):
        our_times.append(seconds(lambda: load(path).train.X, timer))
        aeon_times.append(seconds(lambda: peer(str(path)), timer))
    ours_ms = 1000 * statistics.median(our_times)
    aeon_ms = 1000 * statistics.median(aeon_times)
    return {
        "file": path.name,
        "megabytes": path.stat().st_size / 1e6,
        "ours_ms": ours_ms,
        "aeon_ms": aeon_ms,
        "ratio": aeon_ms / ours_ms,
    }


def seconds(job: Callable[[], object], timer: Timer) -> float:
    start = timer()
    job()
    return timer() - start


def memory_bytes(field: str) -> int:
    """This process's "VmRSS" (its memory now) or "VmHWM" (its peak)."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def measure_log(source: Any, timer: Timer, baseline: int = 0) -> Row:
    """Load a log as windows. The peak memory is the process's, less `baseline`."""
    start = timer()
    split = load(source, window=128, step=16).train
    elapsed = timer() - start
    peak = memory_bytes("VmHWM") - baseline
    readings = split.windows.recording.values.nbytes
    return {
        "sensors": split.shape[1],
        "seconds": elapsed,
        "array_mb": readings / 1e6,
        "peak_mb": peak / 1e6,
        "peak_over_array": peak / readings,
    }


def measure_frame(library: str, timer: Timer) -> Row:
    """The memory is what `load` needs beyond the frame itself."""
    import pandas as pd

    columns = log_columns(0, FRAME_ROWS, FRAME_SENSORS)
    frame = pl.DataFrame(columns) if library == "Polars" else pd.DataFrame(columns, copy=False)
    load(frame.head(1000), window=128)  # Imports what it needs.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak, which making the frame set.
    baseline = memory_bytes("VmRSS")
    return {"library": library, "rows": FRAME_ROWS} | measure_log(frame, timer, baseline)


def in_new_process(job: Callable[[Any, Timer], Row], argument: Any, timer: Timer) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, argument, timer).result()


def run_part(part: str, folder: Path, gigabytes: float, timer: Timer) -> Iterator[Row]:
    if part == "files":
        for path in (*generated_files(folder), *archive_files(folder)):
            yield compare_with_aeon(path, timer)
    elif part == "frames":
        for library in ("Polars", "pandas"):
            yield in_new_process(measure_frame, library, timer)
    else:
        path = folder / "recording.csv"
        for sensors, share in RECORDINGS:
            write_log(path, sensors, share * gigabytes * 1e9)
            row = in_new_process(measure_log, path, timer)
            yield {"megabytes": path.stat().st_size / 1e6} | row


def why_skipped(part: str) -> str | None:
    if part == "files":
        return None if util.find_spec("aeon") else "aeon is not installed"
    return None if platform.system() == "Linux" else "peak memory is read from Linux's /proc"


def show(row: Row) -> Row:
    row = {name: round(at, 3) if isinstance(at, float) else at for name, at in row.items()}
    print("  ".join(f"{name}={value}" for name, value in row.items()), flush=True)
    return row


def main() -> None:
    parts = ["files", "recordings", "frames"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=parts, help="run one part")
    parser.add_argument("--gigabytes", type=float, default=1, help="size of the largest log")
    parser.add_argument("--cpu-time", action="store_true", help="add up the time of all cores")
    parser.add_argument("--out", type=Path, help="write the results here, as JSON")
    arguments = parser.parse_args()

    results: dict[str, Any] = {}
    if arguments.only and arguments.out and arguments.out.exists():
        results = json.loads(arguments.out.read_text())
    results["machine"] = machine("numpy", "polars", "aeon", "pandas")
    results["clock"] = "cpu" if arguments.cpu_time else "wall"
    timer = time.process_time if arguments.cpu_time else time.perf_counter
    for part in [arguments.only] if arguments.only else parts:
        if why_skipped(part):
            print(f"skipped {part}: {why_skipped(part)}")
            continue
        with tempfile.TemporaryDirectory() as folder:
            rows = run_part(part, Path(folder), arguments.gigabytes, timer)
            results[part] = [show(row) for row in rows]
    if arguments.out:
        arguments.out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
