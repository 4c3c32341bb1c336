"""Fit any of our models on any data sets, and report the scores beside the published figures.

    python -m benchmarks.accuracy fields variants --seeds 3 --jobs 4
    python -m benchmarks.accuracy --models cascade cnn,size=48,fields=gasf+rp --data twenty log.csv
    python -m benchmarks.accuracy --report

A model is a name that `fusiongaf train --model` takes, followed by any of its arguments.

A data set is anything that `fusiongaf.load` reads. It is scored on its test split, or else on a
held-out fifth. A suffix changes that:

    @folds   scores five folds of the training split.
    @rows    cuts a window of 30 at every row, and holds out a random fifth, as in the fusion paper.
    @time    cuts the same windows, and holds out blocks of time.
    @2048    stretches each series to that length.

Each run adds a row to one CSV file. Runs that are there are skipped, so the same command resumes.
"""

import argparse
import itertools
import math
import sys
from pathlib import Path

from benchmarks.accuracy import figures, tables
from benchmarks.accuracy.datasets import GROUPS, expand_groups
from benchmarks.accuracy.presets import PRESETS, Preset
from benchmarks.accuracy.results import RESULTS_FILE, Results
from benchmarks.accuracy.running import Run, run_all
from benchmarks.common import pages

DEFAULT_PRESET = Preset(models={"Cascade": "cascade"}, data=["twenty"])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=", ".join(PRESETS))
    parser.add_argument("--models", nargs="+", help="by default the preset's, or cascade")
    parser.add_argument(
        "--data", nargs="+", help=f"sets, or the groups {', '.join(GROUPS)}; by default twenty"
    )
    parser.add_argument("--seeds", type=int, default=3, help="run this many, from 0")
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, which share the cores")
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help="start no run after this long"
    )
    parser.add_argument("--out", type=Path, default=RESULTS_FILE)
    parser.add_argument(
        "--report", action="store_true", help="run nothing, and redraw docs/results.md"
    )
    arguments = parser.parse_args()
    for name in arguments.presets:
        if name not in PRESETS:
            parser.error(f"there is no preset {name!r}; they are {', '.join(PRESETS)}.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if arguments.report:
        results = Results(arguments.out)
        pages.publish(tables.PAGE, tables.blocks(results))
        figures.draw_all(results)
        return

    experiments = []
    for preset in [PRESETS[name] for name in arguments.presets] or [DEFAULT_PRESET]:
        models = arguments.models or list(preset.models.values())
        experiments.append((models, expand_groups(arguments.data or preset.data)))

    # Seed by seed, so that a run that is cut short still covers every model and data set.
    runs = [
        Run(model, name, seed)
        for seed in range(arguments.seeds)
        for models, data in experiments
        for model, name in itertools.product(models, data)
    ]
    distinct_runs = list(dict.fromkeys(runs))
    n_failed = run_all(
        distinct_runs, arguments.out, n_jobs=arguments.jobs, minutes=arguments.minutes
    )

    results = Results(arguments.out)
    for models, data in experiments:
        print(tables.overview(results, models, data), end="\n\n")
    if n_failed:
        sys.exit(f"{n_failed} runs failed.")


if __name__ == "__main__":
    main()
