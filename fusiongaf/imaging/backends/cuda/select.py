"""Drives csrc/cuda/select.cu, which finds the thresholds that depend on the data."""

import ctypes

import torch
from torch import Tensor

from fusiongaf.imaging.config import NORMS
from fusiongaf.imaging.kernel_config import KernelConfig
from . import launch

_BINS, _TILE, _MOST_BLOCKS = 2048, 256, 1 << 16
MOST_STATES_IN_A_BLOCK = 1024


class _Job(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_void_p) for name in ("samples", "surveys", "measures", "searches")),
        *((name, ctypes.c_int64) for name in ("series", "length", "dimension", "delay", "split")),
        ("percentage", ctypes.c_double),
    )


def macros(config: KernelConfig) -> tuple[str, ...]:
    return f"NORM={NORMS.index(config.norm)}", f"DIMENSION={config.dimension if config.dimension <= 4 else 0}"


def measures(samples: Tensor, surveys: Tensor, config: KernelConfig) -> Tensor:
    """Each series' percentile ("point") or largest ("distance") measure. `samples` is (series, length), scaled."""
    series, length = samples.shape
    found, states = samples.new_zeros(series), length - config.embedding_span
    job = _Job(samples.data_ptr(), surveys.data_ptr(), found.data_ptr(), None, series, length, config.dimension)
    job.delay, job.split, job.percentage = config.time_delay, config.split, config.level

    def run(name: str, blocks: int, threads: int, *ints: int) -> None:
        launch.run("select.cu", macros(config), name, blocks, threads, job, *ints)

    tiles = min(series * -(-states // _TILE) * -(-states // (2 * _TILE)), _MOST_BLOCKS)
    if config.rule == "distance":
        run("find_largest", tiles, _TILE)
    elif states <= MOST_STATES_IN_A_BLOCK and not config.split:
        run("select_256", series, 128) if states <= 256 else run("select_1024", series, 512)
    else:
        searches = samples.new_zeros(series, _BINS + 2, dtype=torch.int64)
        job.searches = searches.data_ptr()
        for unknown in (31, 20, 9):
            run("count_digits", tiles, _TILE, unknown)
            run("choose_digit", series, _TILE, unknown)
    return found
