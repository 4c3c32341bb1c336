"""Many files, or many frames, as one data set. Each is one recording."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from fusiongaf.data.cells import to_labels
from fusiongaf.data.coded import Coded
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import listed
from fusiongaf.data.options import File, Options
from fusiongaf.data.pairs import match_splits, options_for_test
from fusiongaf.data.readers import open_table, read_file
from fusiongaf.data.suffixes import SOUND
from fusiongaf.data.tables.frames import open_frame
from fusiongaf.data.tables.joining import join_tables
from fusiongaf.data.tables.labels import OutsideLabels
from fusiongaf.data.tables.names import are_numbered_ids, id_rank
from fusiongaf.data.tables.reading import read_table

_PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_PARTS |= dict.fromkeys(("val", "valid", "validation", "dev"), "validation")


def read_frames(frames: Sequence[Any], options: Options) -> Split:
    """Frames in memory, with time down their rows."""
    options = replace(options, layout="log")
    tables = [open_frame(frame, options, f"frame {at}") for at, frame in enumerate(frames)]
    table = join_tables(tables, np.arange(len(tables)), "the frames")
    table.options = replace(table.options, layout="log")  # However many columns they have.
    return read_table(table)


def read_files(
    files: Sequence[File],
    names: Sequence[str],
    place: str,
    options: Options,
    *,
    listed_by_user: bool = False,
) -> list[Split]:
    """One Split or, if the files lie under `train` and `test`, two.

    `names` has each file's path below the data set's folder, whose subfolders give the labels.
    Unless the user listed the files, only those of the commonest format are read.
    """
    paths = [PurePosixPath(name.replace("\\", "/")) for name in names]
    family = Counter(_family(path) for path in paths).most_common(1)[0][0]
    parts, folders = _find_parts(paths)
    members: dict[str, list[int]] = {"train": [], "test": []}
    for index, (path, part) in enumerate(zip(paths, parts, strict=True)):
        if part in members and (listed_by_user or _family(path) == family):
            members[part].append(index)
    used = [*members["train"], *members["test"]]
    columns = _folder_columns([folders[index] for index in used])

    splits: list[Split] = []
    start = 0
    for indices in filter(None, members.values()):
        part_options = options_for_test(options, splits[0]) if splits else options
        part_folders = {
            role: cells[start : start + len(indices)] for role, cells in columns.items()
        }
        start += len(indices)
        part_files = [files[index] for index in indices]
        if len(members["train"]) == len(members["test"]) == 1 and options.labels is None:
            splits.append(read_file(part_files[0], part_options)[0])
        else:
            part_names = np.array([str(paths[index]) for index in indices])
            splits.append(_read_part(part_files, part_names, part_folders, place, part_options))
    if len(used) < len(paths):
        left_out = [paths[index] for index in sorted(set(range(len(paths))) - set(used))]
        note = f"files left out: {listed(left_out, 20)}"
        splits[0] = replace(splits[0], notes=(*splits[0].notes, note))
    return splits if len(splits) == 1 else match_splits(place, *splits)


def _read_part(
    files: list[File],
    names: np.ndarray,
    folders: dict[str, np.ndarray],
    place: str,
    options: Options,
) -> Split:
    options = replace(options, layout="log")
    table = join_tables([open_table(file, options) for file in files], names, place)
    assert table.files is not None
    rows = table.files.codes
    outside = OutsideLabels(from_folders=True, labels_from="the folders", groups_from="the folders")
    if "label" in folders and options.label is not False and options.target is None:
        outside = replace(outside, labels=Coded.of(folders["label"], rows=rows))
    if "group" in folders and options.group is None:
        outside = replace(outside, groups=Coded.of(folders["group"], rows=rows))
    return read_table(table, outside=outside)


def _family(path: PurePosixPath) -> str:
    """Files of one family can be joined."""
    suffix = path.suffix.lower()
    return "sound" if suffix in SOUND else suffix


def _find_parts(paths: Sequence[PurePosixPath]) -> tuple[list[str], list[list[str]]]:
    """Each file's split ("train", "test" or neither), and its folders apart from the split's."""
    folders = [list(path.parts[:-1]) for path in paths]
    named = [next((name for name in own if name.lower() in _PARTS), "") for own in folders]
    parts = [_PARTS.get(name.lower(), "") for name in named]
    # On its own, `train` may be a class, beside `bus` and `car`.
    if "train" in parts and {"test", "validation"} & set(parts):
        for own, name in zip(folders, named, strict=True):
            if name:
                own.remove(name)
        return parts, folders
    # A rig's runs are often called test_1, test_2, ... They make a split only beside train_1.
    words = [re.split(r"[\W_\d]+", path.stem.lower()) for path in paths]
    parts = [next((word for word in own if word in ("train", "test")), "") for own in words]
    return parts if set(parts) == {"train", "test"} else ["train"] * len(paths), folders


def _folder_columns(folders: Sequence[list[str]]) -> dict[str, np.ndarray]:
    """Each file's "label" and "group", as far as its folders give them."""
    # A level on which every file is in the same folder says nothing.
    levels = [list(level) for level in zip(*folders, strict=False) if len(set(level)) > 1]
    subjects = [level for level in levels if all(map(_names_subject, set(level)))]
    if len(levels) > 1 and not subjects:
        subjects = [level for level in levels[:1] if are_numbered_ids(sorted(set(level)))]
        subjects = subjects if not are_numbered_ids(sorted(set(levels[1]))) else []
    classes = [level for level in levels if level not in subjects]
    found = {"label": classes, "group": subjects}
    return {role: to_labels(levels[0])[0] for role, levels in found.items() if levels}


def _names_subject(folder: str) -> bool:
    """As `subject_01` does. `patient` alone may be a class."""
    return id_rank(folder) < 2 and any(map(str.isdigit, folder))
