"""The sweep's estimates of an embedding, and `fusiongaf rqa`.

A delay's floor is a bare histogram of pairs at each of 24 delays. A dimension's is the distances
between the states that it compares, in each of three dimensions.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import fusiongaf
from benchmarks.sweep.commands import run_python
from benchmarks.sweep.timing import Case
from fusiongaf.analysis.delay import BINS, MAX_PAIRS
from fusiongaf.analysis.dimension import MAX_CANDIDATES, MAX_QUERIES

PACKAGES = ("torch", "polars")
DEVICE = "cpu"
PERIOD = 70.3
DELAY = 17

_DELAYS_TRIED = 24
_DIMENSIONS_TRIED = 3


def waves(*shape: int) -> torch.Tensor:
    """A sine wave with a little noise, cut into this shape."""
    steps = torch.arange(int(np.prod(shape)), dtype=torch.float64)
    noise = torch.randn(len(steps), generator=torch.Generator().manual_seed(0))
    return (torch.sin(2 * torch.pi * steps / PERIOD).float() + 0.02 * noise).view(shape)


def bare_histograms(x: torch.Tensor) -> None:
    bins = ((x.flatten(0, -2)[:, :MAX_PAIRS] + 2) * BINS / 4).long()
    bins += BINS * torch.arange(len(bins))[:, None]
    for delay in range(1, _DELAYS_TRIED + 1):
        cells = BINS * bins[:, :-delay] + bins[:, delay:] % BINS
        torch.bincount(cells.flatten())


def bare_distances(x: torch.Tensor) -> None:
    for series in x.flatten(0, -2):
        for _ in range(_DIMENSIONS_TRIED):
            (series[:MAX_QUERIES, None] - series[:MAX_CANDIDATES]).square_().amin(dim=1)


def command_case(name: str, path: Path, flags: list[object], x: torch.Tensor) -> Case:
    def floor() -> None:
        run_python("-c", "import torch, polars")
        fusiongaf.rqa(x)

    ours = partial(run_python, "-m", "fusiongaf", "rqa", path, *flags)
    return Case(f"fusiongaf rqa, {name}", str(tuple(x.shape)), ours, floor)


def cases(scale: int, folder: Path) -> Iterator[Case]:
    count = (2, 50, 500)[scale]
    shapes = {
        "one long series": waves(1, (1000, 100_000, 1_000_000)[scale]),
        "windows in place": waves(3, 32 * count + 256).unfold(-1, 256, 32),
        "float64": waves(count, 500).double(),
    }
    for kind, x in shapes.items():
        shape = str(tuple(x.shape))
        delay = partial(fusiongaf.estimate_delay, x)
        dimension = partial(fusiongaf.estimate_dimension, x, DELAY)
        yield Case(f"estimate_delay, {kind}", shape, delay, partial(bare_histograms, x))
        yield Case(f"estimate_dimension, {kind}", shape, dimension, partial(bare_distances, x))

    log = waves(3, (200, 2000, 20_000)[scale])
    path = folder / "log.csv"
    np.savetxt(path, log.T, delimiter=",", header="x,y,z", comments="")
    yield command_case("whole log", path, ["--dimension", "auto"], log)
    yield command_case("windows", path, ["--window", 64, "--step", 1], log.unfold(-1, 64, 1))
