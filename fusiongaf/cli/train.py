"""`fusiongaf train`: DATA to a model, its scores and its plots."""

from typing import Annotated, Any

import typer

from fusiongaf.cli.flags import split_commas
from fusiongaf.cli.options import (
    Data,
    Model,
    Overwrite,
    RunOut,
    Seed,
    with_model_flags,
    with_reading_flags,
)
from fusiongaf.cli.printing import note
from fusiongaf.cli.results import print_results

Network = Annotated[
    str | None,
    typer.Option(metavar="<name>", help="The ensemble's network. By default auto; on a CPU, cnn."),
]
Validation = Annotated[
    float,
    typer.Option(help="The share of the training series to score for a network's learning curve."),
]
Folds = Annotated[
    int | None,
    typer.Option(help="Test on this many folds, by group or by time, and then fit on them all."),
]
TestShare = Annotated[
    float | None,
    typer.Option(
        help="The share of the series to test on, if DATA has no test split. By default 0.2, "
        "or 0 with --cv."
    ),
]
Normal = Annotated[
    str,
    typer.Option(
        metavar="<list>",
        help="If DATA has several labels, the healthy ones, with commas between them. The other "
        "series are only tested.",
        show_default=False,
        rich_help_panel="The anomaly detector",
    ),
]
Contamination = Annotated[
    float | None,
    typer.Option(
        help="The share of new healthy series to call anomalies. By default, 0.05.",
        rich_help_panel="The anomaly detector",
    ),
]


@with_model_flags
@with_reading_flags
def train(
    data: Data,
    out: RunOut,
    reading: dict[str, Any],
    model_options: dict[str, Any],
    model: Model = None,
    network: Network = None,
    validation: Validation = 0,
    cv: Folds = None,
    test_share: TestShare = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    normal: Normal = "",
    contamination: Contamination = None,
) -> None:
    """Train a model on DATA, and test it.

    The model is a classifier; with --target, a regressor; or with --model anomaly, a detector that
    learns from healthy data alone.

    The model, its scores and its plots go into the folder --out. After an interruption, the same
    command resumes.
    """
    from fusiongaf.runs.run import RunConfig
    from fusiongaf.runs.source import Source
    from fusiongaf.runs.train import run_training

    if network:
        model_options["network"] = network
    if contamination is not None:
        model_options["contamination"] = contamination
    if test_share is None:
        test_share = RunConfig.test_share if cv is None else 0
    config = RunConfig(
        source=Source(data, reading),
        out=out,
        model=model,
        model_options=model_options,
        test_share=test_share,
        seed=seed,
        overwrite=overwrite,
        normal=split_commas(normal),
    )
    metrics = run_training(config, validation, cv, note)
    print_results(metrics, out, offers_folds=cv is None)
