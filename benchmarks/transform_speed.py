"""Time the transforms against the write floor, pyts and plain torch, on whatever device is there.

    python benchmarks/transform_speed.py                       # the standard cases, in under three minutes
    python benchmarks/transform_speed.py 256x6x500:96 OSULeaf  # shapes as BxDxN:SIZE, or data sets

Every result, a peer's too, is checked against a float64 calculation before it is timed. Times are wall times of the
public call, with its output allocated afresh. The floor is `empty().fill_()` of that output.
"""

import argparse
import ctypes
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import util
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.table import Table
from torch import Tensor

import fusiongaf
from fusiongaf.data import prepare

# Python puts only a script's own folder on the path, and `benchmarks` is in the one above.
sys.path.append(str(Path(__file__).resolve().parents[1]))
from benchmarks.common.machine import machine
from benchmarks.transforms import peers

Call = Callable[[], Any]
PEERS = ("pyts", "textbook", "textbook, compiled", "resize-first", "resize-first, compiled")
CHECKED = 2  # samples of each result


@dataclass
class Case:
    name: str
    series: int
    ours: Call
    expected: Callable[[], Tensor]  # the first CHECKED samples, flattened as they may be
    peers: dict[str, Call] = field(default_factory=dict)
    thresholded: bool = False


def walks(shape: tuple[int, ...], device: str) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).cumsum(-1).to(device)


def compiled(function: Callable[..., Tensor], *arguments: Any) -> Call:
    kept = []

    def call() -> Tensor:
        if not kept:
            kept.append(torch.compile(function, dynamic=False, fullgraph=True))
        return kept[0](*arguments)

    return call


