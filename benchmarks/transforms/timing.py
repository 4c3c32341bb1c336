"""Clocks and memory gauges for calls on a CPU or a GPU."""

import ctypes
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import torch

from benchmarks.common.pages import ROOT

ROUNDS = 9

START_UP_SCRIPT = """
import time
import torch

start = time.perf_counter()
import fusiongaf

fusiongaf.fuse(torch.rand(32, 128))
print(time.perf_counter() - start)
"""


def _synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.synchronize()


def seconds_per_call(call: Callable[[], Any], repeats: int, device: str) -> float:
    _synchronize(device)
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    _synchronize(device)
    return (time.perf_counter() - start) / repeats


def time_in_turns(
    calls: dict[str, Callable[[], Any]], device: str, budget_seconds: float
) -> dict[str, list[float]]:
    """The quartiles of each call's seconds, spending about `budget_seconds` on each.

    The calls take turns, so that a machine whose speed drifts drifts for all of them.
    """
    first_times = {name: seconds_per_call(call, 1, device) for name, call in calls.items()}
    times: dict[str, list[float]] = {name: [] for name in calls}
    for round_number in range(1, ROUNDS + 1):
        for name, call in calls.items():
            if first_times[name] * round_number >= 2 * budget_seconds:
                continue  # a slow call gets fewer rounds
            repeats = max(int(budget_seconds / ROUNDS / first_times[name]), 1)
            times[name].append(seconds_per_call(call, repeats, device))
    return {name: _quartiles(times[name], first_times[name]) for name in calls}


def _quartiles(times: list[float], first_time: float) -> list[float]:
    if len(times) > 1:
        return statistics.quantiles(times, n=4, method="inclusive")
    return [min([*times, first_time])] * 3


def start_up_seconds() -> float:
    """What importing fusiongaf and one call on the CPU add to importing torch."""
    command = [sys.executable, "-c", START_UP_SCRIPT]
    return float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def free_bytes(device: str) -> int:
    """The memory that a call could take now."""
    if device == "cuda":
        torch.cuda.empty_cache()
        free, _total = torch.cuda.mem_get_info()
        return free
    return psutil.virtual_memory().available


def _process_bytes(key: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.search(rf"{key}:\s+(\d+) kB", status)[1])


def peak_bytes(call: Callable[[], Any], device: str) -> int | None:
    """The most memory that one call holds, with its output. None where that cannot be measured."""
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - before
    if sys.platform != "linux":
        return None

    ctypes.CDLL(None).malloc_trim(0)  # or the call could reuse memory that is already resident
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _process_bytes("VmRSS")
    call()
    return _process_bytes("VmHWM") - before
