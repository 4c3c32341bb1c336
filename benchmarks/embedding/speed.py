"""Time `estimate_delay` and `estimate_dimension` against teaspoon and NeuroKit2, on the CPU.

    python -m benchmarks.embedding.speed

The series are Lorenz's x, and each search for a dimension has a delay of 17. The peers take one
series a call, so they are timed on a sample of the windows. Their search for neighbours is not
timed on the longest series.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import neurokit2
import numpy as np
import torch
from teaspoon.parameter_selection.FNN_n import FNN_n
from teaspoon.parameter_selection.MI_delay import MI_for_delay

from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from benchmarks.rqa.speed import lorenz
from benchmarks.sweep.timing import best_times
from fusiongaf import estimate_delay, estimate_dimension
from fusiongaf.storage import write_json

DELAY = 17
MAX_DELAY = 30  # NeuroKit2 computes every delay up to its limit, so it gets a low one.
MAX_DIMENSION = 5
PEER_WINDOWS = 40
LONGEST_FOR_PEER_NEIGHBORS = 100_000

Estimate = Callable[[Any], Any]

ESTIMATES: dict[str, dict[str, Estimate]] = {
    "estimate_delay": {
        "ours": estimate_delay,
        "teaspoon": MI_for_delay,
        "NeuroKit2": lambda x: neurokit2.complexity_delay(x, delay_max=MAX_DELAY)[0],
    },
    # NeuroKit2's false neighbours take several times as long as teaspoon's.
    "estimate_dimension": {
        "ours": partial(estimate_dimension, time_delay=DELAY),
        "teaspoon": lambda x: FNN_n(x, DELAY, maxDim=MAX_DIMENSION, threshold=1.5)[1],
    },
}


def measure(function: str, case: str, x: torch.Tensor) -> dict[str, Any]:
    sample = x[:: max(len(x) // PEER_WINDOWS, 1)].double().numpy()
    answers = {}

    def call(name: str, estimate: Estimate) -> None:
        answers[name] = estimate(x) if name == "ours" else [estimate(series) for series in sample]

    estimates = ESTIMATES[function]
    if function == "estimate_dimension" and x.shape[1] > LONGEST_FOR_PEER_NEIGHBORS:
        estimates = {"ours": estimates["ours"]}
    seconds = best_times({name: partial(call, name, own) for name, own in estimates.items()}, 0.3)
    for name in seconds.keys() - {"ours"}:
        seconds[name] *= len(x) / len(sample)
    medians = {name: float(np.nanmedian(np.asarray(found))) for name, found in answers.items()}
    return {"function": function, "case": case, "seconds": seconds, "median_answer": medians}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--out", type=Path, default=RESULTS / "embedding_speed.json")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    recording = lorenz(1_000_000)
    cases = {
        "1,000 samples": recording[None, :1000],
        "20,000 samples": recording[None, :20_000],
        "1,000,000 samples": recording[None],
        "10,000 windows of 256": recording.unfold(0, 256, 99)[:10_000],
    }
    rows = []
    for function in ESTIMATES:
        for case, x in cases.items():
            rows.append(measure(function, case, x))
            print(rows[-1], flush=True)
    write_json(arguments.out, {"machine": machine("torch", "teaspoon", "neurokit2"), "rows": rows})


if __name__ == "__main__":
    main()
