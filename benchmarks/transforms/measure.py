"""Checks and times the cases, and saves each result as it comes.

A row of the results holds the quartiles of each contender under "seconds", and under "skipped" the
reason why any other peer was not timed.
"""

import math
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from benchmarks.common.machine import machine
from benchmarks.transforms import (
    PYTS,
    RESIZE_FIRST,
    RESIZE_FIRST_COMPILED,
    TEXTBOOK,
    TEXTBOOK_COMPILED,
    timing,
)
from benchmarks.transforms.cases import SIZE_SWEEP, Case
from fusiongaf.storage import write_json

Row = dict[str, Any]

OUR_TOLERANCE = 1e-5
PEER_TOLERANCE = 2e-3  # their 1 - cos² loses half of float32's digits
THRESHOLD_TIES = 2e-3  # the share of pixels that may differ, as pairs at a threshold go either way
USABLE_MEMORY_SHARE = 0.8
# The peers that matter most go first, in case compiling the others uses up the time.
PEER_ORDER = (PYTS, RESIZE_FIRST_COMPILED, RESIZE_FIRST, TEXTBOOK, TEXTBOOK_COMPILED)


class WrongResultError(Exception):
    """Images differ from the float64 calculation, so their time would mean nothing."""


def check(images: Tensor, case: Case, tolerance: float) -> None:
    expected = case.expected().cpu().flatten()
    image_count = math.ceil(len(expected) / images[0].numel())
    found = images[:image_count].cpu().double().flatten()

    scale = max(expected.abs().max().item(), 1)
    allowed_error = max(tolerance, torch.finfo(images.dtype).eps) * scale
    is_right = (found - expected).abs() <= allowed_error  # false for NaN
    wrong_share = 1 - is_right.double().mean().item()
    if wrong_share > (THRESHOLD_TIES if case.thresholded else 0):
        raise WrongResultError(f"{wrong_share:.2%} of the pixels of {case.name} are wrong")


def measure_ours(case: Case, device: str) -> Row:
    """The case's row, with our time and the write floor's."""
    images = case.ours()
    check(images, case, OUR_TOLERANCE)
    output_bytes = images.nbytes
    like_output = {"size": images.shape, "dtype": images.dtype, "device": images.device}
    del images

    calls = {"ours": case.ours, "floor": lambda: torch.empty(**like_output).fill_(0.37)}
    budget_seconds = 0.02 if case.name.endswith(SIZE_SWEEP) else 0.3
    return {
        "case": case.name,
        "series": case.series,
        "bytes": output_bytes,
        "skipped": {},
        "seconds": timing.time_in_turns(calls, device, budget_seconds),
        "peak_bytes": timing.peak_bytes(case.ours, device),
    }


def _reason_to_skip(name: str, case: Case, deadline: float) -> str | None:
    if name == PYTS and not find_spec("pyts"):
        return "not installed"
    if time.monotonic() > deadline:
        return "out of time; raise --seconds"
    peer = case.peers[name]
    free_bytes = timing.free_bytes(peer.device)
    if peer.bytes_needed > USABLE_MEMORY_SHARE * free_bytes:
        return f"needs about {peer.bytes_needed / 1e9:,.1f} GB, of {free_bytes / 1e9:,.1f} GB free"
    return None


def measure_peer(name: str, case: Case, row: Row, deadline: float) -> None:
    """Add one peer's time to the row, or the reason why it has none."""
    reason = _reason_to_skip(name, case, deadline)
    if reason is not None:
        row["skipped"][name] = reason
        return
    peer = case.peers[name]
    try:
        check(peer.call(), case, PEER_TOLERANCE)
        row["seconds"] |= timing.time_in_turns({name: peer.call}, peer.device, budget_seconds=0.2)
    except Exception as error:  # a lack of memory comes as many classes, some from the compiler
        first_line = str(error).strip().partition("\n")[0]
        row["skipped"][name] = f"failed with {type(error).__name__}: {first_line[:200]}"


def measure(cases: list[Case], device: str, deadline: float, out: Path) -> dict[str, Any]:
    """Time our calls, and then the peers until `time.monotonic()` passes the deadline."""
    rows: list[Row] = []
    results = {
        "machine": machine("torch", "pyts", device=device),
        "start_up_seconds": timing.start_up_seconds(),
        "rows": rows,
    }
    for case in cases:
        rows.append(measure_ours(case, device))
        write_json(out, results)
    for name in PEER_ORDER:
        for case, row in zip(cases, rows, strict=True):
            if name in case.peers:
                measure_peer(name, case, row, deadline)
                write_json(out, results)
    return results
