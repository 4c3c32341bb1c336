"""A run of `export`: a saved model to an ONNX file."""

from pathlib import Path

from fusiongaf.estimators.saving import load_model
from fusiongaf.exporting import export_onnx
from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.ownership import MODEL_FILE
from fusiongaf.runs.source import Note


def run_onnx_export(model: Path, out: Path, length: int | None, note: Note) -> None:
    """Export a model file, or the model in a run's folder."""
    model = model.expanduser()
    out = out.expanduser()
    model_file = model / MODEL_FILE if model.is_dir() else model
    if out.exists() and model_file.exists() and out.samefile(model_file):
        raise FileExistsError(Message(f"{out} is the input. Name another ", Option("out"), "."))
    with only_writer(out):
        loaded = load_model(model_file)
        try:
            file = export_onnx(loaded, out, length=length)
        except ImportError as error:  # The command prints a ValueError as one line.
            raise ValueError(str(error)) from error
    shortest, longest = loaded.lengths_
    if length is None and shortest != longest:
        facts = f"the training series had {shortest} to {longest} samples, and the file takes "
        note(Message(facts, f"{longest}. For another length, pass ", Option("length"), "."))
    note(
        f'wrote {out}: "series" of shape (batch, {file.n_channels}, {file.length}) to '
        f'"{file.output}". In ONNX Runtime it was within {file.difference:.1g} of the model.'
    )
