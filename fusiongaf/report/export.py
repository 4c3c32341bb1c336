"""Writes a data set's images to disk a chunk at a time, so that they may be larger than memory."""

import csv
import math
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from fusiongaf.data import Dataset, Split, describe_roles, prepare
from fusiongaf.imaging import fuse
from fusiongaf.options.imaging import ImagingConfig
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.pictures import black_and_white, is_rgb, to_pictures
from fusiongaf.report.text import csv_cell, file_names
from fusiongaf.storage import LOCK_FILE, writing
from fusiongaf.training.devices import find_device

_CHUNK_VALUES = 1 << 22


class ExportResult(NamedTuple):
    n_series: int
    n_interpolated: int  # missing values that were filled in
    index_path: Path


class _Chunk(NamedTuple):
    """Consecutive series of one split, with their images."""

    split_name: str
    first: int  # the position of the first series in its split
    series: Split
    images: Tensor
    n_interpolated: int


class _ArrayWriter:
    """Appends images to one .npy file."""

    index_column = "row"

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        dtype = np.dtype(np.float32)
        needed = dtype.itemsize * math.prod(shape)
        free = shutil.disk_usage(path.parent).free
        if needed > free:
            raise OSError(
                f"the images need {needed / 1e9:,.1f} GB, "
                f"and the disk has {free / 1e9:,.1f} GB free."
            )
        self.path = path
        self.n_rows = 0
        header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header)

    def write(self, chunk: _Chunk) -> list[list[str]]:
        """Returns each series' row in the array."""
        with self.path.open("ab") as file:
            file.write(chunk.images.cpu().numpy().data)
        first_row = self.n_rows
        self.n_rows += len(chunk.series)
        return [[str(row)] for row in range(first_row, self.n_rows)]


class _PictureWriter:
    """Saves PNG files, in a folder for each split and class."""

    index_column = "file"

    def __init__(self, folder: Path, dataset: Dataset, config: ImagingConfig) -> None:
        self.folder = folder
        self.config = config
        self.has_splits = dataset.test is not None
        self.has_classes = "target" not in describe_roles(dataset.train)
        splits = dataset.splits.values()
        labels = {label for split in splits if split.y is not None for label in split.y.tolist()}
        self.class_folders = file_names(labels)
        self.digits = len(str(max(len(split) for split in splits) - 1))

        channels = file_names(dataset.train.channels).values()
        self.channel_suffixes = [f"_{name}" for name in channels] if len(channels) > 1 else [""]
        # The end of each file's name, and the planes of a channel's picture that go into it.
        self.planes: dict[str, int | slice]
        if is_rgb(config):
            self.planes = {"": slice(None)}
        else:
            self.planes = {f"_{name}": plane for plane, name in enumerate(config.fields)}

    def write(self, chunk: _Chunk) -> list[list[str]]:
        """Returns each series' files."""
        pictures = to_pictures(chunk.images, self.config)
        stems = [self._stem(chunk, offset) for offset in range(len(chunk.series))]
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(self._save_series, stems, pictures))

    def _stem(self, chunk: _Chunk, offset: int) -> Path:
        folder = Path(chunk.split_name) if self.has_splits else Path()
        if chunk.series.y is not None and self.has_classes:
            folder /= self.class_folders[chunk.series.y[offset]]
        return folder / f"{chunk.first + offset:0{self.digits}}"

    def _save_series(self, stem: Path, pictures: np.ndarray) -> list[str]:
        (self.folder / stem.parent).mkdir(parents=True, exist_ok=True)
        files = []
        for channel_suffix, picture in zip(self.channel_suffixes, pictures, strict=True):
            for field_suffix, planes in self.planes.items():
                file = f"{stem.as_posix()}{channel_suffix}{field_suffix}.png"
                Image.fromarray(picture[..., planes]).save(self.folder / file, compress_level=1)
                files.append(file)
        return files


