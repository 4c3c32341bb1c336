"""Which kernels a call needs, and with what tiles. A plan is made once for each shape and then replayed."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from fusiongaf.imaging.kernel_config import KernelConfig
from ..interface import Series
from . import select
from .launch import Launch
from .painting import STATES, Style, fused_kernel, paint_kernel, tabulate_kernel
from .reading import normalize_kernel, shorten_kernel, survey_kernel

ENOUGH_PROGRAMS = 2048  # to fill the largest device a few times over
SAMPLES_PER_PROGRAM = 4096  # what is worth a program of its own
LARGEST_FUSED = 128  # a larger image is shared between programs
LARGEST_NARROW = 2**30  # pixels in an image with 32-bit offsets, leaving room for masked lanes
_MOST_HELD = 4  # unrolling more components spills registers
_TABLE_BLOCK = 32


class Layout(NamedTuple):
    """All of a `Series` that a plan depends on."""

    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    has_lengths: bool
    bound_count: int
    shortest: int

    @classmethod
    def of(cls, series: Series) -> "Layout":
        values, lengths, bounds, shortest = series
        bound_count = 0 if bounds is None else bounds.numel() // 2
        return cls(
            values.shape, values.stride(), values.dtype, values.device, lengths is not None, bound_count, shortest
        )

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.shape[0] * self.shape[1]

    @property
    def addressing(self) -> tuple[int, ...]:
        """The kernels' channels, length and three strides."""
        return (*self.shape[1:], *self.strides)


def _parts(samples: int, programs: int) -> int:
    """Into how many parts to cut each of `programs` pieces of work, so that a few long ones still fill the device."""
    return min(cdiv(samples, SAMPLES_PER_PROGRAM), cdiv(ENOUGH_PROGRAMS, programs))


def _tile(size: int, lean: bool, woven: bool) -> tuple[int, int, int, int]:
    """Rows, columns, strips and warps. Where rows are not aligned, a warp must own whole rows.

    Narrow pixels and large states both need more registers, and get a `lean` tile.
    """
    span = 32 if size <= 32 else 64 if size <= 64 else 128
    if woven:
        return 8, span, 1, span // 32
    if span == 32:
        return 16, 32, 1, 2
    if size % 16 or lean:
        return 8, span, 1, 2 if size % 16 or span == 64 else 4
    return (16, 64, 1, 4) if span == 64 else (32, 64, 2, 4)


class _Reader:
    """Finds what a table needs to know of each whole series, where one program cannot find it in passing."""

    def __init__(self, layout: Layout, config: KernelConfig, for_plot: bool) -> None:
        count, length = layout.count, layout.shape[2]
        self.config, self.shape, self.parts = config, (count, length), _parts(length, count)
        self.survey = self.normalize = None
        selects = for_plot and config.rule in ("point", "distance")
        whole = layout.has_lengths or layout.bound_count or config.split or config.size > LARGEST_FUSED
        if selects or whole or self.parts > 1:
            scalars = (*layout.addressing, layout.shortest, self.parts, layout.bound_count, 512)
            self.survey = Launch(survey_kernel, count * self.parts, *scalars)
        if selects:
            blocks = cdiv(length, 256)
            self.normalize = Launch(normalize_kernel, count * blocks, *layout.addressing, blocks, 256, warps=2)

    def __call__(self, series: Series) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """The values, their surveys, and the measures that set their thresholds."""
        values = series.values
        if self.survey is None:
            return values, None, None
        surveys = values.new_empty(self.shape[0], self.parts, 3, dtype=torch.float64)
        self.survey(values, series.lengths, series.bounds, surveys)
        if self.parts > 1:
            surveys = surveys.amax(1)
        if self.normalize is None:
            return values, surveys, None
        samples = values.new_empty(self.shape, dtype=torch.float32)
        self.normalize(values, surveys, samples)
        return values, surveys, select.measures(samples, surveys, self.config)


def _style(layout: Layout, config: KernelConfig) -> tuple[Style, int]:
    """What to compile for, and with how many warps. `layout` is of the series behind the plot."""
    group = layout.shape[1] if config.channels_last else 1
    woven, deep = config.channels_last and group * config.field_count > 1, config.dimension > _MOST_HELD
    lean = config.dtype != torch.float32 or config.dimension > 3
    rows, columns, strips, warps = _tile(config.columns * group, lean, woven)
    # Small images at full resolution keep the general kernel: their blending costs less than another compile.
    full = layout.shape[2] - config.embedding_span == config.size and not (layout.has_lengths or config.split)
    blends = not (config.corners or (full and (config.paa or config.size > LARGEST_FUSED)))
    gasf, gadf, rp = config.field_positions
    return Style(
        config.field_count, gasf, gadf, rp, config.norm, config.rule, config.thresholded,
        held=1 if deep else config.dimension, deep=deep, blends=blends, corners=config.corners,
        clamps=layout.bound_count > 0, ragged=layout.has_lengths, woven=woven, grouped=group > 1,
        rows=rows, columns=columns, strips=strips,
    ), warps  # fmt: skip


