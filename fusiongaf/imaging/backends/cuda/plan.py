"""Which kernels a call launches, and on what grids.

A plan is made once for each layout and config. Calling it only allocates and launches.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor
from triton import cdiv

from fusiongaf.imaging.backends.cuda.kernels import Specialization
from fusiongaf.imaging.backends.cuda.kernels.forward import (
    fused_kernel,
    pixels_kernel,
    table_kernel,
)
from fusiongaf.imaging.backends.cuda.kernels.preprocess import (
    minmax_kernel,
    normalize_kernel,
    paa_kernel,
)
from fusiongaf.imaging.backends.cuda.kernels.series import STATS_WIDTH
from fusiongaf.imaging.backends.cuda.kernels.table import STATES
from fusiongaf.imaging.backends.cuda.launch import TritonLaunch
from fusiongaf.imaging.backends.cuda.layout import Layout
from fusiongaf.imaging.backends.cuda.select import SelectPlan
from fusiongaf.imaging.backends.cuda.tiles import TILES, tile_key
from fusiongaf.imaging.backends.interface import Series
from fusiongaf.imaging.kernel_config import KernelConfig

TARGET_PROGRAMS = 2048  # enough to fill the largest device a few times over
SAMPLES_PER_PROGRAM = 4096  # fewer are not worth a program of their own
MAX_FUSED_SIZE = 128  # a larger image is shared between programs
MAX_BAND_HEIGHT = 256
MAX_INT32_ELEMENTS = 2**30  # in an image or a table, leaving room for masked lanes
MAX_UNROLLED_COMPONENTS = 4  # more would spill registers
NORMALIZE_BLOCK = 256
TABLE_BLOCK = 32


def _part_count(samples: int, programs: int) -> int:
    """Parts to cut each program's samples into, so that a few long series still fill the device."""
    return min(cdiv(samples, SAMPLES_PER_PROGRAM), cdiv(TARGET_PROGRAMS, programs))


class PaaPlan:
    """Shortens each series to `window_count` means."""

    def __init__(self, layout: Layout, window_count: int, overlapping: bool) -> None:
        window_width = cdiv(layout.length, window_count)
        if window_width <= 16:
            block_windows = 64
            block_samples = 4
        elif window_width <= 512:
            block_windows = 16
            block_samples = 32
        else:
            block_windows = 1
            block_samples = 1024
        programs = layout.series_count * cdiv(window_count, block_windows)
        self.parts = _part_count(window_width, programs)
        self.shape = (*layout.shape[:2], window_count, self.parts)
        self.launch = TritonLaunch(
            paa_kernel,
            programs=programs * self.parts,
            **layout.kernel_arguments(),
            min_length=layout.min_length,
            parts=self.parts,
            window_count=window_count,
            OVERLAPPING=overlapping,
            BLOCK_WINDOWS=block_windows,
            BLOCK_SAMPLES=block_samples,
        )

    def __call__(self, series: Series, origin: Tensor) -> Tensor:
        means = origin.new_empty(self.shape)
        self.launch(series.values, series.lengths, origin.contiguous(), means)
        return means.sum(-1) if self.parts > 1 else means.squeeze(-1)


class TableInputs(NamedTuple):
    """The leading arguments of the kernels that fill tables."""

    x: Tensor
    stats: Tensor | None
    selected: Tensor | None


class PreprocessPlan:
    """Finds the series' extremes and thresholds, where a program cannot find them by itself."""

    def __init__(self, layout: Layout, config: KernelConfig, *, has_rp: bool) -> None:
        self.series_count = layout.series_count
        self.length = layout.length
        self.parts = _part_count(layout.length, layout.series_count)
        self.stats_shape = (layout.series_count, self.parts, STATS_WIDTH.value)
        needs_select = has_rp and config.rule in ("point", "distance")
        self.needs_stats = (
            needs_select
            or layout.has_lengths
            or layout.bound_count > 0
            or config.split > 0  # the rows and the columns share one range
            or config.size > MAX_FUSED_SIZE  # many programs would repeat the scan
            or self.parts > 1
        )
        self.minmax = TritonLaunch(
            minmax_kernel,
            programs=layout.series_count * self.parts,
            **layout.kernel_arguments(),
            min_length=layout.min_length,
            parts=self.parts,
            bound_count=layout.bound_count,
            BLOCK=512,
        )
        blocks = cdiv(layout.length, NORMALIZE_BLOCK)
        self.normalize = TritonLaunch(
            normalize_kernel,
            programs=layout.series_count * blocks,
            warps=2,
            **layout.kernel_arguments(),
            parts=blocks,
            BLOCK=NORMALIZE_BLOCK,
        )
        self.select = SelectPlan(self.series_count, self.length, config) if needs_select else None

    def __call__(self, series: Series) -> TableInputs:
        x = series.values
        if not self.needs_stats:
            return TableInputs(x, None, None)

        stats = self.find_stats(series)
        if self.select is None:
            return TableInputs(x, stats, None)
        return TableInputs(x, stats, self.select(self.unit_samples(x, stats), stats))

    def find_stats(self, series: Series) -> Tensor:
        stats = series.values.new_empty(self.stats_shape, dtype=torch.float64)
        self.minmax(series.values, series.lengths, series.bounds, stats)
        return stats.amax(1) if self.parts > 1 else stats

    def unit_samples(self, x: Tensor, stats: Tensor) -> Tensor:
        samples = x.new_empty(self.series_count, self.length, dtype=torch.float32)
        self.normalize(x, stats, samples)
        return samples


