"""Time the transforms against the write floor, pyts and plain torch, on whatever device is there.

    python benchmarks/transform_speed.py                       # the standard cases, in 3 minutes
    python benchmarks/transform_speed.py 256x6x500:96 OSULeaf  # shapes as BxDxN:SIZE, or data sets

Every result, a peer's too, is checked against a float64 calculation before it is timed. Times are
wall times of the public call, with a fresh output. The floor is `empty().fill_()` of that output.
A peer that does not fit in the free memory is skipped, and each result is saved as it comes.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import torch

# Python puts only a script's own folder on the path, and `benchmarks` is in the one above.
sys.path.append(str(Path(__file__).resolve().parents[1]))
from benchmarks.transforms import report
from benchmarks.transforms.cases import SIZE_SWEEP, named_case, standard_cases
from benchmarks.transforms.measure import WrongResultError, measure
from fusiongaf.imaging.backends.interface import BackendFallbackWarning


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help="BxDxN[:SIZE], or DATA[:SIZE]")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("--seconds", type=float, default=150, help="start no peer after this long")
    parser.add_argument(
        "--out", type=Path, default=Path("transform_speed.json"), help="the plot goes beside it"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device = arguments.device
    deadline = time.monotonic() + arguments.seconds
    if device == "cuda":
        # If the kernels fail, the portable back end's times must not pass for theirs.
        warnings.simplefilter("error", BackendFallbackWarning)

    cases = [named_case(text, device) for text in arguments.cases] or standard_cases(device)
    try:
        results = measure(cases, device, deadline, arguments.out)
    except WrongResultError as error:
        sys.exit(f"fusiongaf failed its check: {error}.")
    report.show(results)
    plotted_rows = [row for row in results["rows"] if not row["case"].endswith(SIZE_SWEEP)]
    report.plot(plotted_rows, results["machine"], arguments.out.with_suffix(".png"))


if __name__ == "__main__":
    main()
