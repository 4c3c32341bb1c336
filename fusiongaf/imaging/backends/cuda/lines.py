"""Drives csrc/cuda/lines.cu, which counts the lines of recurrence plots."""

import ctypes
import functools

import torch
from torch import Tensor
from triton import cdiv

from fusiongaf.imaging.backends.cuda import launch
from fusiongaf.imaging.backends.cuda.kernels.preprocess import threshold_kernel
from fusiongaf.imaging.backends.cuda.layout import Layout
from fusiongaf.imaging.backends.cuda.plan import PreprocessPlan
from fusiongaf.imaging.backends.interface import LineConfig, Series
from fusiongaf.imaging.backends.portable.lines import summarize
from fusiongaf.imaging.kernel_config import KernelConfig

# As in lines.cu.
TILE_SCANS = 128
TILE_STEPS = 256


class LinesParams(ctypes.Structure):
    """Mirrors the structure in lines.cu."""

    _fields_ = (
        ("samples", ctypes.c_void_p),
        ("stats", ctypes.c_void_p),
        ("thresholds", ctypes.c_void_p),
        ("histograms", ctypes.c_void_p),
        ("series_count", ctypes.c_int64),
        ("length", ctypes.c_int64),
        ("dimension", ctypes.c_int64),
        ("delay", ctypes.c_int64),
        ("split", ctypes.c_int64),
        ("theiler", ctypes.c_int64),
        ("max_rows", ctypes.c_int64),
        ("first_scan", ctypes.c_int64),
        ("scan_count", ctypes.c_int64),
    )


class LinesPlan:
    """Finds each series' threshold, and then the statistics of its plot's lines."""

    def __init__(self, layout: Layout, config: KernelConfig, line_config: LineConfig) -> None:
        self.layout = layout
        self.config = config
        self.line_config = line_config
        self.rows, self.columns = config.state_counts(layout.length)
        self.preprocess = PreprocessPlan(layout, config, has_rp=True)
        self.find_thresholds = launch.TritonLaunch(
            threshold_kernel,
            programs=layout.series_count,
            warps=1,
            level=config.level,
            RULE=config.rule,
            NORM=config.norm,
        )

    def __call__(self, series: Series) -> Tensor:
        x = series.values
        stats = self.preprocess.find_stats(series)
        samples = self.preprocess.unit_samples(x, stats)
        select = self.preprocess.select
        selected = None if select is None else select(samples, stats)
        thresholds = samples.new_empty(x.shape[:2])
        self.find_thresholds(x, stats, selected, thresholds)

        histograms = x.new_zeros(*x.shape[:2], 2, self.rows + 1, dtype=torch.int64)
        params = LinesParams(
            samples=samples.data_ptr(),
            stats=stats.data_ptr(),
            thresholds=thresholds.data_ptr(),
            histograms=histograms.data_ptr(),
            series_count=self.layout.series_count,
            length=self.layout.length,
            dimension=self.config.dimension,
            delay=self.config.time_delay,
            split=self.config.split,
            theiler=self.line_config.theiler,
            max_rows=self.rows,
        )
        self._scan("count_vertical_lines", params, first_scan=0)
        lowest_diagonal = 1 - self.rows if self.config.split else 0
        self._scan("count_diagonal_lines", params, first_scan=lowest_diagonal)
        return summarize(histograms, self.line_config, is_bad=thresholds.isnan())

    def _scan(self, name: str, params: LinesParams, first_scan: int) -> None:
        params.first_scan = first_scan
        params.scan_count = self.columns - first_scan
        tiles_per_series = cdiv(self.rows, TILE_STEPS) * cdiv(params.scan_count, TILE_SCANS)
        blocks = min(self.layout.series_count * tiles_per_series, launch.MAX_BLOCKS)
        macros = launch.embedding_macros(self.config)
        launch.run("lines.cu", name, params, blocks=blocks, threads=TILE_SCANS, macros=macros)


lines_plan = functools.lru_cache(maxsize=256)(LinesPlan)
