"""Find the data in a folder, a zip or a file, and hand each file to its reader."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.formats.arrays import read_arrays
from fusiongaf.data.gaps import join_padded
from fusiongaf.data.options import File, Options, fault
from fusiongaf.data.zips import open_zip

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
SUFFIXES = (".ts", ".tsv", ".arff", ".txt", ".csv", ".dat", ".parquet", ".npz", ".npy", *_WORKBOOKS, ".zip")
"""Where one set comes in several formats, the earliest here is read."""
_PART = re.compile(r"(?:(.*)[_-])?(train|test)", re.IGNORECASE)
_ROW_OPTIONS = ("label", "window", "step", "group", "time", "max_gap", "dayfirst", "decimal")


def read_source(source: File, options: Options) -> list[Split]:
    """One Split, or a training and a test one."""
    try:
        if source.is_dir():
            return _read_folder(source, source.name, options)
        if source.suffix.lower() == ".zip":
            return _read_folder(open_zip(source), source.stem, options)
        return _read_pair(source, options)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise fault(source, None, f"the zip is damaged or cannot be read: {error}") from error


def _read_folder(folder: File, name: str, options: Options, nested: bool = False) -> list[Split]:
    entries = list(_walk(folder))
    har = {_parent(entry).name: _parent(entry) for entry in entries if entry.name == "Inertial Signals"}
    if parts := [har[part] for part in ("train", "test") if part in har]:
        from fusiongaf.data.formats.har import read_har

        options.allow(folder)
        return [options.narrow(read_har(part)) for part in parts]
    files = sorted(
        (entry for entry in entries if entry.suffix.lower() in SUFFIXES and not entry.is_dir()),
        key=lambda file: (SUFFIXES.index(file.suffix.lower()), str(file)),
    )
    files = [file for file in files if not re.match("readme|licen[cs]e", file.name, re.IGNORECASE)]
    trains = [file for file in files if _part(file)[1] == "train"]
    sets: dict[tuple[str, str], File] = {}
    for file in trains or files:
        sets.setdefault((str(file.parent), _part(file)[0].lower()), file)
    # The archives put XDimension1_TRAIN and X_eq_TRAIN beside X_TRAIN.
    chosen = [file for (_, stem), file in sets.items() if trains and stem == name.lower()] or list(sets.values())
    if len(chosen) != 1:
        some = ", ".join(file.name for file in chosen[:5]) + (", ..." if len(chosen) > 5 else "")
        found = f"holds {len(chosen)} data sets ({some}). Load one of them." if chosen else "holds no data file."
        raise fault(folder, None, found)
    if chosen[0].suffix.lower() != ".zip":
        train, *test = _read_pair(chosen[0], options, files)
        stem = _part(chosen[0])[0].lower()
        others = [file.name for file in files if not (file.name.lower().startswith(stem) if stem else _part(file)[1])]
        notes = (f"files left out: {', '.join(others[:20])}",) if others else ()
        return [replace(train, notes=train.notes + notes), *test]
    if nested:
        raise fault(chosen[0], None, "zips are nested too deep. Unpack them, and load the folder.")
    return _read_folder(open_zip(chosen[0]), chosen[0].stem, options, isinstance(folder, zipfile.Path))


def _walk(folder: File, depth: int = 4) -> Iterator[File]:
    for entry in folder.iterdir():
        if not entry.name.startswith((".", "__MACOSX", "~$")):
            yield entry
            if depth > 1 and entry.is_dir():
                yield from _walk(entry, depth - 1)


def _parent(file: File) -> File:
    # zipfile's stubs give a member's parent too loose a type.
    return cast(File, file.parent)


def _part(file: File) -> tuple[str, str]:
    """The set's name, and "train", "test" or neither."""
    match = _PART.fullmatch(file.stem)
    return (match[1] or "", match[2].lower()) if match else (file.stem, "")


def _read_pair(file: File, options: Options, files: Sequence[File] = ()) -> list[Split]:
    """Read a file and, if it is for training, its test file: the one beside it, or else one among `files`."""
    splits = _read_file(file, options)
    name, part = _part(file)
    if part == "train" and len(splits) == 1:
        beside = [_parent(file) / f"{file.stem[:-5]}{word}{file.suffix}" for word in ("TEST", "test", "Test")]
        elsewhere = [other for other in files if _part(other) == (name, "test")]
        if partner := next((path for path in beside + elsewhere if path.exists()), None):
            splits.append(_read_file(partner, options)[0])
    return splits if len(splits) == 1 else _match(file, *splits)


def _match(file: File, train: Split, test: Split) -> list[Split]:
    """Give both splits the same channels, length and type of label."""
    if sorted(train.channels) != sorted(test.channels):
        raise fault(file, None, f"the training channels are {train.channels} and the test channels {test.channels}.")
    splits = [train, test.with_channels(train.channels)]
    if (length := max(train.shape[2], test.shape[2])) > min(train.shape[2], test.shape[2]):
        splits = [replace(split, series=join_padded([split.X], length)) for split in splits]
    if train.y is not None and test.y is not None and (train.y.dtype.kind == "U") != (test.y.dtype.kind == "U"):
        splits = [replace(split, y=np.asarray(split.y, str)) for split in splits]
    return splits


def _read_file(file: File, options: Options) -> list[Split]:
    suffix = file.suffix.lower()
    if suffix in (".npy", ".npz"):
        return list(map(options.narrow, read_arrays(file, options)))
    from fusiongaf.data.formats.arff import read_arff  # These load Polars.
    from fusiongaf.data.formats.ts import read_ts
    from fusiongaf.data.tables.delimited import open_text
    from fusiongaf.data.tables.parquet import Parquet
    from fusiongaf.data.tables.reading import read_table

    if suffix == ".ts":
        return [options.narrow(read_ts(file, options))]
    if suffix == ".arff":
        return [read_arff(file, options)]
    if suffix == ".parquet":
        options.allow(file, *_ROW_OPTIONS)
        return [read_table(Parquet(file, options), options)]
    if suffix in _WORKBOOKS:
        from fusiongaf.data.tables.workbook import open_workbook

        options.allow(file, *_ROW_OPTIONS, "header", "skip", "sheet")
        return [read_table(open_workbook(file, options), options)]
    if suffix not in (*SUFFIXES, ""):
        raise fault(file, None, f"cannot read {suffix} files. The formats are {', '.join(SUFFIXES)}.")
    options.allow(file, *_ROW_OPTIONS, "header", "skip", "encoding")
    table = open_text(file, options)
    # The UCR archive's files have the label first. Half of such a name makes that likely, and all of it sure.
    hints = (suffix in (".tsv", ".txt"), file.stem.endswith(("_TRAIN", "_TEST")))
    if all(hints) and table.names is None and options.label is None and not options.window:
        options = replace(options, label=next(column for column, cells in enumerate(table.sample) if any(cells)))
    return [read_table(table, options, 0 if any(hints) else None)]
