"""The sweep's files, figures and commands.

A file's floor is the library call that parses it, or to copy and hash its bytes. A figure's is matplotlib drawing as
many empty panels. A command's is a process that only imports the libraries that it needs, and then the work that it
hands to them, done warm.
"""

import hashlib
import io
import itertools
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib import pyplot

import fusiongaf
from benchmarks.sweep.inputs import labelled, shapes
from benchmarks.sweep.timing import Call, Case
from fusiongaf.data import hold_out, prepare

PACKAGES, DEVICE = ("torch", "polars", "matplotlib"), "cpu"


def process(*arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(name: str, shape: str, arguments: list[Any], libraries: str, work: Call, out: Path) -> Case:
    def ours() -> None:
        shutil.rmtree(out, ignore_errors=True)
        process("-m", "fusiongaf", *arguments)

    return Case(f"fusiongaf {name}", shape, ours, lambda: (process("-c", f"import {libraries}"), work()))


def drawn(draw: Call) -> None:
    figure = draw()
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def tables(step: int, folder: Path) -> Iterator[Case]:
    rows = (40, 20_000, 200_000)[step]
    logs = {"very long": (10 * rows, 1), "many channels": (rows // 10 + 20, 200)}
    for kind, (count, channels) in logs.items():
        readings = labelled(1, channels, count)[0][0].round(4)
        table = pl.DataFrame({f"s{index}": values for index, values in enumerate(readings)})
        table = table.with_columns(label=np.arange(count) // 20 % 2)
        table.write_csv(csv := folder / f"{kind}.csv")
        table.write_parquet(parquet := folder / f"{kind}.parquet")
        for path, read in ((csv, pl.read_csv), (parquet, pl.read_parquet)):
            ours = partial(fusiongaf.load, path, window=10)
            yield Case(f"load, {path.suffix}, {kind}", str(table.shape), ours, partial(read, path))
    for kind, (X, y) in shapes(step).items():
        np.savez(arrays := folder / f"{kind}.npz", X=X, y=y)
        yield Case(
            f"load, .npz, {kind}", str(X.shape), partial(fusiongaf.load, arrays), lambda a=arrays: np.load(a)["X"]
        )
        if X.shape[1] == 1:
            np.savetxt(tsv := folder / f"{kind}.tsv", np.column_stack([y, X[:, 0]]), "%.6g", "\t")
            ours = partial(fusiongaf.load, tsv, label=0)
            yield Case(f"load, .tsv, {kind}", str(X.shape), ours, partial(np.loadtxt, tsv))
    X, y = labelled((8, 2000, 20_000)[step], 3, 90)
    holes = np.where(np.arange(90) % 30 == 7, np.nan, X)
    yield Case("prepare, gaps", str(X.shape), partial(prepare, holes), lambda: np.where(np.isnan(holes), 0, holes))
    split = fusiongaf.Split(X, y, np.arange(len(X)) // 4)
    yield Case("hold_out, many groups", str(X.shape), partial(hold_out, split), partial(np.unique, split.groups))
    windows = fusiongaf.load(folder / "very long.csv", window=10, step=3).train
    yield Case("Split.X", str(windows.shape), lambda: windows[:].X, partial(np.ones, windows.shape, windows.X.dtype))


def cases(step: int, folder: Path) -> Iterator[Case]:
    yield from tables(step, folder)
    X, y = labelled((8, 64, 640)[step], 3, 90)
    shape, data, out = str(X.shape), folder / "series.npz", folder / "out"
    np.savez(data, X=X, y=y)
    network = fusiongaf.FusionClassifier("cnn", (8, 40, 128)[step], epochs=1, verbose=False).fit(X[:8], y[:8])
    forest = fusiongaf.CascadeForestClassifier(max_layers=1, random_state=0).fit(X, y)
    for kind, model in {"network": network, "cascade": forest}.items():
        model.save(path := folder / kind)
        content = path.read_bytes()
        size = f"{len(content) / 1e6:.2g} MB"
        yield Case(
            f"save, {kind}",
            size,
            partial(model.save, path),
            lambda c=content: (hashlib.sha256(c), (folder / "copy").write_bytes(c)),
        )
        yield Case(
            f"load_model, {kind}",
            size,
            partial(fusiongaf.load_model, path),
            lambda p=path: hashlib.sha256(p.read_bytes()),
        )

    def panels(rows: int, columns: int) -> Call:
        return partial(
            drawn,
            lambda: pyplot.subplots(
                rows, columns, figsize=(2 * columns, 2 * rows), subplot_kw={"xticks": [], "yticks": []}
            )[0],
        )

    long = labelled(8, 1, (100, 100_000, 1_000_000)[step])
    yield Case(
        "plot_fields, very long",
        str(long[0][0].shape),
        partial(drawn, partial(fusiongaf.plot_fields, long[0][0])),
        panels(1, 5),
    )
    yield Case(
        "plot_gallery, very long",
        str(long[0].shape),
        partial(drawn, partial(fusiongaf.plot_gallery, *long)),
        panels(2, 5),
    )

    small = fusiongaf.FusionClassifier("cnn", 16, epochs=2, verbose=False)
    flags, search = (
        ["--model", "cnn", "--size", 16, "--epochs", 2],
        fusiongaf.SizeSearch(small, (12, 20), 5, verbose=False),
    )
    forests, networks, plots = "numba, sklearn.tree", "torch, sklearn.base", ", matplotlib.pyplot"
    cascade = fusiongaf.CascadeForestClassifier(random_state=0)
    commands: list[tuple[str, list[Any], str, Call]] = [
        ("info DATA", ["info", data], "numpy", partial(fusiongaf.load, data)),
        ("image, .npy", ["image", data, "--out", out / "all.npy"], "torch", partial(fusiongaf.fuse, X)),
        ("image, PNG", ["image", data, "--out", out], "torch", partial(fusiongaf.fuse, X)),
        ("predict, network", ["predict", folder / "network", data], networks, partial(network.predict, X)),
        ("predict, cascade", ["predict", folder / "cascade", data], forests, partial(forest.predict, X)),
        ("train, network", ["train", data, "--out", out, *flags], networks + plots, partial(small.fit, X, y)),
        (
            "train, cascade",
            ["train", data, "--out", out, "--model", "cascade"],
            forests + plots,
            partial(cascade.fit, X, y),
        ),
        (
            "train, ensemble",
            ["train", data, "--out", out, "--model", "ensemble", *flags[2:]],
            f"{networks}, {forests}{plots}",
            lambda: (small.fit(X, y), cascade.fit(X, y)),
        ),
        (
            "search",
            ["search", data, "--out", out, *flags, "--bounds", 12, 20, "--trials", 5],
            "ax.api.client",
            partial(search.fit, X, y),
        ),
    ]
    fixed: list[tuple[str, list[Any], str, Call]] = [
        ("--help", ["--help"], "typer, rich.console", list),
        ("info", ["info"], "torch", list),
        (
            "demo",
            ["demo", "--out", folder / "demo.png"],
            networks + plots,
            partial(fusiongaf.FusionClassifier("cnn", epochs=20).fit, *labelled(512, 1, 128)),
        ),
    ]
    for name, arguments, libraries, work in itertools.chain(commands, fixed if step == 1 else ()):
        yield command(name, shape if data in arguments else "", arguments, libraries, work, out)