def fusion(x: Tensor, size: int, label: str = "", against: tuple[str, ...] = PEERS, **options: Any) -> Case:
    rows, point = x.flatten(0, 1), options.get("threshold") == "point"
    plain = (size, options.get("time_delay", 4))
    dtype = options.get("dtype", torch.float32)

    def in_type(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return function if dtype == torch.float32 else lambda *arguments: function(*arguments).to(dtype)

    calls = {
        "pyts": partial(peers.with_pyts, rows.cpu().double().numpy(), *plain, point),
        "textbook": partial(in_type(peers.textbook), rows, *plain, point),
        "textbook, compiled": compiled(in_type(peers.textbook), rows, *plain, point),
        "resize-first": partial(in_type(peers.resize_first), rows, *plain),
        "resize-first, compiled": compiled(in_type(peers.resize_first), rows, *plain),
    }
    # An n x n field takes about 40 bytes a pixel on its way through pyts or the textbook.
    roomy = len(rows) * x.shape[2] ** 2 * 40 < (40e9 if x.is_cuda else 6e9)
    wanted = [
        name
        for name in against
        if (not point if "first" in name else roomy and not (x.is_cuda and name == "pyts" and len(rows) > 512))
    ]
    reference = (
        partial(peers.textbook, point=True) if point else peers.textbook if x.shape[2] < 2000 else peers.resize_first
    )
    return Case(
        f"{tuple(x.shape)} → {size}{label and ', '}{label}",
        len(rows),
        partial(fusiongaf.fuse, x, size, **options),
        lambda: reference(x[:CHECKED].flatten(0, 1).double(), *plain),
        {name: calls[name] for name in wanted},
        point,
    )


def other_transforms(device: str) -> Iterator[Case]:
    count, pyts = 512 if device == "cpu" else 8192, util.find_spec("pyts") and device == "cpu"
    x = walks((count, 3, 128), device)
    one, array = x[:, 0].contiguous(), x.cpu().double().numpy()
    if pyts:  # which is also their oracle
        mtf, joint = partial(peers.pyts_mtf, size=64), partial(peers.pyts_joint, size=64, threshold="point")
        yield Case(
            "mtf (512, 128) → 64",
            count,
            partial(fusiongaf.mtf, one, 64),
            partial(mtf, array[:CHECKED, 0]),
            {"pyts": partial(mtf, array[:, 0])},
        )
        ours = partial(fusiongaf.joint_recurrence_plot, x, 64, threshold="point")
        yield Case(
            "joint (512, 3, 128) → 64, point",
            count,
            ours,
            partial(joint, array[:CHECKED]),
            {"pyts": partial(joint, array)},
            True,
        )
    if device == "cpu":
        case, table = fusion(one[:, None], 64, "FusionTransformer", ("pyts",)), array[:, 0].copy()
        case.ours = lambda: torch.from_numpy(fusiongaf.FusionTransformer(64).fit_transform(table))
        yield case
    other, channels = x[:, 1, :100].contiguous(), list(x.unbind(1))
    for name, ours, rows, columns in (
        (f"cross ({count}, 128) by 100 → 64", partial(fusiongaf.cross_recurrence_plot, one, other, 64), [one], [other]),
        (
            f"multivariate ({count}, 3, 128) → 64",
            partial(fusiongaf.multivariate_recurrence_plot, x, 64),
            channels,
            channels,
        ),
    ):
        expected = partial(
            peers.plot_resized_first, *([part[:CHECKED].double() for part in side] for side in (rows, columns)), 64
        )
        yield Case(
            name,
            count,
            ours,
            expected,
            {"resize-first, compiled": compiled(peers.plot_resized_first, rows, columns, 64)},
        )
    yield fusion(walks((1, 1, 10**6), device), 256, against=())


def standard_cases(device: str) -> Iterator[Case]:
    def case(shape: tuple[int, ...], *arguments: Any, **options: Any) -> Case:
        return fusion(walks(shape, device), *arguments, **options)

    best, narrow, last = PEERS[-1:], {"dtype": torch.bfloat16}, {"memory_format": torch.channels_last}
    if device == "cpu":
        yield from (case((count, 1, 128), 64) for count in (32, 512, 4096))
        yield from (case((128, 1, 436), 128), case((256, 1, 270), 97))
        yield case((64, 9, 128), 64, "point", threshold="point", time_delay=2)
        yield case((512, 1, 128), 64, "bfloat16", (), **narrow)
        yield case((512, 1, 128), 64, "channels-last", (), **last)
    else:
        yield from (
            case((32, 1, 128), 64),
            case((8192, 1, 128), 64),
            case((4096, 1, 436), 128),
            case((4096, 1, 270), 97),
        )
        yield case((1024, 9, 128), 64, "point", threshold="point", time_delay=2)
        yield case((8192, 1, 128), 64, "bfloat16", best, **narrow)
        yield case((4096, 1, 436), 128, "bfloat16", best, **narrow)
        yield case((8192, 1, 128), 64, "channels-last", (), **last)
        yield case((1024, 9, 128), 64, "channels-last", (), **last)
        yield from (case((2**25 // size**2, 1, 128), size, "sweep", ()) for size in range(32, 129))
    yield from other_transforms(device)


def named_case(text: str, device: str) -> Case:
    source, size = re.fullmatch(r"(.+?)(?::(\d+))?", text).groups("64")
    if re.fullmatch(r"\d+x\d+x\d+", source):
        return fusion(walks(tuple(map(int, source.split("x"))), device), int(size))
    series = prepare(fusiongaf.load(source).train)
    return fusion(
        torch.tensor(series.X[..., : series.lengths.min()], device=device).float(), int(size), Path(source).stem
    )


def check(images: Tensor, case: Case, who: str, tolerance: float) -> None:
    expected = case.expected().cpu().flatten()
    found = images[: -(-len(expected) // images[0].numel())].cpu().double().flatten()
    tolerance = max(tolerance, torch.finfo(images.dtype).eps) * max(expected.abs().max().item(), 1)
    wrong = (~((found - expected).abs() <= tolerance)).double().mean().item()
    if wrong > (2e-3 if case.thresholded else 0):  # pairs at the threshold may fall either way
        sys.exit(f"{case.name}: {who} is wrong in {wrong:.2%} of its pixels.")


def seconds(call: Call, repeats: int, device: str) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    wait()
    return (time.perf_counter() - start) / repeats


def race(calls: dict[str, Call], device: str, budget: float) -> dict[str, list[float]]:
    """Each call's quartiles. The calls take turns, so that a machine that drifts drifts for all of them."""
    first = {name: seconds(call, 1, device) for name, call in calls.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(9):
        for name, call in calls.items():
            if first[name] * (len(times[name]) + 1) < 2 * budget:
                times[name].append(seconds(call, max(int(budget / 9 / first[name]), 1), device))
    return {
        name: statistics.quantiles(found, n=4, method="inclusive")
        if len(found) > 1
        else [min([*found, first[name]])] * 3
        for name, found in times.items()
    }


def peak_bytes(call: Call, device: str) -> int | None:
    """The most memory that one call holds, its output included."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    if sys.platform != "linux":
        return None

    def resident(key: str) -> int:
        return 1024 * int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = resident("VmRSS")
    call()
    return resident("VmHWM") - before


def measure(case: Case, device: str) -> dict[str, Any]:
    images = case.ours()
    check(images, case, "fusiongaf", 1e-5)
    like = {"size": images.shape, "dtype": images.dtype, "device": images.device}
    row = {"case": case.name, "series": case.series, "bytes": images.nbytes, "skipped": {}}
    del images
    calls = {"ours": case.ours, "floor": lambda: torch.empty(**like).fill_(0.37)}
    row["seconds"] = race(calls, device, 0.02 if "sweep" in case.name else 0.3)
    row["peak_bytes"] = peak_bytes(case.ours, device)
    return row


def measure_peers(cases: list[Case], rows: list[dict[str, Any]], device: str, deadline: float) -> None:
    """The peers that matter most go first, in case compiling the others runs out the clock."""
    for name in ("pyts", "resize-first, compiled", "resize-first", "textbook", "textbook, compiled"):
        for case, row in zip(cases, rows, strict=True):
            if name not in case.peers:
                continue
            if name == "pyts" and not util.find_spec("pyts"):
                row["skipped"][name] = "not installed"
            elif time.monotonic() > deadline:
                row["skipped"][name] = "out of time; raise --seconds"
            else:
                check(case.peers[name](), case, name, 2e-3)  # 1 - cos² loses half of float32's digits
                row["seconds"] |= race({name: case.peers[name]}, device, 0.2)


def start_up_seconds() -> float:
    """What importing fusiongaf and one call on the CPU add to importing torch."""
    script = (
        "import time, torch; start = time.perf_counter(); import fusiongaf;"
        "fusiongaf.fuse(torch.rand(32, 128)); print(time.perf_counter() - start)"
    )
    return float(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)


def ratio(row: dict[str, Any], name: str) -> float:
    return row["seconds"][name][1] / row["seconds"]["ours"][1]


def show(results: dict[str, Any]) -> None:
    table = Table("Case", "µs", "series/s", "GB/s", "Peak MB", "Of floor", *(f"× {name}" for name in PEERS), box=None)
    for row in results["rows"]:
        ours, peak = row["seconds"]["ours"][1], row["peak_bytes"]
        table.add_row(
            *(row["case"], f"{ours * 1e6:,.0f}", f"{row['series'] / ours:,.0f}", f"{row['bytes'] / ours / 1e9:,.1f}"),
            *("" if peak is None else f"{peak / 1e6:,.1f}", f"{ratio(row, 'floor'):.0%}"),
            *(
                f"{ratio(row, name):,.1f}" if name in row["seconds"] else "skipped" * (name in row["skipped"])
                for name in PEERS
            ),
        )
    console = Console(width=170)
    console.print(
        results["machine"],
        table,
        f"Import and first call: {results['start_up_seconds']:.3f} s more than torch.",
        sep="\n",
    )
    for name, reason in dict.fromkeys(item for row in results["rows"] for item in row["skipped"].items()):
        console.print(f"Skipped {name}: {reason}.")


def plot(results: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    rows = [row for row in results["rows"] if "sweep" not in row["case"]]
    figure = Figure(figsize=(10, 1.6 + 0.3 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for name, marker in zip(("ours", "floor", *PEERS), "o|sv^<>", strict=True):
        points = [(row["series"] / row["seconds"][name][1], i) for i, row in enumerate(rows) if name in row["seconds"]]
        if points:
            axes.scatter(
                *zip(*points, strict=True),
                marker=marker,
                label={"ours": "fusiongaf", "floor": "write floor"}.get(name, name),
            )
    axes.set(xscale="log", xlabel="series a second", title=results["machine"], ylim=(len(rows), -1))
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows], parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="BxDxN[:SIZE], or DATA[:SIZE]")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--seconds", type=float, default=150, help="start no peer after this long")
    parser.add_argument("--out", type=Path, default=Path("transform_speed.json"), help="the plot goes beside it")
    arguments = parser.parse_args()
    device, deadline = arguments.device, time.monotonic() + arguments.seconds
    torch._dynamo.config.recompile_limit = 64
    cases = [named_case(text, device) for text in arguments.cases] or list(standard_cases(device))
    rows = [measure(case, device) for case in cases]
    measure_peers(cases, rows, device, deadline)
    results = {"machine": machine("torch", "pyts", device=device), "start_up_seconds": start_up_seconds(), "rows": rows}
    arguments.out.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    plot(results, arguments.out.with_suffix(".png"))
    show(results)


if __name__ == "__main__":
    main()
