"""`fusiongaf export`: a model to an ONNX file."""

from pathlib import Path
from typing import Annotated

import typer

from fusiongaf.cli.predict import ModelPath
from fusiongaf.cli.printing import note

Out = Annotated[
    Path,
    typer.Option(help="The file to write. Only an earlier export is replaced.", show_default=False),
]
Length = Annotated[
    int | None,
    typer.Option(help="Samples in each series. By default, as in the longest training series."),
]


def export(model: ModelPath, out: Out, length: Length = None) -> None:
    """Write a trained model as an ONNX file.

    The file takes raw series and gives the model's answers, with no torch and no fusiongaf. It is
    checked against the model before it is written. Forests and ensembles have no ONNX form.
    """
    from fusiongaf.runs.export import run_onnx_export

    run_onnx_export(model, out, length, note)
