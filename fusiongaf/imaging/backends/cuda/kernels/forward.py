"""The kernels that make images.

`fused_kernel` does all the work for small images. The others are made in two launches:
`table_kernel` and then `pixels_kernel`. The arguments from `size` to `level` are those of
`table.Options`. They come one by one, since `do_not_specialize` works by an argument's name.
"""

import triton.language as tl

from fusiongaf.imaging.backends.cuda.kernels import kernel
from fusiongaf.imaging.backends.cuda.kernels.pixels import Image, write_pixels
from fusiongaf.imaging.backends.cuda.kernels.series import SeriesView, series_pointer
from fusiongaf.imaging.backends.cuda.kernels.table import STATES, Options, Table, fill_table


@kernel(do_not_specialize=["dimension", "delay"])
def fused_kernel(
    x,  # (batch, channels, length), with any strides
    stats,  # from minmax_kernel, or None
    selected,  # (series,) reduced distances from select.cu, or None
    tables,  # scratch: (series, entries, PITCH)
    out,  # (series, fields, size, size), or channels-last with one channel
    channels,
    length,
    sample_stride,
    channel_stride,
    time_stride,
    size,
    dimension,
    delay,
    floor_margin,
    ceiling_margin,
    range_width,
    level: tl.float64,
    SPEC: tl.constexpr,
):
    """One program reads one series, fills its table and writes all of its planes."""
    PITCH: tl.constexpr = SPEC.tile_columns * SPEC.strips
    index = tl.program_id(0).to(tl.int64)
    line = tl.arange(0, PITCH)
    entries = 2 * dimension + STATES
    table = Table(tables + index * entries * PITCH, PITCH)
    pointer = series_pointer(x, index, channels, sample_stride, channel_stride)

    fill_table(
        table=Table(table.pointer + line, PITCH),
        line=line,
        series=SeriesView(pointer, time_stride, length),
        index=index,
        stats=stats,
        selected=selected,
        options=Options(size, dimension, delay, floor_margin, ceiling_margin, range_width, level),
        GAF=SPEC.gasf_plane >= 0 or SPEC.gadf_plane >= 0,
        RP=SPEC.rp_plane >= 0,
        SPEC=SPEC,
    )
    tl.debug_barrier()  # each thread now reads lines that others wrote
    write_pixels(
        image=Image(out + index * SPEC.field_count * size * size, height=size, width=size, group=1),
        row_table=table,
        column_table=table,
        row_begin=0,
        row_end=size,
        column_begin=0,
        dimension=dimension,
        SPEC=SPEC,
    )


@kernel(do_not_specialize=["size", "dimension", "delay", "start", "group", "lines"])
def table_kernel(
    x,  # (batch, channels, time), with any strides
    stats,  # from minmax_kernel, or None
    selected,  # (series,) reduced distances from select.cu, or None
    tables,  # out: (series / group, entries, lines, group)
    channels,
    length,
    sample_stride,
    channel_stride,
    time_stride,
    size,
    dimension,
    delay,
    floor_margin,
    ceiling_margin,
    range_width,
    level: tl.float64,
    start,
    group,
    lines,
    GAF: tl.constexpr,
    RP: tl.constexpr,
    BLOCK: tl.constexpr,
    SPEC: tl.constexpr,
):
    """One program fills BLOCK lines of one series' table, from the `length` samples at `start`."""
    program = tl.program_id(0).to(tl.int64)
    blocks_per_series = lines // BLOCK
    index = program // blocks_per_series
    line = program % blocks_per_series * BLOCK + tl.arange(0, BLOCK)

    pointer = series_pointer(x, index, channels, sample_stride, channel_stride)
    pointer += start.to(tl.int64) * time_stride
    entries = 2 * dimension + STATES
    pitch = lines.to(tl.int64) * group
    offsets = index // group * entries * pitch + line * group + index % group
    fill_table(
        table=Table(tables + offsets, pitch),
        line=line,
        series=SeriesView(pointer, time_stride, length),
        index=index,
        stats=stats,
        selected=selected,
        options=Options(size, dimension, delay, floor_margin, ceiling_margin, range_width, level),
        GAF=GAF,
        RP=RP,
        SPEC=SPEC,
    )


@kernel(do_not_specialize=["dimension", "group", "band_height"])
def pixels_kernel(
    row_tables,  # from table_kernel
    column_tables,  # the same, except in a cross plot
    out,  # (series, fields, height, width), or channels-last
    height,
    width,
    dimension,
    group,
    lines,
    band_height,
    INT64_OFFSETS: tl.constexpr,
    SPEC: tl.constexpr,
):
    """One program writes `band_height` rows of a few strips of one image."""
    if INT64_OFFSETS:
        height = tl.cast(height, tl.int64)
        width = tl.cast(width, tl.int64)
        lines = tl.cast(lines, tl.int64)
    if not SPEC.grouped:
        group = 1  # a constant, so that the compiler can tell that rows are aligned

    PROGRAM_WIDTH: tl.constexpr = SPEC.tile_columns * SPEC.strips
    program = tl.program_id(0)
    programs_across = tl.cdiv(width * group, PROGRAM_WIDTH)
    programs_down = tl.cdiv(height, band_height)
    index = (program // (programs_across * programs_down)).to(tl.int64)
    row_begin = program // programs_across % programs_down * band_height

    entries = 2 * dimension + STATES
    pitch = lines * group
    table_offset = index * entries * pitch
    image_offset = index * SPEC.field_count * group * height * width
    write_pixels(
        image=Image(out + image_offset, height, width, group),
        row_table=Table(row_tables + table_offset, pitch),
        column_table=Table(column_tables + table_offset, pitch),
        row_begin=row_begin,
        row_end=tl.minimum(row_begin + band_height, height),
        column_begin=program % programs_across * PROGRAM_WIDTH,
        dimension=dimension,
        SPEC=SPEC,
    )