def _options(config: KernelConfig) -> tuple[float, ...]:
    """The kernels' dimension, delay, under, over, width and level: a threshold's, or else a normalizing factor."""
    margins = 1 + config.floor, 1 - config.ceiling, config.ceiling - config.floor
    return config.dimension, config.time_delay, *margins, config.level if config.thresholded else 1 / config.max_distance


class _Fused:
    """One launch, in which each program owns an image."""

    def __init__(self, layout: Layout, config: KernelConfig) -> None:
        style, warps = _style(layout, config)
        self.table_size = layout.count * (STATES.value + 2 * config.dimension) * style.columns * style.strips
        self.read = _Reader(layout, config, config.has_rp)
        scalars = (*layout.addressing, config.size, *_options(config), style)
        self.paint = Launch(fused_kernel, layout.count, *scalars, warps=warps)

    def __call__(self, gaf_series: Series, rp_series: Series, out: Tensor) -> None:
        self.paint(*self.read(gaf_series), out.new_empty(self.table_size, dtype=torch.float32), out)


class _Staged:
    """Launches that fill the tables, then one in which many programs share each image."""

    def __init__(self, gaf_series: Layout, rp_series: Layout | None, config: KernelConfig) -> None:
        style, warps = _style(rp_series or gaf_series, config)
        height, width, split, count = config.size, config.columns, config.split, gaf_series.count
        group, span = gaf_series.shape[1] if style.grouped else 1, style.columns * style.strips
        unit = _TABLE_BLOCK if style.grouped else span
        lines, entries = cdiv(max(height, width), unit) * unit, STATES.value + 2 * config.dimension
        self.table_size = count * entries * lines + span  # a group's last strip reads a little past its table

        def tabulate(layout: Layout, start: int, length: int, size: int, angles: bool, plot: bool) -> Launch:
            scalars = (layout.shape[1], length, *layout.strides, size, *_options(config), start, group, lines)
            programs = count * lines // _TABLE_BLOCK
            return Launch(tabulate_kernel, programs, *scalars, angles, plot, _TABLE_BLOCK, style, warps=1)

        sources = [(gaf_series, config.has_gaf, config.has_rp)]
        if rp_series is not None:
            sources = [(gaf_series, True, False), (rp_series, False, True)]
        self.stages = [
            (_Reader(layout, config, plot), tabulate(layout, 0, split or layout.shape[2], height, angles, plot))
            for layout, angles, plot in sources
        ]
        self.cross = tabulate(gaf_series, split, gaf_series.shape[2] - split, width, False, True) if split else None

        pieces = count // group * cdiv(width * group, span)
        band = style.rows * min(max(pieces * cdiv(height, style.rows) // ENOUGH_PROGRAMS, 1), 256 // style.rows)
        wide = group * max(config.field_count * height * width, entries * lines) > LARGEST_NARROW
        scalars = (height, width, config.dimension, group, lines, band, wide, style)
        self.paint = Launch(paint_kernel, pieces * cdiv(height, band), *scalars, warps=warps)

    def __call__(self, gaf_series: Series, rp_series: Series, out: Tensor) -> None:
        rows = columns = out.new_empty(self.table_size, dtype=torch.float32)
        for (read, tabulate), series in zip(self.stages, (gaf_series, rp_series), strict=False):
            source = read(series)
            tabulate(*source, rows)
        if self.cross is not None:
            self.cross(*source, columns := torch.empty_like(rows))
        self.paint(rows, columns, out)


@functools.lru_cache(maxsize=1024)
def painter(gaf_series: Layout, rp_series: Layout | None, config: KernelConfig, aligned: bool) -> _Fused | _Staged:
    """`aligned` is the output's, which Triton compiles for."""
    grouped = config.channels_last and gaf_series.shape[1] > 1
    if rp_series is None and not grouped and not config.split and config.size <= LARGEST_FUSED:
        return _Fused(gaf_series, config)
    return _Staged(gaf_series, rp_series, config)


@functools.lru_cache(maxsize=1024)
def shortener(layout: Layout, count: int) -> tuple[Launch, int]:
    """The launch, and how many partial means it writes for each window."""
    width = cdiv(layout.shape[2], count)
    windows, step = (64, 4) if width <= 16 else (16, 32) if width <= 512 else (1, 1024)
    programs = layout.count * cdiv(count, windows)
    parts = _parts(width, programs)
    return Launch(
        shorten_kernel, programs * parts, *layout.addressing, layout.shortest, parts, count, windows, step
    ), parts
