"""Writes a data set's images to disk a chunk at a time, so that they may be larger than memory."""

import csv
import shutil
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from fusiongaf.data import Dataset, Split, prepare
from fusiongaf.imaging import fuse
from fusiongaf.report.pictures import to_pictures
from fusiongaf.report.text import csv_cell, file_names
from fusiongaf.training.devices import find_device

_CHUNK_VALUES = 1 << 22

# Takes a split's name, the position of a chunk in it, the chunk and its images. Gives each series' files, or its row.
Writer = Callable[[str, int, Split, Tensor], list[list[str]]]


class Written(NamedTuple):
    series: int
    filled: int
    index: Path  # type: ignore[assignment]


def export_images(dataset: Dataset, out: Path, size: int, *, device: str, fields: list[str], **options: Any) -> Written:
    """To one array if `out` ends in .npy, and otherwise to PNG files. Nothing appears until all is written."""
    as_array = out.suffix.lower() == ".npy"
    index = out.with_name(f"{out.stem}_index.csv") if as_array else out / "index.csv"
    for path in (out, index):
        if path.exists() and (as_array or not path.is_dir() or any(path.iterdir())):
            raise FileExistsError(f"{path} already exists. Remove it, or name a new place.")
    painter = find_device(device)
    for split in dataset.splits.values():  # bad options fail before anything is made
        fuse(torch.empty(0, *split.shape[1:]), size, fields=fields, **options)

    total, filled = sum(map(len, dataset.splits.values())), 0
    shape = (total, dataset.train.shape[1] * len(fields), size, size)
    index.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=index.parent, prefix=".unfinished-") as name:
        draft = Path(name)
        opened: AbstractContextManager[Writer] = (
            _array(draft / out.name, shape)
            if as_array
            else _pictures(draft, dataset, fields, options["threshold"] is not None)
        )
        with (
            opened as write,
            (draft / index.name).open("w", newline="", encoding="utf-8") as listing,
            tqdm(total=total, unit=" series", delay=1, disable=None, leave=False) as progress,
        ):
            rows = csv.writer(listing)
            rows.writerow(["row" if as_array else "file", "split", "series", "label", "group", "start"])
            for part, split in dataset.splits.items():
                count = max(_CHUNK_VALUES // (split.shape[1] * max(len(fields) * size * size, split.shape[2])), 1)
                for first in range(0, len(split), count):
                    chunk = split[first : first + count]
                    ready = prepare(chunk)
                    images = fuse(
                        torch.tensor(ready.X, device=painter), size, fields=fields, lengths=ready.lengths, **options
                    )
                    for i, places in enumerate(write(part, first, chunk, images)):
                        facts = ("" if c is None else csv_cell(c[i]) for c in (chunk.y, chunk.groups, chunk.starts))
                        row = [part, first + i, *facts]
                        rows.writerows([csv_cell(place), *row] for place in places)
                    filled += ready.filled
                    progress.update(len(chunk))
        for entry in list(draft.iterdir()):
            entry.rename(index.parent / entry.name)
    return Written(total, filled, index)


@contextmanager
def _array(path: Path, shape: tuple[int, ...]) -> Iterator[Writer]:
    needed, free = 4 * np.prod(shape, dtype=float), shutil.disk_usage(path.parent).free
    if needed > free:
        raise OSError(f"the images need {needed / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f} GB free.")
    rows = iter(range(shape[0]))
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": np.dtype("f4").str, "fortran_order": False, "shape": shape}
        )

        def write(part: str, first: int, chunk: Split, images: Tensor) -> list[list[str]]:
            file.write(images.cpu().numpy().data)
            return [[str(next(rows))] for _ in range(len(chunk))]

        yield write


@contextmanager
def _pictures(folder: Path, dataset: Dataset, fields: list[str], thresholded: bool) -> Iterator[Writer]:
    """Three fields make one RGB file for each channel. Any other number make a grey file each."""
    splits = dataset.splits.values()
    classes = file_names({label for split in splits if split.y is not None for label in split.y.tolist()})
    channels = [f"_{name}" for name in file_names(dataset.train.channels).values()]
    planes = {"": slice(None)} if len(fields) == 3 else {f"_{name}": plane for plane, name in enumerate(fields)}
    digits = len(str(max(map(len, splits)) - 1))

    def write(part: str, first: int, chunk: Split, images: Tensor) -> list[list[str]]:
        def save(i: int, pictures: np.ndarray) -> list[str]:
            place = Path(part if dataset.test is not None else "", "" if chunk.y is None else classes[chunk.y[i]])
            (folder / place).mkdir(parents=True, exist_ok=True)
            files = []
            for channel, picture in zip(channels if len(channels) > 1 else [""], pictures, strict=True):
                for field, plane in planes.items():
                    files.append((place / f"{first + i:0{digits}}{channel}{field}.png").as_posix())
                    Image.fromarray(picture[..., plane]).save(folder / files[-1], compress_level=1)
            return files

        return list(pool.map(save, range(len(chunk)), to_pictures(images, fields, thresholded)))

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        yield write
