"""`fusiongaf predict`: a model and DATA to labels in CSV."""

import sys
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


@with_reading_flags
def predict(
    model: ModelPath, data: Data, reading: dict[str, Any], split: SplitName = "test"
) -> None:
    """Label DATA with a trained model.

    The labels go to standard output, as CSV. DATA is read as the training data was, unless flags
    say otherwise.
    """
    import numpy as np

    from fusiongaf.report.predictions import write_predictions
    from fusiongaf.runs.predict import run_prediction
    from fusiongaf.runs.source import Source

    series, classes, probabilities = run_prediction(model, Source(data, reading), split, note)
    write_predictions(sys.stdout, series, np.arange(len(series)), classes, probabilities)
