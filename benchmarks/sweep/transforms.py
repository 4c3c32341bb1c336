"""The sweep's transforms. Their floor is to read the series and fill an output that is already there.

Distances between states add a matrix product with as many multiplications as the definition needs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import fusiongaf
from benchmarks.sweep.timing import Call, Case
from benchmarks.transform_speed import walks

PACKAGES, DEVICE = ("torch",), "cuda" if torch.cuda.is_available() else "cpu"


def waited(call: Call) -> Call:
    return call if DEVICE == "cpu" else lambda: (call(), torch.cuda.synchronize())


def floor(read: list[Tensor], written: Tensor, products: float) -> Call:
    side = max(1, min(512, round(products ** (1 / 3))))
    square, repeats = torch.ones(side, side, device=DEVICE), round(products / side**3)
    # Whatever their layout, the bytes could be read in order.
    read, written = [torch.ones(x.nbytes // 4, device=DEVICE) for x in read], torch.ones_like(written)

    def call() -> None:
        for x in read:
            x.sum()
        written.fill_(1)
        for _ in range(repeats):
            square @ square

    return waited(call)


def case(name: str, function: Callable[..., Any], x: Any, size: int, components: int = 0, **options: Any) -> Case:
    """`components` are a state's, over all the channels that one image shows."""
    ours = partial(function, x, size, **options)
    series, images = [torch.as_tensor(one) for one in (x if isinstance(x, list) else [x])], torch.as_tensor(ours())
    shape = tuple(series[0].shape) if len(series) == 1 else (len(x), *max(one.shape for one in series))
    plots = math.prod(images.shape[:-2]) // (3 if images.shape[1:-2] == (3 * shape[1],) else 1)
    pairs = 2 * size**2 + (shape[-1] ** 2 / 2 if isinstance(options.get("threshold"), str) else 0)
    return Case(name, f"{shape} → {size}", waited(ours), floor(series, images, plots * pairs * components))


def with_gradient(x: Tensor, size: int) -> Tensor:
    x = x.detach().requires_grad_()
    images = fusiongaf.fuse(x, size)
    torch.autograd.grad(images, x, images.detach())
    return images.detach()


def cases(step: int, folder: Path) -> Iterator[Case]:
    count, length = (1, 40, 400)[step] * (1 if DEVICE == "cpu" or not step else 20), (2000, 200_000, 2_000_000)[step]
    usual, sensors = walks((count, 1, 330), DEVICE), walks((count, 5, 150), DEVICE)
    shapes = {
        "one series": (walks((1, 1, (40, 330, 3300)[step]), DEVICE), (16, 100, 316)[step]),
        "very long": (walks((2, 1, length), DEVICE), 80),
        "many channels": (walks((4, (2, 25, 250)[step], 200), DEVICE), 40),
        "float64 input": (usual.double(), 72),
        "strided": (sensors.mT.contiguous().mT, 56),
    }
    transforms: dict[str, tuple[Callable[..., Any], int]] = {
        "fuse": (fusiongaf.fuse, 3),
        "gasf": (fusiongaf.gasf, 0),
        "gadf": (fusiongaf.gadf, 0),
        "recurrence_plot": (fusiongaf.recurrence_plot, 1),
        "mtf": (fusiongaf.mtf, 0),
        "cross_recurrence_plot": (
            lambda x, *rest, **more: fusiongaf.cross_recurrence_plot(x, x[..., 7:], *rest, **more),
            1,
        ),
        "joint_recurrence_plot": (fusiongaf.joint_recurrence_plot, -1),
        "multivariate_recurrence_plot": (fusiongaf.multivariate_recurrence_plot, -1),
    }
    for name, (function, components) in transforms.items():
        for kind, (x, size) in shapes.items():
            yield case(f"{name}, {kind}", function, x, size, x.shape[1] if components < 0 else components)
        yield case(f"{name}, float64 output", function, usual.double(), 72, abs(components), dtype=torch.float64)
        if components:
            yield case(f"{name}, large embedding", function, usual, 72, 24, dimension=24, time_delay=2)

    ragged = [x[:, : 100 + 37 * index % 230] for index, x in enumerate(walks((count + 1, 1, 330), DEVICE))]
    fuse, long = fusiongaf.fuse, walks((1, 1, (300, 3000, 9500)[step]), DEVICE)
    yield case("fuse, unequal lengths", fuse, ragged, 72, 3)
    yield case("fuse, paa", fuse, usual, 72, 3, resize="paa")
    yield case("fuse, paa of very long", fuse, *shapes["very long"], 3, resize="paa")
    yield case("fuse, very long and strided", fuse, walks((1, length, 3), DEVICE).mT, 80, 3)
    yield case("fuse, float16", fuse, usual.half(), 72, 3, dtype=torch.float16)
    yield case("fuse, channels-last", fuse, sensors, 56, 3, memory_format=torch.channels_last)
    yield case("fuse, out", fuse, usual, 72, 3, out=fuse(usual, 72))
    yield case("fuse, point on a long series", fuse, long, 80, 3, threshold="point")
    yield case("fuse, distance on a long series", fuse, long, 80, 3, threshold="distance")
    yield case(
        "fuse, with its gradient", with_gradient, usual, 72, 9
    )  # backward has two products for each of forward's
    module = fusiongaf.Fusion(56, data_range=(-30, 30)).to(DEVICE)
    yield case("Fusion, data_range", lambda x, size: module(x), sensors, 56, 3)
    if DEVICE == "cpu":
        for kind, (x, size) in shapes.items():
            transformer = fusiongaf.FusionTransformer(size)
            yield case(f"FusionTransformer, {kind}", lambda x, size, t=transformer: t.transform(x), x.numpy(), size, 3)
        learner = fusiongaf.FusionTransformer(56, data_range="learn")
        yield case("FusionTransformer, learned range", lambda x, size: learner.fit_transform(x), sensors.numpy(), 56, 3)
    fields = fusiongaf.gasf(usual, 72, sample_range=(0, 1), resize="paa")
    diagonal = fields[..., 0]
    yield Case(
        "inverse_gasf",
        str(tuple(fields.shape)),
        waited(partial(fusiongaf.inverse_gasf, fields)),
        floor([diagonal], diagonal, 0),
    )
