"""Hand a file to the reader of its format. Each is imported only when it is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fusiongaf.data import text
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.formats.arrays import read_numpy, split_arrays
from fusiongaf.data.options import File, Options
from fusiongaf.data.suffixes import SOUND, SUFFIXES, TEXT, WORKBOOKS

if TYPE_CHECKING:
    from fusiongaf.data.tables.table import Table


def read_file(file: File, options: Options) -> list[Split]:
    """A file's series, or its training and test series."""
    suffix = format_of(file, options)
    if suffix in (".npy", ".npz"):
        return split_arrays(file, read_numpy(file), options)

    from fusiongaf.data.formats.arff import read_arff
    from fusiongaf.data.formats.signals import holds_series, open_matlab, read_matlab
    from fusiongaf.data.formats.ts import read_ts
    from fusiongaf.data.tables.reading import read_table

    if suffix == ".ts":
        return [options.narrow(read_ts(file, options), file)]
    if suffix == ".arff":
        return [read_arff(file, options)]
    if suffix == ".mat":
        arrays = read_matlab(file)
        if holds_series(arrays):
            return split_arrays(file, arrays, options)
        return [read_table(open_matlab(file, arrays, options))]
    # The UCR archive's files have the label first. Half of such a name makes that likely.
    signs = (suffix in (".tsv", ".txt")) + file.stem.endswith(("_TRAIN", "_TEST"))
    table = open_table(file, options, suffix)
    if signs == 2:
        return [read_table(table, label_first="surely")]
    return [read_table(table, label_first="likely" if signs else "no")]


def open_table(file: File, options: Options, suffix: str | None = None) -> Table:
    """A file of any format that holds a table or one recording."""
    from fusiongaf.data.formats import signals
    from fusiongaf.data.tables.delimited import open_text
    from fusiongaf.data.tables.frames import open_parquet

    suffix = file.suffix.lower() if suffix is None else suffix
    if suffix in SOUND:
        table = signals.open_sound(file, options)
    elif suffix == ".mat":
        table = signals.open_matlab(file, signals.read_matlab(file), options)
    elif suffix == ".npy":
        table = signals.open_array(file, read_numpy(file)["x"], options)
    elif suffix == ".parquet":
        table = open_parquet(file, options)
    elif suffix in WORKBOOKS:
        from fusiongaf.data.tables.workbook import open_workbook

        table = open_workbook(file, options)
    elif suffix in (*TEXT, ""):
        table = open_text(file, options)
    else:
        problem = f"cannot read {suffix} files as a table. The formats are {', '.join(SUFFIXES)}."
        raise fault(file, None, problem)
    table.paths = (str(file),)
    return table


def format_of(file: File, options: Options) -> str:
    """A file's suffix or, for a .ts or .arff file that is named as plain text, its true one."""
    suffix = file.suffix.lower()
    if suffix not in (*TEXT, ""):
        return suffix
    with file.open("rb") as stream:
        opening = stream.read(8).removeprefix(b"\xef\xbb\xbf").lstrip()
    if opening[:1] not in (b"@", b"#", b"%", b"") and not options.encoding:
        return suffix
    _, line = next(text.statements(file, options.encoding, "#%"), (0, ""))
    tag = line.lower().split()[:1]
    if tag == ["@relation"]:
        return ".arff"
    return ".ts" if tag and tag[0] in _TS_TAGS else suffix


_TS_TAGS = ("@problemname", "@timestamps", "@missing", "@univariate", "@classlabel", "@dimensions")
