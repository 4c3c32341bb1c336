"""Drives csrc/cuda/select.cu, which finds the thresholds that depend on the data."""

import ctypes

import torch
from torch import Tensor

from ...request import NORMS, Request
from . import launch

_BINS, _TILE, _MOST_BLOCKS = 2048, 256, 1 << 16
MOST_STATES_IN_A_BLOCK = 1024


class _Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("samples", "surveys", "measures", "searches")),
        *((name, ctypes.c_int64) for name in ("series", "length", "dimension", "delay", "split")),
        ("percentage", ctypes.c_double),
    )


def macros(request: Request) -> tuple[str, ...]:
    return f"NORM={NORMS.index(request.norm)}", f"DIMENSION={request.dimension if request.dimension <= 4 else 0}"


def measures(samples: Tensor, surveys: Tensor, request: Request) -> Tensor:
    """Each series' percentile ("point") or largest ("distance") measure. `samples` is (series, length), scaled."""
    series, length = samples.shape
    found, states = samples.new_zeros(series), length - request.reach
    job = _Job(samples.data_ptr(), surveys.data_ptr(), found.data_ptr(), None, series, length, request.dimension)
    job.delay, job.split, job.percentage = request.time_delay, request.split, request.level

    def run(name: str, blocks: int, threads: int, *ints: int) -> None:
        launch.run("select.cu", macros(request), name, blocks, threads, job, *ints)

    tiles = min(series * -(-states // _TILE) * -(-states // (2 * _TILE)), _MOST_BLOCKS)
    if request.rule == "distance":
        run("find_largest", tiles, _TILE)
    elif states <= MOST_STATES_IN_A_BLOCK and not request.split:
        run("select_256", series, 128) if states <= 256 else run("select_1024", series, 512)
    else:
        searches = samples.new_zeros(series, _BINS + 2, dtype=torch.int64)
        job.searches = searches.data_ptr()
        for unknown in (31, 20, 9):
            run("count_digits", tiles, _TILE, unknown)
            run("choose_digit", series, _TILE, unknown)
    return found
