"""Time `rqa` against AccRQA and pyunicorn, for all the measures at once.

    python -m benchmarks.rqa.speed [--device cuda] [--out rqa_speed.json]

Each case has a dimension of 3, and a threshold that was found beforehand for a rate of 5%. The
peers run on the CPU, and their answers are checked against ours.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.integrate import odeint

from benchmarks.common.machine import machine
from benchmarks.rqa.peers import Peer, installed_peers
from benchmarks.transforms.timing import peak_bytes, seconds_per_call, time_in_turns
from fusiongaf import rqa

DIMENSION = 3
DELAY = 8
PERCENTAGE = 5
PEER_WINDOWS = 500  # The peers take one window a call, so they are timed on only so many.


class Case(NamedTuple):
    name: str
    x: torch.Tensor  # (series, samples)


def lorenz(length: int) -> torch.Tensor:
    """Lorenz's x, sampled every 0.01."""

    def slope(state: np.ndarray, time: float) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    transient = 1000
    states = odeint(slope, [1, 1, 1], 0.01 * np.arange(transient + length))
    return torch.from_numpy(states[transient:, 0]).float()


def cases(recording: torch.Tensor) -> list[Case]:
    noise = torch.randn(len(recording), generator=torch.Generator().manual_seed(0))
    return [
        Case("Lorenz, 20,000 samples", recording[None, :20_000]),
        Case("White noise, 20,000 samples", noise[None, :20_000]),
        Case("Lorenz, 10,000 windows of 256", recording.unfold(0, 256, 32)[:10_000]),
        Case("White noise, 10,000 windows of 256", noise.unfold(0, 256, 32)[:10_000]),
        Case("Lorenz, 1,000 samples", recording[None, :1000]),
    ]


def threshold_for_rate(x: torch.Tensor) -> float:
    """From a million random pairs of states, each within one series."""
    random = np.random.default_rng(0)
    states = x.unfold(-1, (DIMENSION - 1) * DELAY + 1, 1)[..., ::DELAY]
    series = random.integers(len(x), size=10**6)
    first, second = random.integers(states.shape[1], size=(2, 10**6))
    distances = (states[series, first] - states[series, second]).norm(dim=-1)
    return float(distances.quantile(PERCENTAGE / 100))


def check_peer(name: str, peer: Peer, x: torch.Tensor, threshold: float) -> None:
    theiler = 0 if name == "AccRQA" else 1  # It counts the main diagonal.
    ours = rqa(x, dimension=DIMENSION, time_delay=DELAY, threshold=threshold, theiler=theiler)
    theirs = peer(x.numpy(), DIMENSION, DELAY, threshold)
    for measure in ("recurrence_rate", "determinism", "laminarity"):
        np.testing.assert_allclose(theirs[measure], ours[measure], atol=1e-4, err_msg=name)


def measure(case: Case, peers: dict[str, Peer], device: str) -> dict[str, Any]:
    threshold = threshold_for_rate(case.x)
    x = case.x.to(device)
    options = {"dimension": DIMENSION, "time_delay": DELAY}
    calls = {
        "ours": lambda: rqa(x, threshold=threshold, **options),
        "point": lambda: rqa(x, threshold="point", percentage=PERCENTAGE, **options),
    }
    for call in calls.values():
        call()  # On a GPU this compiles the kernels.

    sample = case.x[:: max(len(x) // PEER_WINDOWS, 1)].contiguous()
    for name, peer in peers.items():
        check_peer(name, peer, case.x[0, :2000].contiguous(), threshold)
        calls[name] = lambda peer=peer: [
            peer(series, DIMENSION, DELAY, threshold) for series in sample.numpy()
        ]
    quartiles = time_in_turns(calls, device, budget_seconds=1.5 if peers else 0.2)
    seconds = {name: median for name, (_, median, _) in quartiles.items()}
    for name in peers:
        seconds[name] *= len(x) / len(sample)
    return {"case": case.name, "seconds": seconds}


def measure_long_series(x: torch.Tensor, device: str) -> dict[str, Any]:
    threshold = threshold_for_rate(x[None])
    x = x.to(device)
    seconds = []

    def call() -> None:
        rqa(x, dimension=DIMENSION, time_delay=DELAY, threshold=threshold)

    added_bytes = peak_bytes(lambda: seconds.append(seconds_per_call(call, 1, device)), device)
    return {"samples": len(x), "seconds": seconds[0], "added_bytes": added_bytes}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path("rqa_speed.json"))
    arguments = parser.parse_args()

    device = arguments.device
    recording = lorenz(500_000)
    peers = installed_peers()
    results: dict[str, Any] = {"machine": machine("torch", *peers, device=device), "rows": []}
    for case in cases(recording):
        results["rows"].append(measure(case, peers, device))
        print(results["rows"][-1], flush=True)
        arguments.out.write_text(json.dumps(results, indent=1) + "\n")
    results["long"] = measure_long_series(recording, device)
    print(results["long"])
    arguments.out.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
