"""Time every public function, estimator and command in odd shapes, and rank them by how far they are from ideal.

    python -m benchmarks.sweep [PART ...] [--only TEXT]

Each case runs on a tiny input, a usual one, and ten times that. Its distance is our time over its floor's or, where it
has only a peer, over half of the peer's. Floors are what no implementation could skip; each part's file says what they
are. A call that checks its arguments is allowed 50 µs on top. The forests' peers need aeon and wildboar.
"""

import argparse
import importlib
import json
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.common.machine import machine
from fusiongaf.storage import write_json

RESULTS = Path(__file__).parents[1] / "results" / "sweep.json"
PARTS = ("transforms", "networks", "forests", "files")
SCALES = ("tiny", "usual", "tenfold")
ALLOWANCE = 50e-6

Call = Callable[[], Any]


class Case(NamedTuple):
    name: str
    """Begins with the public name that it calls."""
    shape: str
    ours: Call
    floor: Call | None = None
    peer: Call | None = None


def best_times(calls: list[Call], budget: float) -> list[float]:
    """The least time of each, in turns. What takes over half a second runs once: the tiny input has warmed it."""
    best, spent = [float("inf")] * len(calls), [0.0] * len(calls)
    for turn in range(200):
        for index, call in enumerate(calls):
            if spent[index] < budget or (turn < 3 and best[index] < 0.5):
                began = time.perf_counter()
                call()
                seconds = time.perf_counter() - began
                best[index], spent[index] = min(best[index], seconds), spent[index] + seconds
    return best


def measure(case: Case, scale: str, budget: float) -> dict[str, Any]:
    calls = {name: call for name in ("ours", "floor", "peer") if (call := getattr(case, name))}
    if scale == "tiny":
        for call in calls.values():
            call()
    seconds = dict(zip(calls, best_times(list(calls.values()), budget), strict=True))
    ideal = seconds["floor"] + ALLOWANCE if case.floor else seconds["peer"] / 2 if case.peer else None
    figures = seconds | ({"distance": seconds["ours"] / ideal} if ideal else {})
    return {"shape": case.shape} | {name: float(f"{value:.3g}") for name, value in figures.items()}


def ranked(results: dict[str, Any]) -> list[tuple[float, str, str, dict[str, Any]]]:
    """Each case at its worst scale, the furthest first."""
    cases = {name: scales for part in results.values() for name, scales in part["cases"].items()}
    worst = [
        max((row.get("distance", 0), name, scale, row) for scale, row in scales.items())
        for name, scales in cases.items()
    ]
    return sorted(worst, reverse=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--only", default="", help="run the cases whose names hold this")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each timing")
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; they are {', '.join(PARTS)}.")

    warnings.simplefilter("ignore")
    results = json.loads(arguments.out.read_text(encoding="utf-8")) if arguments.out.exists() else {}
    for part in arguments.parts or PARTS:
        module = importlib.import_module(f"benchmarks.sweep.{part}")
        kept = results.get(part, {}).get("cases", {}) if arguments.only else {}
        results[part] = {"machine": machine(*module.PACKAGES, device=module.DEVICE), "cases": kept}
        for step, scale in enumerate(SCALES):
            with tempfile.TemporaryDirectory() as folder:
                for case in module.cases(step, Path(folder)):
                    if arguments.only in case.name:
                        row = kept.setdefault(case.name, {})[scale] = measure(case, scale, arguments.budget)
                        print(case.name, scale, *(f"{name}={value}" for name, value in row.items()), flush=True)
        write_json(arguments.out, results)
    print("\ndistance  seconds")
    for distance, name, scale, row in ranked(results)[:20]:
        print(f"{distance:8.1f} {row['ours']:8.2g}  {name}; {scale}, {row['shape']}")
