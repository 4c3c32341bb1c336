"""From line tables to pixels.

A program holds a few strips of columns in registers, and walks down the rows a tile at a time.
`row` holds lines shaped (tile_rows, 1) and `column` lines shaped (1, tile_columns), so that
arithmetic between them broadcasts to a tile.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from fusiongaf.imaging.backends.cuda.kernels.table import (
    Lines,
    Table,
    lerp,
    load_component,
    load_lines,
)


class Image(NamedTuple):
    """The planes of one series or, channels-last, of the `group` series of one sample."""

    pointer: tl.tensor
    height: tl.tensor
    width: tl.tensor
    group: tl.tensor


@triton.jit
def _add_component(distances, row_component, column_component, SPEC: tl.constexpr):
    """The reduced distances at a pixel's corners, with one more component of the states.

    Corner 2i + j compares the row's early (i = 0) or late state with the column's early (j = 0)
    or late one.
    """
    updated = ()
    for corner in tl.static_range(tl.constexpr(4 if SPEC.interpolates else 1)):
        difference = row_component[corner // 2] - column_component[corner % 2]
        if SPEC.norm == "l2":
            term = difference * difference
        else:
            term = tl.abs(difference)

        if distances is None:
            distance = term
        elif SPEC.norm == "linf":
            distance = tl.maximum(distances[corner], term)
        else:
            distance = distances[corner] + term
        updated = updated + (distance,)
    return updated


@triton.jit
def _recurrence_plot(row, column, dimension, SPEC: tl.constexpr):
    distances = _add_component(None, row.states[0], column.states[0], SPEC)
    for k in tl.static_range(1, tl.constexpr(SPEC.unrolled_components)):
        distances = _add_component(distances, row.states[k], column.states[k], SPEC)
    if SPEC.has_more_components:
        for component in range(SPEC.unrolled_components, dimension):
            row_component = load_component(row, component)
            column_component = load_component(column, component)
            distances = _add_component(distances, row_component, column_component, SPEC)

    corners = ()
    for corner in tl.static_range(len(distances)):
        value = distances[corner]
        if SPEC.thresholded:
            value = (value <= column.threshold).to(tl.float32)
        elif SPEC.norm == "l2":
            value = tl.sqrt(value)
        corners = corners + (value,)

    if SPEC.interpolates:
        upper = lerp(corners[0], corners[1], column.weight)
        lower = lerp(corners[2], corners[3], column.weight)
        pixels = lerp(upper, lower, row.weight)
    else:
        pixels = corners[0]
    return pixels * row.gain


@triton.jit
def _planes(row, column, dimension, DTYPE: tl.constexpr, SPEC: tl.constexpr):
    """A tile of each field, in the output's order."""
    planes = ()
    for plane in tl.static_range(tl.constexpr(SPEC.field_count)):
        if plane == SPEC.gasf_plane:
            pixels = row.cos * column.cos - row.sin * column.sin
        elif plane == SPEC.gadf_plane:
            pixels = row.sin * column.cos - row.cos * column.sin
        else:
            pixels = _recurrence_plot(row, column, dimension, SPEC)
        planes = planes + (pixels.to(DTYPE),)
    return planes


@triton.jit
def _store_channels_last(pointers, planes, mask, SPEC: tl.constexpr):
    """The fields get a last axis of their own, so that a warp stores one run of memory."""
    if SPEC.field_count == 2:
        pixels = tl.join(planes[0], planes[1])
    else:
        # An axis must be a power of two long. The order is 0, 1, 2, 2, and the mask drops the last.
        pixels = tl.join(tl.join(planes[0], planes[2]), tl.join(planes[1], planes[2]))
        pixels = tl.reshape(pixels, [SPEC.tile_rows, SPEC.tile_columns, 4])
    field = tl.arange(0, pixels.shape[2])[None, None, :]
    mask = mask[:, :, None] & (field < SPEC.field_count)
    tl.store(pointers[:, :, None] + field, pixels, mask=mask)


@triton.jit
def write_pixels(
    image,
    row_table,
    column_table,
    row_begin,
    row_end,
    column_begin,
    dimension,
    SPEC: tl.constexpr,
):
    """Write rows [row_begin, row_end) of the strips that start at `column_begin`.

    The two tables differ only in a cross plot. Each series of a group counts as a column.
    """
    row_length = image.width * image.group
    first_strip = column_begin + tl.arange(0, SPEC.tile_columns)[None, :]
    strips = ()
    for strip in tl.static_range(tl.constexpr(SPEC.strips)):
        pointers = column_table.pointer + strip * SPEC.tile_columns + first_strip
        strips = strips + (load_lines(Table(pointers, column_table.pitch), SPEC),)

    for top in range(row_begin, row_end, SPEC.tile_rows):
        i = top + tl.arange(0, SPEC.tile_rows)[:, None]
        if SPEC.grouped:
            # Each column needs the row of its own series. Such tiles have only one strip.
            row_lines = i * image.group + first_strip % image.group
        else:
            row_lines = i
        row = load_lines(Table(row_table.pointer + row_lines, row_table.pitch), SPEC)

        for strip in tl.static_range(tl.constexpr(SPEC.strips)):
            j = strip * SPEC.tile_columns + first_strip
            column = Lines(*strips[strip])  # Triton 3.6 drops the fields' names in a tuple
            planes = _planes(row, column, dimension, image.pointer.dtype.element_ty, SPEC)
            offsets = i * row_length + j
            mask = (i < image.height) & (j < row_length)
            if SPEC.channels_last and SPEC.field_count > 1:
                _store_channels_last(image.pointer + offsets * SPEC.field_count, planes, mask, SPEC)
            else:
                for plane in tl.static_range(tl.constexpr(SPEC.field_count)):
                    plane_pointer = image.pointer + image.height * row_length * plane
                    tl.store(plane_pointer + offsets, planes[plane], mask=mask)
