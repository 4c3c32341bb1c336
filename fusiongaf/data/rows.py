"""The user's own rows, for putting predictions beside them."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from fusiongaf.data.dataset import Split
from fusiongaf.data.options import Options
from fusiongaf.data.origin import invert
from fusiongaf.data.zips import reopen
from fusiongaf.options.messages import Message

if TYPE_CHECKING:
    import polars as pl

    from fusiongaf.data.tables.table import Table


def source_rows(source: Any, split: Split) -> pl.DataFrame:
    """The rows of the `source` from which `split` was loaded, in the order of `split.to_rows`.

    A text file gives each cell as it is written. Many files get a first column, `file`.
    """
    import polars as pl

    from fusiongaf.data.loading import is_frame
    from fusiongaf.data.readers import open_table
    from fusiongaf.data.tables.frames import open_frame

    origin = split.origin
    frames = source if isinstance(source, list | tuple) else [source]
    if origin is not None and all(map(is_frame, frames)):
        tables = [open_frame(frame, Options()) for frame in frames]
    elif origin is not None and origin.files:
        options = Options(verbatim=True, **origin.text_options)
        tables = [open_table(reopen(path), options) for path in origin.files]
    else:
        problem = "this source is not a table, so it has no rows to put predictions beside."
        raise ValueError(Message(problem, kind="no-rows"))

    parts = [_as_written(table) for table in tables]
    if "file" in origin.facts:
        folder = os.path.commonpath([os.path.dirname(path) for path in origin.files])  # noqa: PTH120
        name = _unused_name("file", {column for part in parts for column in part.columns})
        parts = [
            part.select(pl.lit(os.path.relpath(path, folder or ".")).alias(name), pl.all())
            for part, path in zip(parts, origin.files, strict=True)
        ]
    rows = pl.concat(parts, how="diagonal_relaxed")
    if len(rows) != origin.height:
        problem = f"the source has {len(rows)} rows, and had {origin.height} when it was loaded."
        raise ValueError(problem)
    return rows


def _as_written(table: Table) -> pl.DataFrame:
    """A table's frame, with its names and its empty rows."""
    import polars as pl

    names: list[str] = []
    used: set[str] = set()
    for name in table.header.names:
        names.append(_unused_name(name, used))
        used.add(names[-1])
    frame = table.frame.clone()
    frame.columns = names
    positions = invert(table.rows, table.height)
    if positions is None:
        return frame
    return frame.select(pl.all().gather(pl.Series(positions).replace(-1, None)))


def _unused_name(name: str, used: set[str]) -> str:
    while name in used:
        name += "_"
    return name
