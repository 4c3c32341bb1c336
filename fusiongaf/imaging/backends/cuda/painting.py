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
    corners: bool
    clamps: bool  # whether there is a data range
    ragged: bool  # whether the surveys give each series' length
    woven: bool  # channels-last
    grouped: bool  # ... with more than one series to an image
    rows: int  # a tile
    columns: int
    strips: int  # tiles side by side in one program


@triton.jit
def _taps(line, length, size, STYLE: tl.constexpr):
    """The two samples that a line blends, and the later one's weight. Whole numbers keep them exact."""
    pixel = line
    if STYLE.corners:
        pixel, size = line // 2, size // 2
    position = tl.maximum((2 * tl.minimum(pixel, size - 1).to(tl.int64) + 1) * length - size, 0)
    early = position // (2 * size)
    late, weight = tl.minimum(early + 1, length - 1), (position - early * (2 * size)).to(tl.float32) / (2 * size)
    if STYLE.corners:
        early = tl.where(line % 2 == 1, late, early)
    return early, late, weight


@triton.jit
def _blend(early, late, weight):
    return early + (late - early) * weight


@triton.jit
def _polar(x, low, high, inverse, under, over, width):
    # 1 - cos² cancels near the extremes; (1 + cos)(1 - cos), each measured from its own end, does not.
    above, below = (
        ((x - low) * inverse).to(tl.float32),
        tl.where(low < high, ((high - x) * inverse).to(tl.float32), 1.0),
    )
    plus, minus = under + width * above, over + width * below
    return (plus - minus) * 0.5, tl.sqrt(plus * minus)


@triton.jit
def _tabulate(
    x, surveys, measures, index, length, time_stride, table, pitch, line, size, dimension, delay, under, over, width,
    level, ANGLES: tl.constexpr, PLOT: tl.constexpr, STYLE: tl.constexpr,
):  # fmt: skip
    """Fills `table`, which points at the lanes of `line`, from the series at `x`."""
    if surveys is None:
        low, high = extremes(x, time_stride, 0, length, 128)
    else:
        low, high, own_length = surveyed(surveys, index)
        if STYLE.ragged:
            length = own_length
    poison = tl.where(high < INF, 0.0, nan()) + tl.zeros(line.shape, tl.float32)
    low, high, scale, origin = frame(low, high)
    bottom, top = low * scale, high * scale
    inverse = 1 / tl.where(scale > 0, top - bottom, 1.0)
    if ANGLES:
        early, late, weight = _taps(line, length, size, STYLE)
        x0 = scaled(x + early * time_stride, low, high, scale, STYLE.clamps)
        x1 = scaled(x + late * time_stride, low, high, scale, STYLE.clamps)
        cos0, sin0 = _polar(x0, bottom, top, inverse, under, over, width)
        cos1, sin1 = _polar(x1, bottom, top, inverse, under, over, width)
        tl.store(table + pitch * COS, _blend(cos0, cos1, weight) + poison)
        tl.store(table + pitch * SIN, _blend(sin0, sin1, weight))
    if PLOT:
        early, late, weight = _taps(line, length - (dimension - 1).to(tl.int64) * delay, size, STYLE)
        tl.store(table + pitch * WEIGHT, weight)
        component = x
        for k in range(dimension if STYLE.deep else STYLE.held):
            x0 = scaled(component + early * time_stride, low, high, scale, STYLE.clamps)
            x1 = scaled(component + late * time_stride, low, high, scale, STYLE.clamps)
            tl.store(table + pitch * (2 * k + STATES), (x0 - origin).to(tl.float32))
            tl.store(table + pitch * (2 * k + STATES + 1), (x1 - origin).to(tl.float32))
            component += delay.to(tl.int64) * time_stride
        if STYLE.binary:
            gain = 1.0
            tl.store(table + pitch * LIMIT, _limit(x, measures, index, scale, level, STYLE) + poison)
        elif STYLE.rule == "raw":
            gain = ((high - low) * inverse).to(tl.float32)
        else:
            gain = (inverse * level).to(tl.float32)
        tl.store(table + pitch * GAIN, gain + poison)


