"""Triton kernels that turn series into line tables, and line tables into images.

A table holds all that an image's rows and columns need to know of a series. Its entries lie `pitch` floats apart,
and each holds one number a line. Channels-last, a sample's `group` series share one table, interleaved as in the
image: lane `line * group + member`.
"""

from dataclasses import dataclass

import triton
import triton.language as tl

from ..interface import TIE_SHARE, WIDE_SCALE, WIDE_TIE_SHARE
from .reading import INF, extremes, frame, kernel, locate, nan, scaled, surveyed

# The entries. STATES is followed by an early and a late state for each component.
COS, SIN, WEIGHT, GAIN, LIMIT, STATES = map(tl.constexpr, range(6))
_TIE_SHARE, _WIDE_SCALE, _WIDE_TIE_SHARE = map(tl.constexpr, (TIE_SHARE, WIDE_SCALE, WIDE_TIE_SHARE))


@dataclass(frozen=True)
class Style:
    """All that is fixed when a kernel is compiled."""

    fields: int
    gasf: int  # each field's plane, or -1
    gadf: int
    rp: int
    norm: str
    rule: str
    binary: bool
    held: int  # components of a state that are unrolled and held in registers
    deep: bool  # whether there are more
    blends: bool  # false when each line is one state
    woven: bool  # channels-last
    grouped: bool  # ... with more than one series to an image
    rows: int  # a tile
    columns: int
    strips: int  # tiles side by side in one program


@triton.jit
def _taps(line, length, size):
    """The two samples that a line blends, and the later one's weight. Whole numbers keep them exact."""
    position = tl.maximum((2 * tl.minimum(line, size - 1).to(tl.int64) + 1) * length - size, 0)
    early = position // (2 * size)
    weight = (position - early * (2 * size)).to(tl.float32) / (2 * size)
    return early, tl.minimum(early + 1, length - 1), weight


@triton.jit
def _polar(x, low, high, under, over, width):
    # 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
    above, below = (x - low).to(tl.float32), tl.where(low < high, (high - x).to(tl.float32), 1.0)
    plus, minus = under + width * (above / (above + below)), over + width * (below / (above + below))
    return (plus - minus) * 0.5, tl.sqrt(plus * minus)


@triton.jit
def _tabulate(
    x, time_stride, length, low, high, measure, table, pitch, line, size, dimension, delay, under, over, width, level,
    ANGLES: tl.constexpr, PLOT: tl.constexpr, STYLE: tl.constexpr,
):  # fmt: skip
    """Fills `table`, which points at the lanes of `line`."""
    poison = tl.where(high < INF, 0.0, nan()) + tl.zeros(line.shape, tl.float32)
    low, high, scale, origin = frame(low, high)
    if ANGLES:
        early, late, weight = _taps(line, length, size)
        bottom, top = low * scale, high * scale
        cos0, sin0 = _polar(scaled(x + early * time_stride, low, high, scale), bottom, top, under, over, width)
        cos1, sin1 = _polar(scaled(x + late * time_stride, low, high, scale), bottom, top, under, over, width)
        tl.store(table + pitch * COS, cos0 + (cos1 - cos0) * weight + poison)
        tl.store(table + pitch * SIN, sin0 + (sin1 - sin0) * weight)
    if PLOT:
        early, late, weight = _taps(line, length - (dimension - 1).to(tl.int64) * delay, size)
        tl.store(table + pitch * WEIGHT, weight)
        for k in tl.range(STYLE.held + (dimension - STYLE.held if STYLE.deep else 0), loop_unroll_factor=STYLE.held):
            component, entry = x + tl.cast(k, tl.int64) * delay * time_stride, table + pitch * (2 * k + STATES)
            tl.store(entry, (scaled(component + early * time_stride, low, high, scale) - origin).to(tl.float32))
            tl.store(entry + pitch, (scaled(component + late * time_stride, low, high, scale) - origin).to(tl.float32))
        if STYLE.binary:
            gain = 1.0
            tl.store(table + pitch * LIMIT, _limit(x, measure, scale, level, STYLE) + poison)
        elif STYLE.rule == "raw":
            gain = tl.where(scale > 0, 1 / tl.where(scale > 0, scale, 1.0), 0.0).to(tl.float32)
        else:  # `level` is the diameter
            gain = 1 / tl.where(scale > 0, ((high * scale - low * scale) * level).to(tl.float32), 1.0)
        tl.store(table + pitch * GAIN, gain + poison)


