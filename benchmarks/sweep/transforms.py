"""The sweep's transforms.

Their floor is to read the series and to fill an output that already exists. For distances between
states, it adds matrix products with as many multiplications as the definition needs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import fusiongaf
from benchmarks.sweep.timing import TINY, Call, Case
from benchmarks.transforms.cases import walks

PACKAGES = ("torch",)
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

_GPU_BATCH_FACTOR = 20
_FUSE_DIMENSION = 3
"""The embedding dimension that `fuse` uses by default."""

Shapes = dict[str, tuple[Tensor, int]]
"""For each kind of input, the series and the image size."""


def synchronized(call: Call) -> Call:
    """The call, followed on a GPU by a wait for its kernels."""

    def call_and_wait() -> None:
        call()
        torch.cuda.synchronize()

    return call if DEVICE == "cpu" else call_and_wait


def floor(inputs: list[Tensor], output: Tensor, n_multiplications: float) -> Call:
    side = max(1, min(512, round(n_multiplications ** (1 / 3))))
    square = torch.ones(side, side, device=DEVICE)
    n_products = round(n_multiplications / side**3)
    # Whatever their layout, the bytes could be read in order.
    to_read = [torch.ones(x.nbytes // 4, device=DEVICE) for x in inputs]
    to_write = torch.ones_like(output)

    def call() -> None:
        for x in to_read:
            x.sum()
        to_write.fill_(1)
        for _ in range(n_products):
            square @ square

    return synchronized(call)


def transform_case(
    name: str, function: Callable[..., Any], x: Any, size: int, state_size: int, **options: Any
) -> Case:
    """`state_size` counts the components of a state, over all the channels that one image shows."""
    ours = partial(function, x, size, **options)
    images = torch.as_tensor(ours())
    if isinstance(x, list):
        inputs = x
        shape = (len(x), *max(series.shape for series in x))
    else:
        inputs = [torch.as_tensor(x)]
        shape = tuple(x.shape)

    # Of the three fused fields, only one is a recurrence plot.
    is_fused = images.shape[1:-2] == (3 * shape[1],)
    n_plots = math.prod(images.shape[:-2]) // (3 if is_fused else 1)
    n_distances = 2 * size**2
    if isinstance(options.get("threshold"), str):
        # Such a threshold depends on every pair of states.
        n_distances += shape[-1] ** 2 / 2
    return Case(
        name=name,
        shape=f"{shape} → {size}",
        ours=synchronized(ours),
        floor=floor(inputs, images, n_plots * n_distances * state_size),
    )


def fuse_with_gradient(x: Tensor, size: int) -> Tensor:
    x = x.detach().requires_grad_()
    images = fusiongaf.fuse(x, size)
    torch.autograd.grad(images, x, images.detach())
    return images.detach()


def cross_plot_with_own_tail(x: Tensor, size: int, **options: Any) -> Tensor:
    return fusiongaf.cross_recurrence_plot(x, x[..., 7:], size, **options)


def each_transform(shapes: Shapes, usual: Tensor) -> Iterator[Case]:
    # Each function and its state size. None means that a state has every channel.
    transforms = {
        "fuse": (fusiongaf.fuse, _FUSE_DIMENSION),
        "gasf": (fusiongaf.gasf, 0),
        "gadf": (fusiongaf.gadf, 0),
        "recurrence_plot": (fusiongaf.recurrence_plot, 1),
        "mtf": (fusiongaf.mtf, 0),
        "cross_recurrence_plot": (cross_plot_with_own_tail, 1),
        "joint_recurrence_plot": (fusiongaf.joint_recurrence_plot, None),
        "multivariate_recurrence_plot": (fusiongaf.multivariate_recurrence_plot, None),
    }
    for name, (function, state_size) in transforms.items():
        variants = [(kind, x, size, {}) for kind, (x, size) in shapes.items()]
        variants.append(("float64 output", usual.double(), 72, {"dtype": torch.float64}))
        for kind, x, size, options in variants:
            components = x.shape[1] if state_size is None else state_size
            yield transform_case(f"{name}, {kind}", function, x, size, components, **options)
        if state_size != 0:
            title = f"{name}, large embedding"
            yield transform_case(
                title, function, usual, 72, state_size=24, dimension=24, time_delay=2
            )


def fuse_options(scale: int, usual: Tensor, sensors: Tensor, very_long: Tensor) -> Iterator[Case]:
    def fuse_case(kind: str, x: Any, size: int, **options: Any) -> Case:
        return transform_case(f"fuse, {kind}", fusiongaf.fuse, x, size, _FUSE_DIMENSION, **options)

    equal = walks((len(usual) + 1, 1, 330), DEVICE)
    unequal = [x[:, : 100 + 37 * index % 230] for index, x in enumerate(equal)]
    long = walks((1, 1, (300, 3000, 9500)[scale]), DEVICE)
    strided = walks((1, very_long.shape[2], 3), DEVICE).mT
    yield fuse_case("unequal lengths", unequal, 72)
    yield fuse_case("paa", usual, 72, resize="paa")
    yield fuse_case("paa of very long", very_long, 80, resize="paa")
    yield fuse_case("very long and strided", strided, 80)
    yield fuse_case("float16", usual.half(), 72, dtype=torch.float16)
    yield fuse_case("channels-last", sensors, 56, memory_format=torch.channels_last)
    yield fuse_case("out", usual, 72, out=fusiongaf.fuse(usual, 72))
    yield fuse_case("point on a long series", long, 80, threshold="point")
    yield fuse_case("distance on a long series", long, 80, threshold="distance")
    # The backward pass has two products for each one in the forward pass.
    yield transform_case(
        "fuse, with its gradient", fuse_with_gradient, usual, 72, 3 * _FUSE_DIMENSION
    )


def rqa_cases(scale: int, usual: Tensor, sensors: Tensor) -> Iterator[Case]:
    def rqa_case(kind: str, *series: Tensor, **options: Any) -> Case:
        ours = partial(fusiongaf.rqa, *series, **options)
        measures = torch.stack(list(ours().values()))
        x = series[0]
        n_pairs = x.numel() * series[-1].shape[-1] / (2 if len(series) == 1 else 1)
        n_multiplications = n_pairs * options.get("dimension", 1)
        return Case(
            name=f"rqa, {kind}",
            shape=str(tuple(x.shape)),
            ours=synchronized(ours),
            floor=floor(list(series), measures, n_multiplications),
        )

    long = walks((1, 1, (300, 3000, 9500)[scale]), DEVICE)
    short_windows = long.repeat(1, 1, 4).unfold(-1, 40, 3)
    yield rqa_case("point on a long series", long, dimension=3, time_delay=5)
    yield rqa_case("short windows", short_windows, dimension=2, threshold=1.0)
    yield rqa_case("float64 input", usual.double(), dimension=3, time_delay=5)
    yield rqa_case("large embedding", usual, dimension=24, time_delay=2)
    yield rqa_case("cross", usual, usual[..., 7:], dimension=3, threshold="distance")
    yield rqa_case("multivariate and strided", sensors.mT.contiguous().mT, multivariate=True)


def method_case(name: str, method: Callable[[Any], Any], x: Any, size: int) -> Case:
    """A case for an object that already knows its image size."""
    return transform_case(name, lambda x, size: method(x), x, size, _FUSE_DIMENSION)


def cases(scale: int, folder: Path) -> Iterator[Case]:
    n_series = (1, 40, 400)[scale]
    if DEVICE != "cpu" and scale != TINY:
        n_series *= _GPU_BATCH_FACTOR
    usual = walks((n_series, 1, 330), DEVICE)
    sensors = walks((n_series, 5, 150), DEVICE)
    very_long = walks((2, 1, (2000, 200_000, 2_000_000)[scale]), DEVICE)
    shapes = {
        "one series": (walks((1, 1, (40, 330, 3300)[scale]), DEVICE), (16, 100, 316)[scale]),
        "very long": (very_long, 80),
        "many channels": (walks((4, (2, 25, 250)[scale], 200), DEVICE), 40),
        "float64 input": (usual.double(), 72),
        "strided": (sensors.mT.contiguous().mT, 56),
    }
    yield from each_transform(shapes, usual)
    yield from fuse_options(scale, usual, sensors, very_long)
    yield from rqa_cases(scale, usual, sensors)

    module = fusiongaf.Fusion(56, data_range=(-30, 30)).to(DEVICE)
    yield method_case("Fusion, data_range", module, sensors, 56)
    if DEVICE == "cpu":
        for kind, (x, size) in shapes.items():
            transform = fusiongaf.FusionTransformer(size).transform
            yield method_case(f"FusionTransformer, {kind}", transform, x.numpy(), size)
        fit_transform = fusiongaf.FusionTransformer(56, data_range="learn").fit_transform
        yield method_case("FusionTransformer, learned range", fit_transform, sensors.numpy(), 56)

    fields = fusiongaf.gasf(usual, 72, sample_range=(0, 1), resize="paa")
    one_column = fields[..., 0]  # It is as large as the diagonal, which is all that is read.
    yield Case(
        name="inverse_gasf",
        shape=str(tuple(fields.shape)),
        ours=synchronized(partial(fusiongaf.inverse_gasf, fields)),
        floor=floor([one_column], one_column, n_multiplications=0),
    )
