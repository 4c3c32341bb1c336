"""The sweep's files, figures and commands.

The floor of a data file is the library call that parses it, and that of a model file is to copy
and hash its bytes. The floor of a figure is matplotlib drawing as many empty panels.
"""

import hashlib
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib import pyplot
from matplotlib.figure import Figure

import fusiongaf
from benchmarks.sweep.commands import command_cases
from benchmarks.sweep.inputs import labelled, unusual_shapes
from benchmarks.sweep.timing import Call, Case
from fusiongaf.data import hold_out, prepare

PACKAGES = ("torch", "polars", "matplotlib")
DEVICE = "cpu"


def log_cases(scale: int, folder: Path) -> Iterator[Case]:
    rows = (40, 20_000, 200_000)[scale]
    sizes = {"very long": (10 * rows, 1), "many channels": (rows // 10 + 20, 200)}
    for kind, (n_rows, n_channels) in sizes.items():
        X, _ = labelled(1, n_channels, length=n_rows)
        table = pl.DataFrame({f"s{index}": values for index, values in enumerate(X[0].round(4))})
        table = table.with_columns(label=np.arange(n_rows) // 20 % 2)
        csv = folder / f"{kind}.csv"
        parquet = folder / f"{kind}.parquet"
        table.write_csv(csv)
        table.write_parquet(parquet)
        for path, read in {csv: pl.read_csv, parquet: pl.read_parquet}.items():
            yield Case(
                name=f"load, {path.suffix}, {kind}",
                shape=str(table.shape),
                ours=partial(fusiongaf.load, path, window=10),
                floor=partial(read, path),
            )

    windows = fusiongaf.load(folder / "very long.csv", window=10, step=3).train
    yield Case(
        name="Split.X",
        shape=str(windows.shape),
        ours=lambda: windows[:].X,
        floor=partial(np.ones, windows.shape, windows.X.dtype),
    )


def read_npz(path: Path) -> np.ndarray:
    return np.load(path)["X"]


def array_file_cases(scale: int, folder: Path) -> Iterator[Case]:
    for kind, (X, y) in unusual_shapes(scale).items():
        npz = folder / f"{kind}.npz"
        np.savez(npz, X=X, y=y)
        yield Case(
            name=f"load, .npz, {kind}",
            shape=str(X.shape),
            ours=partial(fusiongaf.load, npz, time_axis=2),
            floor=partial(read_npz, npz),
        )
        if X.shape[1] == 1:
            tsv = folder / f"{kind}.tsv"
            np.savetxt(tsv, np.column_stack([y, X[:, 0]]), fmt="%.6g", delimiter="\t")
            yield Case(
                name=f"load, .tsv, {kind}",
                shape=str(X.shape),
                ours=partial(fusiongaf.load, tsv, label=0),
                floor=partial(np.loadtxt, tsv),
            )


def preparation_cases(scale: int) -> Iterator[Case]:
    X, y = labelled((8, 2000, 20_000)[scale], n_channels=3, length=90)
    with_gaps = np.where(np.arange(90) % 30 == 7, np.nan, X)
    yield Case(
        name="prepare, gaps",
        shape=str(X.shape),
        ours=partial(prepare, with_gaps),
        floor=lambda: np.where(np.isnan(with_gaps), 0, with_gaps),
    )
    split = fusiongaf.Split(X, y, groups=np.arange(len(X)) // 4)
    yield Case(
        name="hold_out, many groups",
        shape=str(X.shape),
        ours=partial(hold_out, split),
        floor=partial(np.unique, split.groups),
    )


def model_file_cases(model: Any, path: Path) -> Iterator[Case]:
    model.save(path)
    content = path.read_bytes()
    size = f"{len(content) / 1e6:.2g} MB"

    def hash_and_write() -> None:
        hashlib.sha256(content)
        path.with_name("copy").write_bytes(content)

    yield Case(f"save, {path.name}", size, ours=partial(model.save, path), floor=hash_and_write)
    yield Case(
        name=f"load_model, {path.name}",
        shape=size,
        ours=partial(fusiongaf.load_model, path),
        floor=lambda: hashlib.sha256(path.read_bytes()),
    )


def render(make_figure: Call) -> None:
    figure = make_figure()
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def empty_panels(n_rows: int, n_columns: int) -> Figure:
    no_ticks = {"xticks": [], "yticks": []}
    inches = (2 * n_columns, 2 * n_rows)
    figure, _ = pyplot.subplots(n_rows, n_columns, figsize=inches, subplot_kw=no_ticks)
    return figure


def figure_cases(scale: int) -> Iterator[Case]:
    X, y = labelled(8, n_channels=1, length=(100, 100_000, 1_000_000)[scale])
    yield Case(
        name="plot_fields, very long",
        shape=str(X[0].shape),
        ours=partial(render, lambda: fusiongaf.plot_fields(X[0])),
        floor=partial(render, lambda: empty_panels(1, 5)),
    )
    yield Case(
        name="plot_gallery, very long",
        shape=str(X.shape),
        ours=partial(render, lambda: fusiongaf.plot_gallery(X, y)),
        floor=partial(render, lambda: empty_panels(2, 5)),
    )


def cases(scale: int, folder: Path) -> Iterator[Case]:
    yield from log_cases(scale, folder)
    yield from array_file_cases(scale, folder)
    yield from preparation_cases(scale)

    X, y = labelled((8, 64, 640)[scale], n_channels=3, length=90)
    network = fusiongaf.FusionClassifier("cnn", size=(8, 40, 128)[scale], epochs=1, verbose=False)
    cascade = fusiongaf.CascadeForestClassifier(max_layers=1, random_state=0)
    models = {"network": network.fit(X[:8], y[:8]), "cascade": cascade.fit(X, y)}
    for kind, model in models.items():
        yield from model_file_cases(model, folder / kind)
    yield from figure_cases(scale)
    yield from command_cases(scale, folder, X, y, saved_models=models)
