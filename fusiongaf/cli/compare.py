"""`fusiongaf compare`: several models on the same folds."""

from pathlib import Path
from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import split_commas
from fusiongaf.cli.options import Data, Seed, with_model_flags, with_reading_flags
from fusiongaf.cli.printing import note
from fusiongaf.cli.results import print_comparison
from fusiongaf.options.messages import Message

Models = Annotated[
    str | None,
    typer.Option(
        metavar="<list>",
        help="Models listed below, with commas between them. By default ridge, cascade and cnn, or "
        "regressor with --target.",
    ),
]
Folds = Annotated[int, typer.Option(help="The number of folds.")]
Picture = Annotated[Path, typer.Option(help="Where to save the plot.")]


@with_model_flags
@with_reading_flags
def compare(
    data: Data,
    reading: dict[str, Any],
    model_options: dict[str, Any],
    models: Models = None,
    cv: Folds = 5,
    out: Picture = Path("comparison.png"),
    seed: Seed = 0,
) -> None:
    """Test several models on the same folds of DATA.

    It prints each model's score, spread and seconds, and saves a plot. A test split is left
    unused. Each model gets those of the flags below that it takes.
    """
    from fusiongaf.runs.compare import CompareConfig, run_comparison
    from fusiongaf.runs.source import Source

    config = CompareConfig(
        source=Source(data, reading),
        models=None if models is None else [name for name in split_commas(models) if name],
        model_options=model_options,
        cv=cv,
        seed=seed,
        out=out,
    )
    comparison = run_comparison(config, note)
    if comparison.results:
        print_comparison(comparison.results, comparison.task)
        typer.echo(f"Saved the plot in {out}.")
    if comparison.failures:
        names = ", ".join(comparison.failures)
        first_cause = next(iter(comparison.failures.values()))
        raise ValueError(Message(f"there is no score for {names}: ", first_cause))
