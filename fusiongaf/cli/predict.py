"""`fusiongaf predict`: a model and DATA to labels in CSV."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fusiongaf.cli.options import Data, with_reading_flags
from fusiongaf.cli.printing import note

ModelPath = Annotated[
    Path,
    typer.Argument(metavar="MODEL", help="A model file, or a run's folder.", show_default=False),
]
SplitName = Annotated[
    Literal["test", "train"], typer.Option(help="The split to label, if DATA has both.")
]
Out = Annotated[
    Path | None, typer.Option(help="Write the CSV to this file, not to standard output.")
]
PerRow = Annotated[
    bool,
    typer.Option("--per-row", help="Write DATA's own rows, each with its prediction."),
]
Plot = Annotated[
    Path | None,
    typer.Option(
        help="Also save a picture: a detector's score over time, a regressor's predictions, or a "
        "classifier's confusion matrix."
    ),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the file --out. An input is never replaced.")
]
Force = Annotated[
    bool, typer.Option("--force", help="Also label series that are unlike the training data.")
]


@with_reading_flags
def predict(
    model: ModelPath,
    data: Data,
    reading: dict[str, Any],
    out: Out = None,
    per_row: PerRow = False,
    plot: Plot = None,
    split: SplitName = "test",
    overwrite: Overwrite = False,
    force: Force = False,
) -> None:
    """Label DATA with a trained model.

    It writes CSV, with a line for each series or window. DATA is read as the training data was,
    unless flags say otherwise. A series with a channel that is dead, stuck or far outside the
    training range gets no label, and the column `reason` says why. An anomaly detector
    answers for every series, with a score and the odd channel.
    """
    from fusiongaf.runs.predict import PredictConfig, run_prediction
    from fusiongaf.runs.source import Source

    config = PredictConfig(
        model=model,
        source=Source(data, reading),
        split=split,
        per_row=per_row,
        out=out,
        overwrite=overwrite,
        force=force,
        plot=plot,
    )
    run_prediction(config, note)
