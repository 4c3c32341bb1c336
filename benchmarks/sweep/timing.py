"""The sweep's cases, and how they are timed and ranked."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

SCALES = ("tiny", "usual", "tenfold")
"""The sizes of input. The parts take a scale as its position in this list."""
TINY = 0
USUAL = 1

_ARGUMENT_CHECK_SECONDS = 50e-6
_TARGET_SPEEDUP = 2
_MIN_ROUNDS = 3
_MAX_ROUNDS = 200
_SLOW_SECONDS = 0.5

Call = Callable[[], Any]


class Case(NamedTuple):
    """One thing to time.

    Attributes:
        name: It begins with the public name that the case calls.
        shape: The size of the input, as text.
        ours: Our call.
        floor: The work that no implementation could skip.
        peer: The same job in another library.
    """

    name: str
    shape: str
    ours: Call
    floor: Call | None = None
    peer: Call | None = None


class RankedCase(NamedTuple):
    distance: float
    name: str
    scale: str
    row: dict[str, Any]


def best_times(calls: dict[str, Call], budget: float) -> dict[str, float]:
    """The shortest time of each call. They run in turn, each for about `budget` seconds.

    A slow call runs only once. The tiny input has already warmed it up.
    """
    best = dict.fromkeys(calls, math.inf)
    spent = dict.fromkeys(calls, 0.0)
    for round_number in range(_MAX_ROUNDS):
        for name, call in calls.items():
            needs_more_rounds = round_number < _MIN_ROUNDS and best[name] < _SLOW_SECONDS
            if spent[name] < budget or needs_more_rounds:
                start = time.perf_counter()
                call()
                seconds = time.perf_counter() - start
                best[name] = min(best[name], seconds)
                spent[name] += seconds
    return best


def measure(case: Case, *, warm_up: bool, budget: float) -> dict[str, Any]:
    """The case's row in the results file."""
    calls = {"ours": case.ours, "floor": case.floor, "peer": case.peer}
    calls = {name: call for name, call in calls.items() if call is not None}
    if warm_up:
        for call in calls.values():
            call()

    figures = best_times(calls, budget)
    if case.floor is not None:
        figures["distance"] = figures["ours"] / (figures["floor"] + _ARGUMENT_CHECK_SECONDS)
    elif case.peer is not None:
        figures["distance"] = figures["ours"] / (figures["peer"] / _TARGET_SPEEDUP)
    return {"shape": case.shape} | {name: float(f"{value:.3g}") for name, value in figures.items()}


def ranked(results: dict[str, Any]) -> list[RankedCase]:
    """Each case at its worst scale, with the furthest from ideal first."""
    worst = []
    for part in results.values():
        for name, rows in part["cases"].items():
            by_scale = [
                RankedCase(row.get("distance", 0), name, scale, row) for scale, row in rows.items()
            ]
            worst.append(max(by_scale))
    return sorted(worst, reverse=True)
