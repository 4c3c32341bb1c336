"""Find the data set in a folder or a zip, and pair a training file with its test file."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault, listed
from fusiongaf.data.options import File, Options
from fusiongaf.data.pairs import match_splits, options_for_test
from fusiongaf.data.readers import read_file
from fusiongaf.data.suffixes import RECORDINGS, SOUND, SUFFIXES, TEXT
from fusiongaf.data.zips import open_zip
from fusiongaf.options.messages import Option

_PART = re.compile(r"(?:(.*)[_-])?(train|test)", re.IGNORECASE)
_NOT_DATA = re.compile("readme|licen[cs]e", re.IGNORECASE)
_LABELS_FILE = re.compile("labels?|metadata|meta|annotations?|reference|index", re.IGNORECASE)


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
    har = {_parent(at).name: _parent(at) for at in entries if at.name == "Inertial Signals"}
    har_parts = [har[part] for part in ("train", "test") if part in har]
    if har_parts:
        from fusiongaf.data.formats.har import read_har

        options.allow(folder)
        return [options.narrow(read_har(part), folder) for part in har_parts]

    files = _data_files(entries, options)
    sets = _find_sets(files, name)
    if not sets:
        raise fault(folder, None, "holds no data file.")
    if len(sets) > 1:
        return _read_many(folder, files, sets, options)
    file = sets[0]
    if file.suffix.lower() == ".zip":
        if nested:
            raise fault(file, None, "zips are nested too deep. Unpack them, and load the folder.")
        return _read_folder(open_zip(file), file.stem, options, isinstance(folder, zipfile.Path))
    stem = _part(file)[0].lower()
    # The other formats of the same set are not worth a note.
    if stem:
        others = [other for other in files if not other.name.lower().startswith(stem)]
    else:
        others = [other for other in files if not _part(other)[1]]
    return _note_left_out(_read_pair(file, options, files), others)


def _read_many(folder: File, files: list[File], sets: list[File], options: Options) -> list[Split]:
    """A folder with several data files: a file for each recording, or `train_x` and `test_x`."""
    from fusiongaf.data.collection import read_files

    pair = [file for file in files if re.match(r"(?i)(train|test)[_-]", file.name)]
    if len(pair) == 2 and pair[0].name[4:].lower() == pair[1].name[5:].lower():
        train = read_file(pair[1], options)[0]
        test = read_file(pair[0], options_for_test(options, train))[0]
        others = [file for file in files if file not in pair]
        return _note_left_out(match_splits(folder, train, test), others)

    recordings = [file for file in files if file.suffix.lower() in RECORDINGS]
    tables = [file for file in recordings if _LABELS_FILE.fullmatch(file.stem)]
    recordings = [file for file in recordings if file not in tables]
    archives = [file for file in sets if file.stem.endswith("_TRAIN")]
    if recordings and not archives:
        in_folders = len({str(file.parent) for file in recordings}) > 1
        unlabelled = options.labels is None and options.label is None and not options.roles
        if tables and unlabelled and not in_folders and isinstance(tables[0], Path):
            options_offered = (Option("labels", str(tables[0])), ", or ", Option("label", False))
            question = f"does {tables[0].name} hold the labels? Pass "
            raise fault(folder, None, question, *options_offered, ".", kind="ambiguous")
        if in_folders or _are_recordings(recordings, options):
            names = [str(file).removeprefix(str(folder)).lstrip("/\\") for file in recordings]
            splits = read_files(recordings, names, str(folder), options)
            return _note_left_out(splits, [file for file in files if file not in set(recordings)])
    found = f"holds {len(sets)} data sets ({listed([file.name for file in sets], 5)})."
    advice = ("If each file is a recording, pass ", Option("window"), " or ", Option("labels"), ".")
    raise fault(folder, None, found, " Load one of them. ", *advice)


def _are_recordings(files: Sequence[File], options: Options) -> bool:
    """Whether the files of one folder belong together."""
    if options.is_log or options.labels is not None or options.roles:
        return True
    if all(file.suffix.lower() in (*SOUND, ".mat") for file in files):
        return True
    if not all(file.suffix.lower() in TEXT for file in files):
        return False
    headers = set()
    for file in files:
        with file.open("rb") as stream:
            headers.add(stream.readline(1 << 16).strip())
    return len(headers) == 1 and b"" not in headers


def _walk(folder: File, depth: int = 4) -> Iterator[File]:
    for entry in folder.iterdir():
        if entry.name.startswith((".", "__MACOSX", "~$")):
            continue
        yield entry
        if depth > 1 and entry.is_dir():
            yield from _walk(entry, depth - 1)


def _data_files(entries: list[File], options: Options) -> list[File]:
    """The files that may hold series, those of the best format first."""
    files = [
        entry
        for entry in entries
        if entry.suffix.lower() in SUFFIXES and not entry.is_dir()
        if not _NOT_DATA.match(entry.name)
    ]
    if isinstance(options.labels, str | os.PathLike):
        labels = Path(options.labels).expanduser().resolve()
        files = [
            file for file in files if not (isinstance(file, Path) and file.resolve() == labels)
        ]
    return sorted(files, key=lambda file: (SUFFIXES.index(file.suffix.lower()), str(file)))


def _find_sets(files: list[File], name: str) -> list[File]:
    """One file for each data set: its training file if it has one, in its best format."""
    trains = [file for file in files if _part(file)[1] == "train"]
    sets: dict[tuple[str, str], File] = {}
    for file in trains or files:
        sets.setdefault((str(file.parent), _part(file)[0].lower()), file)
    # The archives put XDimension1_TRAIN and X_eq_TRAIN beside X_TRAIN.
    named = [file for (_, stem), file in sets.items() if trains and stem == name.lower()]
    return named or list(sets.values())


def _parent(file: File) -> File:
    return cast(File, file.parent)  # zipfile's stubs give a member's parent too loose a type.


def _part(file: File) -> tuple[str, str]:
    """The set's name, and "train", "test" or neither."""
    match = _PART.fullmatch(file.stem)
    return (match[1] or "", match[2].lower()) if match else (file.stem, "")


def _read_pair(file: File, options: Options, files: Sequence[File] = ()) -> list[Split]:
    """Read a file and, if it is for training, its test file: beside it, or else among `files`."""
    splits = read_file(file, options)
    name, part = _part(file)
    if part == "train" and len(splits) == 1:
        stem = file.stem[: -len("train")]
        beside = [_parent(file) / f"{stem}{word}{file.suffix}" for word in ("TEST", "test", "Test")]
        elsewhere = [other for other in files if _part(other) == (name, "test")]
        partner = next((path for path in beside + elsewhere if path.exists()), None)
        if partner is not None:
            splits.append(read_file(partner, options_for_test(options, splits[0]))[0])
    return splits if len(splits) == 1 else match_splits(file, *splits)


def _note_left_out(splits: list[Split], files: Sequence[File]) -> list[Split]:
    if not files:
        return splits
    note = f"files left out: {listed([file.name for file in files], 20)}"
    return [replace(splits[0], notes=(*splits[0].notes, note)), *splits[1:]]