def export_images(
    dataset: Dataset,
    out: Path,
    config: ImagingConfig,
    *,
    data_range: tuple[float, float] | None = None,
    device: str = "auto",
) -> ExportResult:
    """Write one array if `out` ends in .npy, and otherwise PNG files, with an index in CSV.

    Nothing appears until everything is written.
    """
    as_array = is_array_file(out)
    if as_array:
        index_path = out.with_name(f"{out.stem}_index.csv")
        taken = [path for path in (out, index_path) if path.exists()]
    else:
        index_path = out / "index.csv"
        taken = (
            [out] if out.exists() and not _is_empty_folder(out, _draft_folder(index_path)) else []
        )
    if taken:
        raise FileExistsError(
            Message(f"{taken[0]} already exists. Remove it, or name another ", Option("out"), ".")
        )

    # Bad options must fail before any folder is made.
    torch_device = find_device(device)
    options: dict[str, Any] = config.as_dict() | {"data_range": data_range}
    for split in dataset.splits.values():
        no_images = fuse(torch.empty(0, *split.shape[1:]), **options)
    if not as_array:
        black_and_white(config)
    image_shape = no_images.shape[1:]
    n_series = sum(len(split) for split in dataset.splits.values())

    with writing(out), _empty_folder(_draft_folder(index_path)) as draft:
        writer: _ArrayWriter | _PictureWriter
        if as_array:
            writer = _ArrayWriter(draft / out.name, (n_series, *image_shape))
        else:
            writer = _PictureWriter(draft, dataset, config)
        chunks = _image_chunks(dataset, options, image_shape.numel(), torch_device)
        n_interpolated = _write_chunks(chunks, n_series, writer, draft / index_path.name)
        for entry in list(draft.iterdir()):
            entry.rename(index_path.parent / entry.name)
    return ExportResult(n_series, n_interpolated, index_path)


def is_array_file(out: Path) -> bool:
    return out.suffix.lower() == ".npy"


def _draft_folder(index_path: Path) -> Path:
    return index_path.with_name(f".{index_path.name}.fusiongaf.partial")


@contextmanager
def _empty_folder(path: Path) -> Iterator[Path]:
    """A folder for the time of the block. One that a killed command left is removed first."""
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir(parents=True)
    try:
        yield path
    finally:
        shutil.rmtree(path)


def _is_empty_folder(path: Path, draft: Path) -> bool:
    return path.is_dir() and all(entry.name in (LOCK_FILE, draft.name) for entry in path.iterdir())


def _image_chunks(
    dataset: Dataset, options: dict[str, Any], pixels_per_series: int, device: torch.device
) -> Iterator[_Chunk]:
    for split_name, split in dataset.splits.items():
        values_per_series = max(pixels_per_series, math.prod(split.shape[1:]))
        chunk_size = max(_CHUNK_VALUES // values_per_series, 1)
        for first in range(0, len(split), chunk_size):
            series = split[first : first + chunk_size]
            prepared = prepare(series)
            x = torch.tensor(prepared.X, device=device)
            images = fuse(x, lengths=prepared.lengths, **options)
            yield _Chunk(split_name, first, series, images, prepared.filled)


def _write_chunks(
    chunks: Iterator[_Chunk], n_series: int, writer: _ArrayWriter | _PictureWriter, index_path: Path
) -> int:
    """Write the images and their index. Returns the number of interpolated values."""
    n_interpolated = 0
    with (
        index_path.open("w", newline="", encoding="utf-8") as file,
        tqdm(total=n_series, unit=" series", delay=1, disable=None, leave=False) as progress,
    ):
        index = csv.writer(file)
        index.writerow([writer.index_column, "split", "series", "label", "group", "start"])
        for chunk in chunks:
            columns = (chunk.series.y, chunk.series.groups, chunk.series.starts)
            for offset, places in enumerate(writer.write(chunk)):
                cells = ["" if column is None else csv_cell(column[offset]) for column in columns]
                for place in places:
                    index.writerow(
                        [csv_cell(place), chunk.split_name, chunk.first + offset, *cells]
                    )
            n_interpolated += chunk.n_interpolated
            progress.update(len(chunk.series))
    return n_interpolated