def _group(layout: Layout, config: KernelConfig) -> int:
    """How many series share an image and a table."""
    return layout.channels if config.channels_last else 1


def _table_entries(config: KernelConfig) -> int:
    return STATES.value + 2 * config.dimension


def _interpolates(rp_layout: Layout, config: KernelConfig) -> bool:
    if config.corners:
        return False
    if rp_layout.has_lengths or config.split:
        return True
    if rp_layout.length - config.embedding_span != config.size:
        return True
    # A small image at full resolution shares the general kernel: a compilation would cost more.
    return config.size <= MAX_FUSED_SIZE and not config.paa


def _specialize(rp_layout: Layout, config: KernelConfig) -> tuple[Specialization, int]:
    """What to compile the imaging kernels for, and the warps of the one that writes pixels."""
    group = _group(rp_layout, config)
    key = tile_key(config, group)
    tile = TILES[key]
    gasf_plane, gadf_plane, rp_plane = config.field_positions
    has_more_components = config.dimension > MAX_UNROLLED_COMPONENTS
    spec = Specialization(
        field_count=config.field_count,
        gasf_plane=gasf_plane,
        gadf_plane=gadf_plane,
        rp_plane=rp_plane,
        norm=config.norm,
        rule=config.rule,
        thresholded=config.thresholded,
        corners=config.corners,
        unrolled_components=1 if has_more_components else config.dimension,
        has_more_components=has_more_components,
        interpolates=_interpolates(rp_layout, config),
        has_bounds=rp_layout.bound_count > 0,
        has_lengths=rp_layout.has_lengths,
        channels_last=key.kind == "channels-last",
        grouped=group > 1,
        tile_rows=tile.rows,
        tile_columns=tile.columns,
        strips=key.width // tile.columns,
    )
    return spec, tile.warps


def _option_arguments(config: KernelConfig) -> dict[str, float]:
    """The kernels' arguments for `table.Options`, except the size."""
    return {
        "dimension": config.dimension,
        "delay": config.time_delay,
        "floor_margin": 1 + config.floor,
        "ceiling_margin": 1 - config.ceiling,
        "range_width": config.ceiling - config.floor,
        "level": config.level if config.thresholded else 1 / config.max_distance,
    }


class FusedPlan:
    """One launch, in which each program makes the images of one series."""

    def __init__(self, layout: Layout, config: KernelConfig) -> None:
        spec, warps = _specialize(layout, config)
        lines = spec.tile_columns * spec.strips
        self.table_floats = layout.series_count * _table_entries(config) * lines
        self.preprocess = PreprocessPlan(layout, config, has_rp=config.has_rp)
        self.launch = TritonLaunch(
            fused_kernel,
            programs=layout.series_count,
            warps=warps,
            **layout.kernel_arguments(),
            size=config.size,
            **_option_arguments(config),
            SPEC=spec,
        )

    def __call__(self, gaf_series: Series, rp_series: Series, out: Tensor) -> None:
        tables = out.new_empty(self.table_floats, dtype=torch.float32)
        self.launch(*self.preprocess(gaf_series), tables, out)


