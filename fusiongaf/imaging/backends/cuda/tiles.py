"""The tile in which each kind of image is written.

`python -m benchmarks.gpu.tiles` times the alternatives on a GPU, and prints the best beside these.
"""

from typing import Literal, NamedTuple

import torch

from fusiongaf.imaging.kernel_config import KernelConfig

Kind = Literal["aligned", "unaligned", "register-heavy", "channels-last"]


class TileKey(NamedTuple):
    """A row of TILES.

    Attributes:
        kind: "aligned" rows are a multiple of 16 pixels long, which allows vector stores.
            "unaligned" rows do best when a warp owns whole rows. "register-heavy" is aligned, with
            16-bit pixels or more than three components to a state, and would spill in a large tile.
        width: The columns that one program covers. It takes several tiles if they are narrower.
    """

    kind: Kind
    width: int


class Tile(NamedTuple):
    """Powers of two. There are at most 32 rows, and a channels-last tile has its key's width."""

    rows: int
    columns: int
    warps: int


# A size marks the tiles that were fastest at that size on an H100, in a prototype of the fused
# kernel. The others were chosen to avoid register spills, and have not been timed.
TILES = {
    TileKey("aligned", 32): Tile(rows=16, columns=32, warps=4),  # 32
    TileKey("aligned", 64): Tile(rows=16, columns=32, warps=16),  # 64
    TileKey("aligned", 128): Tile(rows=32, columns=64, warps=4),  # 128
    TileKey("unaligned", 32): Tile(rows=16, columns=32, warps=2),
    TileKey("unaligned", 64): Tile(rows=8, columns=64, warps=2),
    TileKey("unaligned", 128): Tile(rows=8, columns=128, warps=2),  # 97
    TileKey("register-heavy", 32): Tile(rows=16, columns=32, warps=2),
    TileKey("register-heavy", 64): Tile(rows=8, columns=64, warps=2),  # 64, bfloat16
    TileKey("register-heavy", 128): Tile(rows=8, columns=128, warps=4),
    TileKey("channels-last", 32): Tile(rows=8, columns=32, warps=1),
    TileKey("channels-last", 64): Tile(rows=8, columns=64, warps=2),
    TileKey("channels-last", 128): Tile(rows=8, columns=128, warps=4),
}


def tile_key(config: KernelConfig, group: int) -> TileKey:
    """The row of TILES for these options, where `group` series share each image."""
    row_length = config.columns * group
    width = next((width for width in (32, 64) if row_length <= width), 128)
    if config.channels_last and group * config.field_count > 1:
        return TileKey("channels-last", width)
    if row_length % 16:
        return TileKey("unaligned", width)
    if config.dtype != torch.float32 or config.dimension > 3:
        return TileKey("register-heavy", width)
    return TileKey("aligned", width)
