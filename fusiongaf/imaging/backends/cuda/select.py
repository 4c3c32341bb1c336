"""Drives csrc/cuda/select.cu, which finds the thresholds that depend on the data."""

import ctypes
import math

import torch
from torch import Tensor

from fusiongaf.imaging.backends.cuda import launch
from fusiongaf.imaging.kernel_config import KernelConfig

# As in select.cu.
KEY_BITS = 31
RADIX_BITS = 11
TILE_ROWS = 256
TILE_COLUMNS = 256
WORKSPACE_WORDS = 2**RADIX_BITS + 2


class SelectParams(ctypes.Structure):
    """Mirrors the structure in select.cu."""

    _fields_ = (
        ("samples", ctypes.c_void_p),
        ("stats", ctypes.c_void_p),
        ("results", ctypes.c_void_p),
        ("workspaces", ctypes.c_void_p),
        ("series_count", ctypes.c_int64),
        ("length", ctypes.c_int64),
        ("dimension", ctypes.c_int64),
        ("delay", ctypes.c_int64),
        ("split", ctypes.c_int64),
        ("percentage", ctypes.c_double),
        ("unknown_bits", ctypes.c_int),
    )


class SelectPlan:
    """Finds each series' percentile ("point") or largest ("distance") reduced distance."""

    def __init__(self, series_count: int, length: int, config: KernelConfig) -> None:
        self.series_count = series_count
        self.rule = config.rule
        self.is_cross = config.split > 0
        self.state_count = length - config.embedding_span
        self.params = SelectParams(
            series_count=series_count,
            length=length,
            dimension=config.dimension,
            delay=config.time_delay,
            split=config.split,
            percentage=config.level,
        )
        self.macros = launch.embedding_macros(config)

        # Each state is paired with half of the others.
        tiles_down = math.ceil(self.state_count / TILE_ROWS)
        tiles_across = math.ceil(self.state_count / 2 / TILE_COLUMNS)
        self.tile_blocks = min(series_count * tiles_down * tiles_across, launch.MAX_BLOCKS)

    def __call__(self, samples: Tensor, stats: Tensor) -> Tensor:
        """`samples` comes from `normalize_kernel`, and `stats` from `minmax_kernel`."""
        results = samples.new_zeros(self.series_count)
        params = SelectParams.from_buffer_copy(self.params)  # other threads share the plan
        params.samples = samples.data_ptr()
        params.stats = stats.data_ptr()
        params.results = results.data_ptr()

        if self.rule == "distance":
            self._run("find_largest", params, blocks=self.tile_blocks, threads=TILE_ROWS)
        elif self.is_cross or self.state_count > 1024:
            workspaces = samples.new_zeros(self.series_count, WORKSPACE_WORDS, dtype=torch.int64)
            params.workspaces = workspaces.data_ptr()
            for unknown_bits in range(KEY_BITS, 0, -RADIX_BITS):
                params.unknown_bits = unknown_bits
                self._run("count_digits", params, blocks=self.tile_blocks, threads=TILE_ROWS)
                self._run("choose_digit", params, blocks=self.series_count, threads=256)
        elif self.state_count > 256:
            self._run("select_1024", params, blocks=self.series_count, threads=512)
        else:
            self._run("select_256", params, blocks=self.series_count, threads=128)
        return results

    def _run(self, name: str, params: SelectParams, *, blocks: int, threads: int) -> None:
        launch.run("select.cu", name, params, blocks=blocks, threads=threads, macros=self.macros)
