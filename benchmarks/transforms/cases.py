"""What is timed: for each case, our call, its peers, and a float64 result to check them against."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

import fusiongaf
from benchmarks.transforms import (
    PEERS,
    PYTS,
    RESIZE_FIRST,
    RESIZE_FIRST_COMPILED,
    TEXTBOOK,
    TEXTBOOK_COMPILED,
    peers,
)
from fusiongaf.data import prepare

Call = Callable[[], Tensor]

CHECKED_SAMPLES = 2
SIZE_SWEEP = "sweep"  # the label of the many short cases that try every size
# At its peak a peer holds about this much for each pixel of one field, temporaries included.
PEER_BYTES_PER_PIXEL = 40
MAX_TEXTBOOK_LENGTH = 2000  # of a series whose expected result is built at full resolution
MAX_PYTS_SERIES_BESIDE_GPU = 512  # more would take most of the run's time


@dataclass(frozen=True)
class Peer:
    """A rival call, and about how much memory it needs on which device."""

    call: Call
    device: str
    bytes_needed: int


@dataclass(frozen=True)
class Case:
    """One row of the results. `expected` gives the images of the first CHECKED_SAMPLES samples."""

    name: str
    series: int
    ours: Call
    expected: Call
    peers: dict[str, Peer] = field(default_factory=dict)
    thresholded: bool = False


def walks(shape: tuple[int, ...], device: str) -> Tensor:
    """Seeded random walks along the last axis."""
    steps = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    return steps.cumsum(-1).to(device)


def _compiled(function: Callable[..., Tensor], *arguments: Any) -> Call:
    """The call under `torch.compile`, which is not loaded until the first call."""

    @functools.cache
    def compiled_function() -> Callable[..., Tensor]:
        torch.compiler.reset()  # earlier cases would count towards the limit on recompiling
        return torch.compile(function, dynamic=False, fullgraph=True)

    return lambda: compiled_function()(*arguments)


def _peer_bytes(series: int, side: int) -> int:
    """For fields of `side` x `side` pixels."""
    return series * side**2 * PEER_BYTES_PER_PIXEL


def _fuse_peers(
    rows: Tensor, size: int, *, delay: int, point: bool, dtype: torch.dtype
) -> dict[str, Peer]:
    """All the peers that can make these images. `rows` is (series, time)."""
    count, length = rows.shape
    device = rows.device.type
    full_bytes = _peer_bytes(count, max(length, size))
    resized_bytes = _peer_bytes(count, size)

    def textbook(x: Tensor) -> Tensor:
        return peers.textbook(x, size, delay, point).to(dtype)

    def resize_first(x: Tensor) -> Tensor:
        return peers.resize_first(x, size, delay).to(dtype)

    found = {
        TEXTBOOK: Peer(partial(textbook, rows), device, full_bytes),
        TEXTBOOK_COMPILED: Peer(_compiled(textbook, rows), device, full_bytes),
    }
    if not point:  # a percentile needs all the distances
        found[RESIZE_FIRST] = Peer(partial(resize_first, rows), device, resized_bytes)
        found[RESIZE_FIRST_COMPILED] = Peer(_compiled(resize_first, rows), device, resized_bytes)
    if device == "cpu" or count <= MAX_PYTS_SERIES_BESIDE_GPU:
        array = rows.cpu().double().numpy()
        found[PYTS] = Peer(partial(peers.with_pyts, array, size, delay, point), "cpu", full_bytes)
    return found


def fuse_case(
    x: Tensor, size: int, label: str = "", against: Sequence[str] = PEERS, **options: Any
) -> Case:
    """`fuse(x, size, **options)` against those of the named peers that can do the same."""
    rows = x.flatten(0, 1)
    delay = options.get("time_delay", 4)
    point = options.get("threshold") == "point"
    dtype = options.get("dtype", torch.float32)
    possible_peers = _fuse_peers(rows, size, delay=delay, point=point, dtype=dtype)

    def expected() -> Tensor:
        checked = x[:CHECKED_SAMPLES].flatten(0, 1).double()
        if point or x.shape[2] < MAX_TEXTBOOK_LENGTH:
            return peers.textbook(checked, size, delay, point)
        return peers.resize_first(checked, size, delay)

    name = f"{tuple(x.shape)} → {size}"
    return Case(
        name=f"{name}, {label}" if label else name,
        series=len(rows),
        ours=partial(fusiongaf.fuse, x, size, **options),
        expected=expected,
        peers={name: peer for name, peer in possible_peers.items() if name in against},
        thresholded=point,
    )


def _cpu_fuse_cases() -> Iterator[Case]:
    def case(shape: tuple[int, int, int], size: int, **details: Any) -> Case:
        return fuse_case(walks(shape, "cpu"), size, **details)

    yield case((32, 1, 128), 64)
    yield case((512, 1, 128), 64)
    yield case((4096, 1, 128), 64)
    yield case((128, 1, 436), 128)
    yield case((256, 1, 270), 97)
    for size in (53, 80, 111):
        yield case((128, 1, 270), size, against=[RESIZE_FIRST_COMPILED])
    yield case((64, 9, 128), 64, label="point", threshold="point", time_delay=2)
    yield case((512, 1, 128), 64, label="bfloat16", against=[], dtype=torch.bfloat16)
    yield case(
        (512, 1, 128), 64, label="channels-last", against=[], memory_format=torch.channels_last
    )


def _gpu_fuse_cases(device: str) -> Iterator[Case]:
    def case(shape: tuple[int, int, int], size: int, **details: Any) -> Case:
        return fuse_case(walks(shape, device), size, **details)

    yield case((32, 1, 128), 64)
    yield case((8192, 1, 128), 64)
    yield case((4096, 1, 436), 128)
    yield case((4096, 1, 270), 97)
    yield case((1024, 9, 128), 64, label="point", threshold="point", time_delay=2)
    for shape, size in [((8192, 1, 128), 64), ((4096, 1, 436), 128)]:
        yield case(
            shape, size, label="bfloat16", against=[RESIZE_FIRST_COMPILED], dtype=torch.bfloat16
        )
    for shape in [(8192, 1, 128), (1024, 9, 128)]:
        yield case(shape, 64, label="channels-last", against=[], memory_format=torch.channels_last)
    for size in range(32, 129):
        count = 2**25 // size**2  # so that every output is equally large
        yield case((count, 1, 128), size, label=SIZE_SWEEP, against=[])


def _pyts_cases(x: Tensor, size: int) -> Iterator[Case]:
    """The transforms for which pyts is both the peer and the source of the expected result."""
    count, _, length = x.shape
    array = x.double().numpy()
    bytes_needed = _peer_bytes(count, length)
    yield Case(
        name=f"mtf {(count, length)} → {size}",
        series=count,
        ours=partial(fusiongaf.mtf, x[:, 0].contiguous(), size),
        expected=partial(peers.pyts_mtf, array[:CHECKED_SAMPLES, 0], size),
        peers={PYTS: Peer(partial(peers.pyts_mtf, array[:, 0], size), "cpu", bytes_needed)},
    )
    joint = partial(peers.pyts_joint, size=size, threshold="point")
    yield Case(
        name=f"joint {tuple(x.shape)} → {size}, point",
        series=count,
        ours=partial(fusiongaf.joint_recurrence_plot, x, size, threshold="point"),
        expected=partial(joint, array[:CHECKED_SAMPLES]),
        peers={PYTS: Peer(partial(joint, array), "cpu", bytes_needed)},
        thresholded=True,
    )


def _transformer_case(x: Tensor, size: int) -> Case:
    array = x[:, 0].double().numpy()

    def transform() -> Tensor:
        return torch.from_numpy(fusiongaf.FusionTransformer(size).fit_transform(array))

    return replace(fuse_case(x[:, :1], size, "FusionTransformer", [PYTS]), ours=transform)


def _plot_case(name: str, ours: Call, rows: list[Tensor], columns: list[Tensor], size: int) -> Case:
    """A plot of the distances between two sets of states, each given component by component."""
    count = len(rows[0])

    def expected() -> Tensor:
        checked_rows = [component[:CHECKED_SAMPLES].double() for component in rows]
        checked_columns = [component[:CHECKED_SAMPLES].double() for component in columns]
        return peers.plot_resized_first(checked_rows, checked_columns, size)

    call = _compiled(peers.plot_resized_first, rows, columns, size)
    peer = Peer(call, rows[0].device.type, _peer_bytes(count, size))
    return Case(name, count, ours, expected, peers={RESIZE_FIRST_COMPILED: peer})


def _other_cases(device: str) -> Iterator[Case]:
    count = 512 if device == "cpu" else 8192
    size = 64
    x = walks((count, 3, 128), device)
    if device == "cpu":
        if find_spec("pyts"):
            yield from _pyts_cases(x, size)
        yield _transformer_case(x, size)

    first = x[:, 0].contiguous()
    second = x[:, 1, :100].contiguous()
    yield _plot_case(
        name=f"cross {tuple(first.shape)} by 100 → {size}",
        ours=partial(fusiongaf.cross_recurrence_plot, first, second, size),
        rows=[first],
        columns=[second],
        size=size,
    )
    channels = list(x.unbind(1))
    yield _plot_case(
        name=f"multivariate {tuple(x.shape)} → {size}",
        ours=partial(fusiongaf.multivariate_recurrence_plot, x, size),
        rows=channels,
        columns=channels,
        size=size,
    )
    yield fuse_case(walks((1, 1, 10**6), device), 256, against=[])


def standard_cases(device: str) -> list[Case]:
    fuse_cases = _cpu_fuse_cases() if device == "cpu" else _gpu_fuse_cases(device)
    return [*fuse_cases, *_other_cases(device)]


def named_case(text: str, device: str) -> Case:
    """From "BxDxN[:SIZE]", which makes random walks, or from "DATA[:SIZE]"."""
    match = re.fullmatch(r"(?P<source>.*?)(:(?P<size>\d+))?", text)
    source = match["source"]
    size = int(match["size"] or 64)
    if re.fullmatch(r"\d+x\d+x\d+", source):
        shape = tuple(int(extent) for extent in source.split("x"))
        return fuse_case(walks(shape, device), size)
    series = prepare(fusiongaf.load(source).train)
    x = torch.tensor(series.X[..., : series.lengths.min()], device=device).float()
    return fuse_case(x, size, label=Path(source).stem)