@triton.jit
def _limit(x, measure, scale, level, STYLE: tl.constexpr):
    """The largest measure that recurs."""
    if STYLE.rule == "fixed":
        limit = scale * level
    else:
        limit = tl.load(measure)
        limit = (tl.sqrt(limit) if STYLE.norm == "l2" else limit).to(tl.float64)
        if STYLE.rule == "distance":
            limit = limit * level * 0.01
    limit *= 1 + _TIE_SHARE
    if x.dtype.element_ty.primitive_bitwidth >= 32 and x.dtype.element_ty != tl.float32:
        limit += tl.where(scale <= _WIDE_SCALE, _WIDE_TIE_SHARE, 0.0)
    return (limit * limit if STYLE.norm == "l2" else limit).to(tl.float32)


@triton.jit
def _read_line(at, pitch, STYLE: tl.constexpr):
    """Indexed like the table. Loads that nothing uses are compiled away."""
    line = ()
    for entry in tl.static_range(STATES + 2 * STYLE.held):
        line = line + (tl.load(at + pitch * entry),)
    return line


@triton.jit
def _add_term(measure, gap, STYLE: tl.constexpr):
    if measure is None:
        total = gap * gap if STYLE.norm == "l2" else tl.abs(gap)
    elif STYLE.norm == "l2":
        total = measure + gap * gap
    elif STYLE.norm == "l1":
        total = measure + tl.abs(gap)
    else:
        total = tl.maximum(measure, tl.abs(gap))
    return total


@triton.jit
def _shade(row, column, row_at, column_at, pitch, dimension, MINE: tl.constexpr, THEIRS: tl.constexpr, STYLE: tl.constexpr):
    """Compares the rows' early (MINE = 0) or late states with the columns' early (THEIRS = 0) or late ones."""
    measure = _add_term(None, row[STATES + MINE] - column[STATES + THEIRS], STYLE)
    for k in tl.static_range(1, STYLE.held):
        measure = _add_term(measure, row[STATES + 2 * k + MINE] - column[STATES + 2 * k + THEIRS], STYLE)
    if STYLE.deep:
        for entry in range(STATES + 2 * STYLE.held, 2 * dimension + STATES, 2):
            gap = tl.load(row_at + (entry + MINE) * pitch) - tl.load(column_at + (entry + THEIRS) * pitch)
            measure = _add_term(measure, gap, STYLE)
    if STYLE.binary:
        measure = (measure <= column[LIMIT]).to(tl.float32)
    elif STYLE.norm == "l2":
        measure = tl.sqrt(measure)
    return measure


@triton.jit
def _field(PLANE: tl.constexpr, row, column, row_at, column_at, pitch, dimension, STYLE: tl.constexpr):
    if STYLE.gasf == PLANE:
        pixels = row[COS] * column[COS] - row[SIN] * column[SIN]
    elif STYLE.gadf == PLANE:
        pixels = row[SIN] * column[COS] - row[COS] * column[SIN]
    else:
        pixels = _shade(row, column, row_at, column_at, pitch, dimension, 0, 0, STYLE)
        if STYLE.blends:
            right = _shade(row, column, row_at, column_at, pitch, dimension, 0, 1, STYLE)
            below = _shade(row, column, row_at, column_at, pitch, dimension, 1, 0, STYLE)
            corner = _shade(row, column, row_at, column_at, pitch, dimension, 1, 1, STYLE)
            upper, lower = pixels + (right - pixels) * column[WEIGHT], below + (corner - below) * column[WEIGHT]
            pixels = upper + (lower - upper) * row[WEIGHT]
        pixels *= row[GAIN]
    return pixels


@triton.jit
def _store_woven(at, inside, planes, STYLE: tl.constexpr):
    """Gives the fields an axis of their own, padded to a power of two, so that a warp stores one run of memory."""
    if STYLE.fields == 2:
        pixels = tl.join(planes[0], planes[1])
    else:
        pixels = tl.join(tl.join(planes[0], planes[2]), tl.join(planes[1], planes[2]))
        pixels = tl.reshape(pixels, [STYLE.rows, STYLE.columns, 4])
    field = tl.arange(0, pixels.shape[2])[None, None, :]
    tl.store(at[:, :, None] + field, pixels, inside[:, :, None] & (field < STYLE.fields))


