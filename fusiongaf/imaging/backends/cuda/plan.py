"""Which kernels a call needs, and with what tiles. A plan is made once for each shape and then replayed."""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from ...request import Request
from ..interface import Series
from . import select
from .launch import Launch
from .painting import STATES, Style, fused_kernel, paint_kernel, tabulate_kernel
from .reading import normalize_kernel, shorten_kernel, survey_kernel

ENOUGH_PROGRAMS = 2048  # to fill the largest device a few times over
SAMPLES_PER_PROGRAM = 4096  # what is worth a program of its own
LARGEST_FUSED = 128  # a larger image is shared between programs
LARGEST_NARROW = 2**30  # pixels in an image with 32-bit offsets, leaving room for masked lanes
_MOST_HELD = 4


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
        return cls(values.shape, values.stride(), values.dtype, values.device, lengths is not None, bound_count, shortest)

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


def _tile(size: int, narrow: bool, woven: bool) -> tuple[int, int, int, int]:
    """Rows, columns, strips and warps. Where rows are not aligned, a warp must own whole rows."""
    span = 32 if size <= 32 else 64 if size <= 64 else 128
    if woven:
        return 8, span, 1, span // 32
    if span == 32:
        return 16, 32, 1, 4
    if size % 16 or narrow:
        return 8, span, 1, 2 if size % 16 or span == 64 else 4
    return (16, 64, 1, 4) if span == 64 else (32, 64, 2, 4)


class _Reader:
    """Finds what a table needs to know of each whole series, where one program cannot find it in passing."""

    def __init__(self, layout: Layout, request: Request, for_plot: bool) -> None:
        count, length = layout.count, layout.shape[2]
        self.request, self.shape, self.parts = request, (count, length), _parts(length, count)
        self.survey = self.normalize = None
        selects = for_plot and request.rule in ("point", "distance")
        if selects or self.parts > 1 or layout.has_lengths or layout.bound_count or request.size > LARGEST_FUSED:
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
        return values, surveys, select.measures(samples, surveys, self.request)


class Painter:
    """One launch where a program can own an image; otherwise one to fill the tables and one to paint from them."""

    def __init__(self, angular: Layout, embedded: Layout | None, request: Request) -> None:
        size, dimension, source = request.size, request.dimension, embedded or angular
        group = angular.shape[1] if request.channels_last else 1
        woven = request.channels_last and group * request.field_count > 1
        rows, columns, strips, warps = _tile(size * group, request.dtype != torch.float32, woven)
        gasf, gadf, rp = request.planes
        style = Style(
            request.field_count, gasf, gadf, rp, request.norm, request.rule, request.binary,
            held=dimension if dimension <= _MOST_HELD else 1, deep=dimension > _MOST_HELD,
            blends=source.has_lengths or source.shape[2] - request.reach != size or size <= LARGEST_FUSED and not request.paa,
            woven=woven, grouped=group > 1, rows=rows, columns=columns, strips=strips,
        )  # fmt: skip
        level = request.level if request.binary else request.diameter
        options = (size, dimension, request.time_delay)
        options += (1 + request.floor, 1 - request.ceiling, request.ceiling - request.floor, level)
        count, span = angular.count, columns * strips
        lines = span if group == 1 and size <= span else cdiv(size, 32) * 32 if group > 1 else cdiv(size, span) * span
        self.table_size = count * (STATES.value + 2 * dimension) * lines
        self.fused = None
        if embedded is None and group == 1 and size <= LARGEST_FUSED:
            self.read = _Reader(angular, request, request.has_plot)
            self.fused = Launch(fused_kernel, count, *angular.addressing, *options, style, warps=warps)
            return

        def stage(layout: Layout, angles: bool, plot: bool) -> tuple[_Reader, Launch]:
            scalars = (*layout.addressing, *options, group, lines, angles, plot, 32, style)
            return _Reader(layout, request, plot), Launch(tabulate_kernel, count * (lines // 32), *scalars, warps=1)

        if embedded is None:
            self.stages = [stage(angular, request.has_angles, request.has_plot)]
        else:
            self.stages = [stage(angular, True, False), stage(embedded, False, True)]
        pieces = count // group * cdiv(size * group, span)
        band = rows * min(max(pieces * cdiv(size, rows) // ENOUGH_PROGRAMS, 1), 256 // rows)
        wide = request.field_count * group * size * size > LARGEST_NARROW
        self.paint = Launch(
            paint_kernel, pieces * cdiv(size, band), size, dimension, group, lines, band, wide, style, warps=warps
        )
        self.table_size += span  # the last strip of a group reads a little past its table

    def __call__(self, angular: Series, embedded: Series, out: Tensor) -> None:
        table = out.new_empty(self.table_size, dtype=torch.float32)
        if self.fused is not None:
            self.fused(*self.read(angular), table, out)
            return
        for (read, tabulate), series in zip(self.stages, (angular, embedded), strict=False):
            tabulate(*read(series), table)
        self.paint(table, out)


@functools.lru_cache(maxsize=1024)
def painter(angular: Layout, embedded: Layout | None, request: Request, aligned: bool) -> Painter:
    """`aligned` is the output's, which Triton compiles for."""
    return Painter(angular, embedded, request)


@functools.lru_cache(maxsize=1024)
def shortener(layout: Layout, count: int) -> tuple[Launch, int]:
    """The launch, and how many partial means it writes for each window."""
    width = cdiv(layout.shape[2], count)
    windows, step = (64, 4) if width <= 16 else (16, 32) if width <= 512 else (1, 1024)
    programs = layout.count * cdiv(count, windows)
    parts = _parts(width, programs)
    return Launch(shorten_kernel, programs * parts, *layout.addressing, layout.shortest, parts, count, windows, step), parts