class StagedPlan:
    """Launches that fill the tables, and then one in which many programs share each image."""

    def __init__(self, gaf_layout: Layout, rp_layout: Layout | None, config: KernelConfig) -> None:
        self.config = config
        self.spec, warps = _specialize(rp_layout or gaf_layout, config)
        self.group = _group(gaf_layout, config)
        self.program_width = self.spec.tile_columns * self.spec.strips

        # Tables are padded to whole tiles, so their loads need no mask.
        line_multiple = TABLE_BLOCK if self.spec.grouped else self.program_width
        self.lines = cdiv(max(config.size, config.columns), line_multiple) * line_multiple
        self.table_floats = gaf_layout.series_count * _table_entries(config) * self.lines
        self.table_floats += self.program_width  # a group's last strip reads past its table

        # The first batch gives the recurrence plots too, unless they have a batch of their own.
        has_rp = config.has_rp and rp_layout is None
        self.preprocess = PreprocessPlan(gaf_layout, config, has_rp=has_rp)
        self.fill_rows = self._table_launch(gaf_layout, has_gaf=config.has_gaf, has_rp=has_rp)
        self.has_rp_batch = rp_layout is not None
        if rp_layout is not None:
            self.preprocess_rp = PreprocessPlan(rp_layout, config, has_rp=True)
            self.fill_rp_rows = self._table_launch(rp_layout, has_gaf=False, has_rp=True)
        if config.split:
            self.fill_columns = self._table_launch(
                gaf_layout, has_gaf=False, has_rp=True, for_columns=True
            )
        self.write_pixels = self._pixels_launch(gaf_layout.series_count // self.group, warps)

    def _table_launch(
        self, layout: Layout, *, has_gaf: bool, has_rp: bool, for_columns: bool = False
    ) -> TritonLaunch:
        # In a cross plot, the rows come from the samples before the split, and the columns after.
        split = self.config.split
        arguments = layout.kernel_arguments()
        if split:
            arguments["length"] = layout.length - split if for_columns else split
        return TritonLaunch(
            table_kernel,
            programs=layout.series_count * self.lines // TABLE_BLOCK,
            warps=1,
            **arguments,
            size=self.config.columns if for_columns else self.config.size,
            **_option_arguments(self.config),
            start=split if for_columns else 0,
            group=self.group,
            lines=self.lines,
            GAF=has_gaf,
            RP=has_rp,
            BLOCK=TABLE_BLOCK,
            SPEC=self.spec,
        )

    def _pixels_launch(self, image_count: int, warps: int) -> TritonLaunch:
        config = self.config
        tile_rows = self.spec.tile_rows
        programs_per_band = image_count * cdiv(config.columns * self.group, self.program_width)

        # A tall band loads its columns once for many rows, but leaves fewer programs.
        tile_count = programs_per_band * cdiv(config.size, tile_rows)
        tiles_per_band = max(tile_count // TARGET_PROGRAMS, 1)
        band_height = min(tiles_per_band * tile_rows, MAX_BAND_HEIGHT)

        image_elements = self.group * config.field_count * config.size * config.columns
        table_elements = self.group * _table_entries(config) * self.lines
        return TritonLaunch(
            pixels_kernel,
            programs=programs_per_band * cdiv(config.size, band_height),
            warps=warps,
            height=config.size,
            width=config.columns,
            dimension=config.dimension,
            group=self.group,
            lines=self.lines,
            band_height=band_height,
            INT64_OFFSETS=max(image_elements, table_elements) > MAX_INT32_ELEMENTS,
            SPEC=self.spec,
        )

    def __call__(self, gaf_series: Series, rp_series: Series, out: Tensor) -> None:
        row_tables = out.new_empty(self.table_floats, dtype=torch.float32)
        inputs = self.preprocess(gaf_series)
        self.fill_rows(*inputs, row_tables)
        if self.has_rp_batch:
            self.fill_rp_rows(*self.preprocess_rp(rp_series), row_tables)

        column_tables = row_tables
        if self.config.split:
            column_tables = torch.empty_like(row_tables)
            self.fill_columns(*inputs, column_tables)
        self.write_pixels(row_tables, column_tables, out)


@functools.lru_cache(maxsize=1024)
def forward_plan(
    gaf_layout: Layout, rp_layout: Layout | None, config: KernelConfig, out_is_aligned: bool
) -> FusedPlan | StagedPlan:
    """`rp_layout` is None if one batch gives all the fields.

    `out_is_aligned` only keys the cache, since Triton compiles for the output's alignment.
    """
    one_series_per_image = rp_layout is None and _group(gaf_layout, config) == 1
    if one_series_per_image and not config.split and config.size <= MAX_FUSED_SIZE:
        return FusedPlan(gaf_layout, config)
    return StagedPlan(gaf_layout, rp_layout, config)


paa_plan = functools.lru_cache(maxsize=1024)(PaaPlan)