@triton.jit
def _paint(table, pitch, out, size, group, first_row, last_row, first_lane, dimension, STYLE: tl.constexpr):
    """Holds the columns of a few strips in registers, and walks down the rows."""
    lanes, width = first_lane + tl.arange(0, STYLE.columns)[None, :], size * group
    columns = ()
    for strip in tl.static_range(STYLE.strips):
        columns = columns + (_read_line(table + strip * STYLE.columns + lanes, pitch, STYLE),)
    for top in range(first_row, last_row, STYLE.rows):
        i = top + tl.arange(0, STYLE.rows)[:, None]
        row_at = table + (i * group + lanes % group if STYLE.grouped else i)  # grouped tiles have one strip
        row = _read_line(row_at, pitch, STYLE)
        for strip in tl.static_range(STYLE.strips):
            j = strip * STYLE.columns + lanes
            planes = ()
            for plane in tl.static_range(STYLE.fields):
                pixels = _field(plane, row, columns[strip], row_at, table + j, pitch, dimension, STYLE)
                planes = planes + (pixels.to(out.dtype.element_ty),)
            inside = (i < size) & (j < width)
            if STYLE.woven and STYLE.fields > 1:
                _store_woven(out + (i * width + j) * STYLE.fields, inside, planes, STYLE)
            else:
                for plane in tl.static_range(STYLE.fields):
                    tl.store(out + plane * size * width + (i * width + j), planes[plane], inside)


@kernel("dimension", "delay")
def fused_kernel(
    x, surveys, measures, table, out, channels, length, sample_stride, channel_stride, time_stride, size, dimension,
    delay, under, over, width, level: tl.float64, STYLE: tl.constexpr,
):  # fmt: skip
    """One program reads one series, fills its table and paints all of its image."""
    PITCH: tl.constexpr = STYLE.columns * STYLE.strips
    index = tl.program_id(0).to(tl.int64)
    x = locate(x, index, channels, sample_stride, channel_stride)
    if surveys is None:
        low, high = extremes(x, time_stride, 0, length, 256)
    else:
        low, high, length = surveyed(surveys, index)
    if measures is not None:
        measures += index
    table += index * (2 * dimension + STATES) * PITCH
    line = tl.arange(0, PITCH)
    _tabulate(
        x, time_stride, length, low, high, measures, table + line, PITCH, line, size, dimension, delay, under, over,
        width, level, STYLE.gasf >= 0 or STYLE.gadf >= 0, STYLE.rp >= 0, STYLE,
    )  # fmt: skip
    tl.debug_barrier()
    _paint(table, PITCH, out + index * STYLE.fields * size * size, size, 1, 0, size, 0, dimension, STYLE)


@kernel("size", "dimension", "delay", "group", "lines")
def tabulate_kernel(
    x, surveys, measures, table, channels, length, sample_stride, channel_stride, time_stride, size, dimension, delay,
    under, over, width, level: tl.float64, group, lines,
    ANGLES: tl.constexpr, PLOT: tl.constexpr, BLOCK: tl.constexpr, STYLE: tl.constexpr,
):  # fmt: skip
    """One program fills BLOCK lines of one series."""
    program, pitch = tl.program_id(0).to(tl.int64), lines.to(tl.int64) * group
    index, line = program // (lines // BLOCK), program % (lines // BLOCK) * BLOCK + tl.arange(0, BLOCK)
    x = locate(x, index, channels, sample_stride, channel_stride)
    if surveys is None:
        low, high = extremes(x, time_stride, 0, length, 256)
    else:
        low, high, length = surveyed(surveys, index)
    if measures is not None:
        measures += index
    table += index // group * (2 * dimension + STATES) * pitch + line * group + index % group
    _tabulate(
        x, time_stride, length, low, high, measures, table, pitch, line, size, dimension, delay, under, over, width,
        level, ANGLES, PLOT, STYLE,
    )  # fmt: skip


@kernel("dimension", "group", "band")
def paint_kernel(table, out, size, dimension, group, lines, band, WIDE: tl.constexpr, STYLE: tl.constexpr):
    """One program paints `band` rows of a few strips. WIDE images have too many pixels for 32-bit offsets."""
    if WIDE:
        size, lines = size.to(tl.int64), lines.to(tl.int64)
    if not STYLE.grouped:
        group = 1
    program, pitch = tl.program_id(0), lines * group
    across, down = tl.cdiv(size * group, STYLE.columns * STYLE.strips), tl.cdiv(size, band)
    image, first_row = (program // (across * down)).to(tl.int64), program // across % down * band
    table += image * (2 * dimension + STATES) * pitch
    out += image * STYLE.fields * group * size * size
    first_lane = program % across * (STYLE.columns * STYLE.strips)
    _paint(table, pitch, out, size, group, first_row, tl.minimum(first_row + band, size), first_lane, dimension, STYLE)
