"""Time every public function, estimator and command in unusual shapes, and rank them.

    python -m benchmarks.sweep [PART ...] [--only TEXT]

Each case runs on a tiny input, a usual one, and ten times that. Its distance from ideal is our
time over the time of its floor, which is the work that no implementation could skip. Each part's
file says what its floors are. The floor gets 50 µs more, for checking arguments.

A case with no floor is measured against half of its peer's time. The forests' peers need aeon and
wildboar.
"""

import argparse
import importlib
import json
import tempfile
import warnings
from pathlib import Path
from typing import Any

from benchmarks.common.machine import machine
from benchmarks.common.pages import RESULTS
from benchmarks.sweep.timing import SCALES, TINY, measure, ranked
from fusiongaf.storage import write_json

PARTS = (
    "transforms",
    "embedding",
    "networks",
    "ridge",
    "regression",
    "anomaly",
    "forests",
    "export",
    "files",
)
"""Modules of this package. Each defines PACKAGES, DEVICE and `cases(scale, folder)`."""


def run_part(part: str, rows: dict[str, Any], only: str, budget: float) -> dict[str, Any]:
    """The part's results: `rows`, updated with the cases whose names contain `only`."""
    module = importlib.import_module(f"benchmarks.sweep.{part}")
    for scale, scale_name in enumerate(SCALES):
        with tempfile.TemporaryDirectory() as folder:
            for case in module.cases(scale, Path(folder)):
                if only not in case.name:
                    continue
                row = measure(case, warm_up=scale == TINY, budget=budget)
                rows.setdefault(case.name, {})[scale_name] = row
                cells = [f"{name}={value}" for name, value in row.items()]
                print(case.name, scale_name, *cells, flush=True)
    return {"machine": machine(*module.PACKAGES, device=module.DEVICE), "cases": rows}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--only", default="", help="run the cases whose names contain this")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each timing")
    parser.add_argument("--out", type=Path, default=RESULTS / "sweep.json")
    arguments = parser.parse_args()
    for part in arguments.parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}; they are {', '.join(PARTS)}.")

    warnings.simplefilter("ignore")
    out = arguments.out
    results = json.loads(out.read_text(encoding="utf-8")) if out.exists() else {}
    for part in arguments.parts or PARTS:
        # A run of the whole part starts afresh, so that cases that no longer exist are dropped.
        kept_rows = results[part]["cases"] if arguments.only and part in results else {}
        results[part] = run_part(part, kept_rows, arguments.only, arguments.budget)
        write_json(out, results)

    print("\ndistance  seconds")
    for distance, name, scale, row in ranked(results)[:20]:
        print(f"{distance:8.1f} {row['ours']:8.2g}  {name}; {scale}, {row['shape']}")


if __name__ == "__main__":
    main()
