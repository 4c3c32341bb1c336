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
    typer.Option("--per-row", help="Write DATA's own rows, each with its predicted label."),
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
    split: SplitName = "test",
    overwrite: Overwrite = False,
    force: Force = False,
) -> None:
    """Label DATA with a trained model.

    It writes CSV, with a line for each series or window. DATA is read as the training data was,
    unless flags say otherwise. A series with a channel that is dead, stuck or far outside the
    training range gets no label, and the column `reason` says why.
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
    )
    run_prediction(config, note)
