"""`fusiongaf search`: choose the image size, then do as `train` does."""

from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import split_commas
from fusiongaf.cli.options import (
    Data,
    Model,
    Overwrite,
    RunOut,
    Seed,
    TestShare,
    with_model_flags,
    with_reading_flags,
)
from fusiongaf.cli.printing import note
from fusiongaf.cli.results import print_results


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(
        help=help, metavar=metavar, show_default=False, rich_help_panel="The search"
    )


Bounds = Annotated[
    tuple[int, int],
    _option("The smallest and the largest size. By default, 32 128.", "<low> <high>"),
]
Trials = Annotated[
    int | None, _option("The number of trials. By default, 30 for one channel and 10 for more.")
]
Also = Annotated[
    str,
    _option(
        "Other options to search, with commas between them. "
        "Any of fields, dimension, time-delay and threshold.",
        "<list>",
    ),
]
Folds = Annotated[int | None, _option("Score on this many folds, not on one held-out part.")]
Scoring = Annotated[
    str | None, _option("A scikit-learn scorer. By default, accuracy, macro-F1 or R².", "<name>")
]
Jobs = Annotated[int | None, _option("Run this many trials at once. By default, one for each GPU.")]


@with_model_flags
@with_reading_flags
def search(
    data: Data,
    out: RunOut,
    reading: dict[str, Any],
    model_options: dict[str, Any],
    model: Model = None,
    bounds: Bounds = (32, 128),
    trials: Trials = None,
    also: Also = "",
    cv: Folds = None,
    scoring: Scoring = None,
    jobs: Jobs = None,
    test_share: TestShare = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Choose the image size for DATA, then train and test.

    The trials see only the training series. The first trial is at --size. After an interruption,
    the same command resumes.
    """
    from fusiongaf.runs.run import RunConfig
    from fusiongaf.runs.search import SearchConfig, run_search
    from fusiongaf.runs.source import Source

    config = RunConfig(
        source=Source(data, reading),
        out=out,
        model=model,
        model_options=model_options,
        test_share=test_share,
        seed=seed,
        overwrite=overwrite,
    )
    search_config = SearchConfig(
        bounds=bounds,
        trials=trials,
        also=[name.replace("-", "_") for name in split_commas(also) if name],
        cv=cv,
        scoring=scoring,
        jobs=jobs,
    )
    metrics = run_search(config, search_config, note)
    typer.echo(metrics["search"]["summary"])
    print_results(metrics, out)
