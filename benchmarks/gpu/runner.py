"""Runs Python commands in turn, each within a time budget, and goes on past any that fails."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, TextIO

from benchmarks.common.pages import ROOT
from fusiongaf.storage import write_json

Status = Literal["passed", "failed", "timed out"]

# A step is interrupted this long before it is killed, so that it can report what it has.
GRACE_SECONDS = 4.0
ENVIRONMENT = {"PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"}


@dataclass(frozen=True)
class Step:
    """One command, which runs in the repository's root.

    Attributes:
        seconds: Its budget. It may also use the time that earlier steps have left over.
        arguments: What follows `python`. "{out}" stands for the folder of results.
    """

    name: str
    seconds: float
    arguments: str
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    exit_code: int
    seconds: float


def _signal_group(process: subprocess.Popen[str], number: signal.Signals) -> None:
    """Signal a step, and the workers that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def _echo(text: str, log: TextIO) -> None:
    for stream in (sys.stdout, log):
        print(text, end="", file=stream, flush=True)


def _echo_output(process: subprocess.Popen[str], log: TextIO) -> None:
    for line in process.stdout:
        _echo(line, log)


def _run_step(step: Step, folder: Path, seconds: float, log: TextIO) -> Outcome:
    arguments = [word.replace("{out}", str(folder)) for word in shlex.split(step.arguments)]
    command = [sys.executable, *arguments]
    _echo(f"\n==== {step.name}, for at most {seconds:.0f} s: {shlex.join(command)}\n", log)

    start = time.monotonic()
    process = subprocess.Popen(
        command,
        cwd=ROOT,
        env={**os.environ, **ENVIRONMENT, **step.environment},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
        process_group=0,
    )
    reader = threading.Thread(target=_echo_output, args=(process, log), daemon=True)
    reader.start()
    try:
        process.wait(seconds - GRACE_SECONDS)
        status: Status = "passed" if process.returncode == 0 else "failed"
    except subprocess.TimeoutExpired:
        status = "timed out"
        _signal_group(process, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
    finally:
        _signal_group(process, signal.SIGKILL)  # nothing may stay on the GPU
    exit_code = process.wait()
    reader.join(GRACE_SECONDS)
    return Outcome(step.name, status, exit_code, round(time.monotonic() - start, 1))


def run_steps(steps: Sequence[Step], folder: Path, total_seconds: float) -> list[Outcome]:
    """Run the steps within `total_seconds`. Writes log.txt and summary.json as it goes."""
    folder.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + total_seconds
    outcomes = []
    with (folder / "log.txt").open("a", encoding="utf-8") as log:
        for position, step in enumerate(steps):
            reserved_seconds = sum(later.seconds for later in steps[position + 1 :])
            seconds = deadline - reserved_seconds - time.monotonic()
            outcomes.append(_run_step(step, folder, seconds, log))
            write_json(folder / "summary.json", [asdict(outcome) for outcome in outcomes])
    return outcomes


def summarize(outcomes: Sequence[Outcome]) -> str:
    """A line for each step."""
    return "\n".join(
        f"{outcome.name:<16} {outcome.status:<10} {outcome.seconds:4.0f} s" for outcome in outcomes
    )
