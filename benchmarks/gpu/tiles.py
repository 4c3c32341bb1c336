"""Time other tiles for each row of the CUDA back end's table, and print the best beside it.

    python -m benchmarks.gpu.tiles [--out tiles.json]

The table is TILES in fusiongaf/imaging/backends/cuda/tiles.py. Each tile's whole output is checked
against a float64 calculation before it is timed. Times are the GPU's alone, from a replayed graph.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from triton.testing import do_bench_cudagraph

from benchmarks.common.machine import machine
from benchmarks.transforms.cases import walks
from benchmarks.transforms.peers import resize_first
from fusiongaf.imaging.backends import cuda
from fusiongaf.imaging.backends.cuda.tiles import TILES, Tile, TileKey
from fusiongaf.imaging.backends.interface import BackendUnavailableError, Series
from fusiongaf.imaging.kernel_config import KernelConfig, resolve_config
from fusiongaf.storage import write_json

Timer = Callable[[Callable[[], Any]], float]

CANDIDATES = [
    Tile(rows=8, columns=32, warps=1),
    Tile(rows=16, columns=32, warps=2),
    Tile(rows=16, columns=32, warps=4),
    Tile(rows=16, columns=32, warps=16),
    Tile(rows=32, columns=32, warps=4),
    Tile(rows=8, columns=64, warps=2),
    Tile(rows=16, columns=64, warps=4),
    Tile(rows=16, columns=64, warps=8),
    Tile(rows=32, columns=64, warps=4),
    Tile(rows=8, columns=128, warps=2),
    Tile(rows=8, columns=128, warps=4),
    Tile(rows=16, columns=128, warps=4),
]
UNALIGNED_SIZES = {32: 27, 64: 53, 128: 97}  # by the key's width
PIXELS_PER_FIELD = 2**25  # in a batch, so that the output is far larger than the GPU's cache
LENGTH = 128


def config_for(key: TileKey) -> KernelConfig:
    """Typical options that take this row of the table. Training makes channels-last bfloat16."""
    channels_last = key.kind == "channels-last"
    return resolve_config(
        size=UNALIGNED_SIZES[key.width] if key.kind == "unaligned" else key.width,
        dtype=torch.bfloat16 if channels_last or key.kind == "register-heavy" else torch.float32,
        memory_format=torch.channels_last if channels_last else torch.contiguous_format,
    )


def candidates(key: TileKey) -> list[Tile]:
    """The table's tile, and then the others that fit. More strips would spill registers."""
    strip_counts = (1,) if key.kind == "channels-last" else (1, 2)
    fitting = [tile for tile in CANDIDATES if key.width / tile.columns in strip_counts]
    return list(dict.fromkeys([TILES[key], *fitting]))


@contextmanager
def using_tile(key: TileKey, tile: Tile) -> Iterator[None]:
    cuda.plan.forward_plan.cache_clear()
    try:
        with mock.patch.dict(TILES, {key: tile}):
            yield
    finally:
        cuda.plan.forward_plan.cache_clear()


def gpu_microseconds(call: Callable[[], Any]) -> float:
    return 1e3 * do_bench_cudagraph(call, rep=5, return_mode="median")


def sweep(key: TileKey, device: str, series_count: int, timer: Timer) -> dict[str, Any]:
    """Check and time each candidate. A wrong one gets an "error" and no time."""
    config = config_for(key)
    x = walks((series_count, LENGTH), device)
    expected_parts = [resize_first(part.double(), config.size).float() for part in x.split(512)]
    expected = torch.cat(expected_parts)
    tolerance = max(1e-5, torch.finfo(config.dtype).eps)
    out = torch.empty_like(expected, dtype=config.dtype, memory_format=config.memory_format)
    series = Series(x[:, None], None, None, config.min_length)
    # The back end is called directly, so that the portable one cannot take over from a bad tile.
    forward = partial(cuda.forward, series, series, config, out)

    def try_tile() -> dict[str, Any]:
        out.fill_(torch.nan)
        try:
            forward()
        except BackendUnavailableError as failure:
            return {"error": failure.reason}
        largest_error = (out - expected).abs().max().item()
        if not largest_error <= tolerance:
            return {"error": f"A pixel is wrong by {largest_error:.2g}."}
        return {"microseconds": timer(forward)}

    trials = []
    for tile in candidates(key):
        with using_tile(key, tile):
            trials.append({"tile": tuple(tile), **try_tile()})
    return {
        **key._asdict(),
        "size": config.size,
        "series": series_count,
        "floor_microseconds": timer(partial(out.fill_, 0.37)),
        "trials": trials,
    }


def describe(row: dict[str, Any]) -> str:
    """The table's tile and the best, as (rows, columns, warps), and a line for each wrong one."""

    def score(trial: dict[str, Any]) -> str:
        if "error" in trial:
            return f"{trial['tile']} failed"
        share = row["floor_microseconds"] / trial["microseconds"]
        return f"{trial['tile']} at {share:.0%} of the floor"

    trials = row["trials"]
    best = min(trials, key=lambda trial: trial.get("microseconds", torch.inf))
    lines = [f"{row['kind']} {row['width']}: table {score(trials[0])}, best {score(best)}"]
    lines += [f"  {trial['tile']}: {trial['error']}" for trial in trials if "error" in trial]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=Path("tiles.json"))
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("The sweep needs a CUDA GPU.")

    rows = []
    results = {"machine": machine("torch", "triton", device="cuda"), "rows": rows}
    for key in list(TILES):
        series_count = PIXELS_PER_FIELD // config_for(key).size ** 2
        rows.append(sweep(key, "cuda", series_count, gpu_microseconds))
        write_json(arguments.out, results)
        print(describe(rows[-1]), flush=True)
    if any("error" in trial for row in rows for trial in row["trials"]):
        sys.exit("Some tiles failed.")


if __name__ == "__main__":
    main()
