"""The sweep's commands, which belong to its part "files".

A command's floor is a process that only imports the libraries that the command needs, followed by
the work that the command hands to them, in a process that is already warm.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import fusiongaf
from benchmarks.sweep.inputs import labelled
from benchmarks.sweep.timing import USUAL, Call, Case

FORESTS = ["numba", "sklearn.tree"]
NETWORKS = ["torch", "sklearn.base"]
PLOTS = ["matplotlib.pyplot"]


def run_python(*arguments: Any) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command_cases(
    scale: int, folder: Path, X: np.ndarray, y: np.ndarray, saved_models: dict[str, Any]
) -> Iterator[Case]:
    """`saved_models` are fitted models. Each is saved in `folder` under its key."""
    data = folder / "series.npz"
    out = folder / "out"
    np.savez(data, X=X, y=y)

    def command(name: str, arguments: list[Any], imports: list[str], work: list[Call]) -> Case:
        def ours() -> None:
            shutil.rmtree(out, ignore_errors=True)
            run_python("-m", "fusiongaf", *arguments)

        def floor() -> None:
            run_python("-c", f"import {', '.join(imports)}")
            for call in work:
                call()

        shape = str(X.shape) if data in arguments else ""
        return Case(f"fusiongaf {name}", shape, ours, floor)

    yield command("info DATA", ["info", data], ["numpy"], work=[partial(fusiongaf.load, data)])
    for kind, target in {".npy": out / "all.npy", "PNG": out}.items():
        arguments = ["image", data, "--out", target]
        yield command(f"image, {kind}", arguments, ["torch"], work=[partial(fusiongaf.fuse, X)])
    for kind, imports in {"network": NETWORKS, "cascade": FORESTS}.items():
        predict = partial(saved_models[kind].predict, X)
        yield command(f"predict, {kind}", ["predict", folder / kind, data], imports, work=[predict])

    network = fusiongaf.FusionClassifier("cnn", size=16, epochs=2, verbose=False)
    network_flags = ["--size", 16, "--epochs", 2]
    fit_network = partial(network.fit, X, y)
    fit_cascade = partial(fusiongaf.CascadeForestClassifier(random_state=0).fit, X, y)
    train = ["train", data, "--out", out]
    yield command(
        name="train, network",
        arguments=[*train, "--model", "cnn", *network_flags],
        imports=NETWORKS + PLOTS,
        work=[fit_network],
    )
    yield command(
        name="train, cascade",
        arguments=[*train, "--model", "cascade"],
        imports=FORESTS + PLOTS,
        work=[fit_cascade],
    )
    yield command(
        name="train, ensemble",
        arguments=[*train, "--model", "ensemble", "--network", "cnn", *network_flags],
        imports=NETWORKS + FORESTS + PLOTS,
        work=[fit_network, fit_cascade],
    )
    compare_flags = ["--models", "cascade,cnn", "--cv", 2, *network_flags]
    halves = [slice(None, len(X) // 2), slice(len(X) // 2, None)]
    cascade = fusiongaf.CascadeForestClassifier(random_state=0)
    yield command(
        name="compare",
        arguments=["compare", data, "--out", out / "comparison.png", *compare_flags],
        imports=NETWORKS + FORESTS + PLOTS,
        work=[
            partial(model.fit, X[half], y[half]) for model in (cascade, network) for half in halves
        ],
    )
    search = fusiongaf.SizeSearch(network, (12, 20), 5, verbose=False)
    search_flags = ["--bounds", 12, 20, "--trials", 5]
    yield command(
        name="search",
        arguments=["search", data, "--out", out, "--model", "cnn", *network_flags, *search_flags],
        imports=["ax.api.client"],
        work=[partial(search.fit, X, y)],
    )

    # These read no data, so one scale is enough.
    if scale == USUAL:
        yield command("--help", ["--help"], ["typer", "rich.console"], work=[])
        yield command("info", ["info"], ["torch"], work=[])
        demo_X, demo_y = labelled(512, n_channels=1, length=128)
        yield command(
            name="demo",
            arguments=["demo", "--out", folder / "demo.png"],
            imports=NETWORKS + PLOTS,
            work=[partial(fusiongaf.FusionClassifier("cnn", epochs=20).fit, demo_X, demo_y)],
        )
