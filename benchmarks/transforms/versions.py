"""Time the CPU transforms of this checkout against those of another, built beside it.

    git worktree add ../before 0662b0a
    (cd ../before && python setup.py build_ext --inplace)
    python -m benchmarks.transforms.versions ../before

Each version runs in a process of its own, and they take turns, so that a machine that drifts does
so for all of them. This checkout runs once with each x86 instruction set that the CPU has.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]
SECONDS_PER_TURN = 0.05  # long enough to win the cache back from the other processes
# An OpenMP thread spins for a while after its work, and would slow the next process.
SECONDS_BETWEEN_TURNS = 0.005


class Case(NamedTuple):
    function: str
    shape: tuple[int, ...]
    size: int
    variant: str = ""

    @property
    def name(self) -> str:
        call = f"{self.shape} → {self.size}"
        if self.function != "fuse":
            call = f"{self.function} {call}"
        return f"{call}, {self.variant}" if self.variant else call


CASES = (
    Case("fuse", (32, 1, 128), 64),
    Case("fuse", (512, 1, 128), 64),
    Case("fuse", (128, 1, 436), 128),
    Case("fuse", (256, 1, 270), 97),
    Case("fuse", (256, 1, 128), 53),
    Case("fuse", (256, 1, 200), 80),
    Case("fuse", (128, 1, 300), 111),
    Case("fuse", (512, 1, 128), 64, "bfloat16"),
    Case("fuse", (512, 1, 128), 64, "channels-last"),
    Case("fuse", (64, 9, 128), 64),
    Case("fuse", (64, 9, 128), 64, "channels-last"),
    Case("fuse", (64, 9, 128), 64, "point"),
    Case("mtf", (512, 128), 64),
    Case("multivariate_recurrence_plot", (512, 3, 128), 64),
    Case("fuse", (4096, 1, 128), 64),
    Case("fuse", (2048, 1, 24), 12),
    Case("fuse", (512, 2, 96), 32, "channels-last"),
    Case("fuse", (4, 1, 2000), 700),
    Case("fuse", (1, 1, 5000), 64, "point"),
    Case("fuse", (512, 1, 1000), 64, "paa"),
    Case("fuse", (128, 1, 128), 64, "float64"),
    Case("fuse", (128, 1, 128), 64, "gradient"),
    Case("gasf", (512, 128), 64),
    Case("recurrence_plot", (128, 150), 150),
    Case("joint_recurrence_plot", (512, 3, 128), 64),
    Case("multivariate_recurrence_plot", (64, 40, 128), 64),
    Case("mtf", (4, 100_000), 64),
)


def seconds_per_call(case: Case) -> float:
    """It runs in a worker, where `fusiongaf` is the version under test."""
    import torch

    import fusiongaf

    options = {
        "bfloat16": {"dtype": torch.bfloat16},
        "float64": {"dtype": torch.float64},
        "channels-last": {"memory_format": torch.channels_last},
        "point": {"threshold": "point", "time_delay": 2},
        "paa": {"resize": "paa"},
    }.get(case.variant, {})
    function = getattr(fusiongaf, case.function)
    x = torch.randn(case.shape, generator=torch.Generator().manual_seed(0)).cumsum(-1)
    x.requires_grad_(case.variant == "gradient")

    def run(repeats: int) -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            if x.requires_grad:
                images = function(x, case.size, **options)
                torch.autograd.grad(images, x, images.detach())
            else:
                function(x, case.size, **options)
        return (time.perf_counter() - start) / repeats

    run(2)
    return run(max(int(SECONDS_PER_TURN / run(1)), 1))


def serve() -> None:
    """Time the case that each line of the input numbers."""
    for line in sys.stdin:
        print(seconds_per_call(CASES[int(line)]), flush=True)


class Worker:
    def __init__(self, checkout: Path, instruction_set: str | None = None) -> None:
        # Unbound threads that wake from sleep often land on one core.
        environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "OMP_PROC_BIND": "true"}
        if instruction_set is not None:
            environment["ATEN_CPU_CAPABILITY"] = instruction_set.lower()
        self.process = subprocess.Popen(
            [sys.executable, "-P", __file__, "--serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=environment,
        )

    def time(self, case: Case) -> float:
        time.sleep(SECONDS_BETWEEN_TURNS)
        print(CASES.index(case), file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def compare(case: Case, workers: dict[str, Worker], turns: int) -> dict[str, Any]:
    times: dict[str, list[float]] = {name: [] for name in workers}
    for _ in range(turns):
        for name, worker in workers.items():
            times[name].append(worker.time(case))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    return {"case": case.name, "seconds": medians}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("other", type=Path, help="the other checkout, with its kernel built")
    parser.add_argument("--match", default="", help="run only the cases whose names hold this")
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--out", type=Path, default=Path("transform_speed.versions.json"))
    arguments = parser.parse_args()

    # Workers must not see this checkout's modules, so these are not imported at the top.
    from benchmarks.common.machine import machine
    from fusiongaf.imaging.backends import native

    workers = {"other": Worker(arguments.other)}
    for instruction_set in native.supported_instruction_sets()[:-1] or ["DEFAULT"]:
        workers[instruction_set] = Worker(ROOT, instruction_set)
    commit = subprocess.check_output(
        ["git", "rev-parse", "--short", "HEAD"], cwd=arguments.other, text=True
    )
    results = {"machine": machine(), "other": commit.strip(), "rows": []}
    for case in CASES:
        if arguments.match not in case.name:
            continue
        row = compare(case, workers, arguments.turns)
        results["rows"].append(row)
        arguments.out.write_text(json.dumps(results, indent=1) + "\n")
        other = row["seconds"]["other"]
        figures = [
            f"{name} {seconds * 1e6:7.1f} µs {other / seconds:4.2f}x"
            for name, seconds in row["seconds"].items()
        ]
        print(f"{case.name:<50}", *figures, sep="  ", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        main()