@triton.jit
def _limit(x, measures, index, scale, level, STYLE: tl.constexpr):
    """The largest measure that recurs."""
    if STYLE.rule == "fixed":
        limit = scale * level
    else:
        limit = tl.load(measures + index)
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
def _add_component(measures, row_states, column_states, STYLE: tl.constexpr):
    """Corner 2i + j compares the rows' early (i = 0) or late states with the columns' early (j = 0) or late ones."""
    totals = ()
    for corner in tl.static_range(tl.constexpr(4 if STYLE.blends else 1)):
        gap = row_states[corner // 2] - column_states[corner % 2]
        total = gap * gap if STYLE.norm == "l2" else tl.abs(gap)
        if measures is not None:
            total = tl.maximum(measures[corner], total) if STYLE.norm == "linf" else measures[corner] + total
        totals = totals + (total,)
    return totals


@triton.jit
def _shade(measure, limit, STYLE: tl.constexpr):
    if STYLE.binary:
        measure = (measure <= limit).to(tl.float32)
    elif STYLE.norm == "l2":
        measure = tl.sqrt(measure)
    return measure


@triton.jit
def _recurrence(row, column, row_at, column_at, pitch, dimension, STYLE: tl.constexpr):
    corners = _add_component(None, (row[STATES], row[STATES + 1]), (column[STATES], column[STATES + 1]), STYLE)
    for k in tl.static_range(STATES + 2, STATES + 2 * STYLE.held, 2):
        corners = _add_component(corners, (row[k], row[k + 1]), (column[k], column[k + 1]), STYLE)
    if STYLE.deep:
        for entry in range(STATES + 2 * STYLE.held, 2 * dimension + STATES, 2):
            mine, theirs = row_at + pitch * entry, column_at + pitch * entry
            corners = _add_component(
                corners, (tl.load(mine), tl.load(mine + pitch)), (tl.load(theirs), tl.load(theirs + pitch)), STYLE
            )
    pixels = _shade(corners[0], column[LIMIT], STYLE)
    if STYLE.blends:
        upper = _blend(pixels, _shade(corners[1], column[LIMIT], STYLE), column[WEIGHT])
        lower = _blend(
            _shade(corners[2], column[LIMIT], STYLE), _shade(corners[3], column[LIMIT], STYLE), column[WEIGHT]
        )
        pixels = _blend(upper, lower, row[WEIGHT])
    return pixels * row[GAIN]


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
def _paint(
    rows, columns, pitch, out, height, width, group, first_row, last_row, first_lane, dimension, STYLE: tl.constexpr
):
    """Holds a few strips of `columns` in registers, and walks down `rows`. Only in a cross plot do those differ."""
    lanes, width = first_lane + tl.arange(0, STYLE.columns)[None, :], width * group
    strips = ()
    for strip in tl.static_range(tl.constexpr(STYLE.strips)):
        strips = strips + (_read_line(columns + strip * STYLE.columns + lanes, pitch, STYLE),)
    for top in range(first_row, last_row, STYLE.rows):
        i = top + tl.arange(0, STYLE.rows)[:, None]
        row_at = rows + (i * group + lanes % group if STYLE.grouped else i)  # grouped tiles have one strip
        row = _read_line(row_at, pitch, STYLE)
        for strip in tl.static_range(tl.constexpr(STYLE.strips)):
            column, j = strips[strip], strip * STYLE.columns + lanes
            planes = ()
            for plane in tl.static_range(tl.constexpr(STYLE.fields)):
                if plane == STYLE.gasf:
                    pixels = row[COS] * column[COS] - row[SIN] * column[SIN]
                elif plane == STYLE.gadf:
                    pixels = row[SIN] * column[COS] - row[COS] * column[SIN]
                else:
                    pixels = _recurrence(row, column, row_at, columns + j, pitch, dimension, STYLE)
                planes = planes + (pixels.to(out.dtype.element_ty),)
            inside = (i < height) & (j < width)
            if STYLE.woven and STYLE.fields > 1:
                _store_woven(out + (i * width + j) * STYLE.fields, inside, planes, STYLE)
            else:
                for plane in tl.static_range(tl.constexpr(STYLE.fields)):
                    tl.store(out + height * width * plane + (i * width + j), planes[plane], inside)


@kernel("dimension", "delay")
def fused_kernel(
    x, surveys, measures, table, out, channels, length, sample_stride, channel_stride, time_stride, size, dimension,
    delay, under, over, width, level: tl.float64, STYLE: tl.constexpr,
):  # fmt: skip
    """One program reads one series, fills its table and paints all of its image."""
    PITCH: tl.constexpr = STYLE.columns * STYLE.strips
    index, line = tl.program_id(0).to(tl.int64), tl.arange(0, PITCH)
    table += index * (2 * dimension + STATES) * PITCH
    _tabulate(
        locate(x, index, channels, sample_stride, channel_stride), surveys, measures, index, length, time_stride,
        table + line, PITCH, line, size, dimension, delay, under, over, width, level,
        STYLE.gasf >= 0 or STYLE.gadf >= 0, STYLE.rp >= 0, STYLE,
    )  # fmt: skip
    tl.debug_barrier()
    _paint(table, table, PITCH, out + index * STYLE.fields * size * size, size, size, 1, 0, size, 0, dimension, STYLE)


@kernel("size", "dimension", "delay", "group", "lines", "start")
def tabulate_kernel(
    x, surveys, measures, table, channels, length, sample_stride, channel_stride, time_stride, size, dimension, delay,
    under, over, width, level: tl.float64, start, group, lines,
    ANGLES: tl.constexpr, PLOT: tl.constexpr, BLOCK: tl.constexpr, STYLE: tl.constexpr,
):  # fmt: skip
    """One program fills BLOCK lines of one series, from the `length` samples at `start`."""
    program, pitch = tl.program_id(0).to(tl.int64), lines.to(tl.int64) * group
    index, line = program // (lines // BLOCK), program % (lines // BLOCK) * BLOCK + tl.arange(0, BLOCK)
    x = locate(x, index, channels, sample_stride, channel_stride) + start.to(tl.int64) * time_stride
    table += index // group * (2 * dimension + STATES) * pitch + line * group + index % group
    _tabulate(
        x, surveys, measures, index, length, time_stride, table, pitch, line, size, dimension, delay, under, over,
        width, level, ANGLES, PLOT, STYLE,
    )  # fmt: skip


@kernel("dimension", "group", "band")
def paint_kernel(
    rows, columns, out, height, width, dimension, group, lines, band, WIDE: tl.constexpr, STYLE: tl.constexpr
):
    """One program paints `band` rows of a few strips. WIDE images, or their tables, outgrow 32-bit offsets."""
    if WIDE:
        height, width, lines = tl.cast(height, tl.int64), tl.cast(width, tl.int64), lines.to(tl.int64)
    if not STYLE.grouped:
        group = 1
    program, pitch = tl.program_id(0), lines * group
    across, down = tl.cdiv(width * group, STYLE.columns * STYLE.strips), tl.cdiv(height, band)
    image, first_row = (program // (across * down)).to(tl.int64), program // across % down * band
    table = image * (2 * dimension + STATES) * pitch
    _paint(
        rows + table, columns + table, pitch, out + image * STYLE.fields * group * height * width, height, width, group,
        first_row, tl.minimum(first_row + band, height), program % across * (STYLE.columns * STYLE.strips),
        dimension, STYLE,
    )  # fmt: skip
