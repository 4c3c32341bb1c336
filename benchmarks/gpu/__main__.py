"""Run the GPU's tests and benchmarks, in under ten minutes and with no network.

    make gpu [PYTHON=path/to/python] [OUT=folder]
    python -m benchmarks.gpu [STEP ...] [--out FOLDER]

It needs the project's dependencies and pytest, and installs nothing. Each result is saved as it
comes, and a step that fails or runs out of time does not stop the others.
"""

import argparse
import os
import sys
from pathlib import Path

import torch

from benchmarks.gpu.runner import run_steps, summarize
from benchmarks.gpu.steps import BUILD, STEPS, TOTAL_SECONDS, cpu_kernel_is_built


def main() -> None:
    names = [step.name for step in STEPS]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"any of {', '.join(names)}")
    parser.add_argument(
        "--out",
        type=Path,
        default=os.environ.get("OUT") or "gpu_results",
        help="the folder for the results (default: $OUT, or else gpu_results)",
    )
    arguments = parser.parse_args()
    for name in arguments.steps:
        if name not in names:
            parser.error(f"there is no step {name!r}; they are {', '.join(names)}.")
    if not torch.cuda.is_available():
        sys.exit(
            f"Nothing was run: torch {torch.__version__} in {sys.executable} sees no CUDA GPU."
        )

    steps = [step for step in STEPS if step.name in (arguments.steps or names)]
    if not cpu_kernel_is_built():
        steps.insert(0, BUILD)
    folder = arguments.out.resolve()
    outcomes = run_steps(steps, folder, TOTAL_SECONDS)
    print(f"\n{summarize(outcomes)}\nThe results and the log are in {folder}.")
    sys.exit(0 if all(outcome.status == "passed" for outcome in outcomes) else 1)


if __name__ == "__main__":
    main()
