"""The Triton kernels.

No n x n field is ever built. Each series is first reduced to a line table, which holds a few
numbers for each line of the image: that is, for each row, and so for each column too. A pixel
depends only on its two lines, so the time goes into writing the output.

    series.py      helpers that read a series and scale it
    preprocess.py  passes over whole series: their extremes, scaled copies and window means
    table.py       series -> line table
    pixels.py      line table -> pixels
    forward.py     the kernels that make images from those two steps
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import triton

# Triton would otherwise compile anew whenever one of these became 1 or a multiple of 16.
_SHAPE_ARGUMENTS = ("channels", "length", "sample_stride", "channel_stride")
# These may be views at any offset. They are read a sample at a time, so alignment gains nothing.
_INPUT_POINTERS = ("x", "lengths", "bounds", "origins")


def kernel(do_not_specialize: Sequence[str]) -> Callable[..., Any]:
    """`triton.jit`, set so that a new shape of input needs no new compilation."""
    return triton.jit(
        do_not_specialize=[*_SHAPE_ARGUMENTS, *do_not_specialize],
        do_not_specialize_on_alignment=_INPUT_POINTERS,
    )


@dataclass(frozen=True, kw_only=True)
class Specialization:
    """All that is fixed when an imaging kernel is compiled. The kernels call it SPEC.

    Attributes:
        field_count: Planes that each series writes.
        gasf_plane: Where the field stands among those planes, or -1. So are the next two.
        norm: As in `KernelConfig`. So are `rule`, `thresholded` and `corners`.
        unrolled_components: Components of a state that are held in registers.
        has_more_components: Whether a state has others, which a loop reads from the table.
        interpolates: False when each line of a recurrence plot is exactly one state.
        has_bounds: Whether samples are clamped to a `data_range`.
        has_lengths: Whether each series has its own length.
        channels_last: Whether a pixel's planes lie next to each other in memory.
        grouped: Whether, channels-last, several series share each image.
        tile_rows: Rows that one step of a program writes.
        tile_columns: Columns in a tile.
        strips: Tiles side by side in one step.
    """

    field_count: int
    gasf_plane: int
    gadf_plane: int
    rp_plane: int
    norm: str
    rule: str
    thresholded: bool
    corners: bool
    unrolled_components: int
    has_more_components: bool
    interpolates: bool
    has_bounds: bool
    has_lengths: bool
    channels_last: bool
    grouped: bool
    tile_rows: int
    tile_columns: int
    strips: int
