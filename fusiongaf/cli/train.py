"""`fusiongaf train`: DATA to a model, its scores and its plots."""

from typing import Annotated, Any

import typer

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
from fusiongaf.cli.printing import note, print_results

Network = Annotated[
    str | None,
    typer.Option(metavar="<name>", help="The ensemble's network. By default auto; on a CPU, cnn."),
]
Validation = Annotated[
    float,
    typer.Option(help="The share of the training series to score for a network's learning curve."),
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
    test_share: TestShare = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier on DATA, and test it.

    The model, its scores and its plots go into the folder --out. After an interruption, the same
    command resumes.
    """
    from fusiongaf.runs.run import RunConfig
    from fusiongaf.runs.source import Source
    from fusiongaf.runs.train import run_training

    if network:
        model_options["network"] = network
    config = RunConfig(
        source=Source(data, reading),
        out=out,
        model=model,
        model_options=model_options,
        test_share=test_share,
        seed=seed,
        overwrite=overwrite,
    )
    print_results(run_training(config, validation, note), out)
