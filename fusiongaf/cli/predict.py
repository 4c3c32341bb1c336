"""`fusiongaf predict`: a model and DATA to CSV on standard output."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fusiongaf.cli.job import note
from fusiongaf.cli.source import Source, as_flags, with_source

if TYPE_CHECKING:
    from fusiongaf.data import Dataset, Split


@with_source
def predict(
    model: Annotated[Path, typer.Argument(help="A model file, or the folder of a run.", show_default=False)],
    source: Source,
    split: Annotated[Literal["test", "train"], typer.Option(help="Which to label, if DATA has both.")] = "test",
) -> None:
    """Label DATA, as CSV on standard output. A recording is cut into the windows that the model was trained on."""
    from fusiongaf.estimators.saving import load_model
    from fusiongaf.report.scores import write_predictions

    classifier = load_model(model / "model.safetensors" if model.is_dir() else model)
    dataset = _read(source, classifier.load_options_)
    series = dataset.splits.get(split, dataset.train)
    if dataset.test is not None:
        note(f"labelling the {split} split.")
    for text in series.notes:
        note(text)
    _check_length(series, *classifier.lengths_)
    try:
        probabilities = classifier.predict_proba(series)
    except ValueError as error:
        raise ValueError(as_flags(str(error))) from error
    write_predictions(sys.stdout, series, range(len(series)), classifier.classes_, probabilities)
    if series.y is not None:
        right = classifier.classes_[probabilities.argmax(axis=1)].astype(object) == series.y.astype(object)
        note(f"{right.sum()} of {len(right)} labels match the data's own.")


def _read(source: Source, remembered: dict[str, Any]) -> "Dataset":
    """Read DATA as the training data was read, less the options that it has no use for: it may have no labels."""
    from fusiongaf.data.options import UnusableOption

    try:
        dataset = source.load(**remembered)
    except ValueError as error:
        cause = error.__cause__
        if not isinstance(cause, UnusableOption) or cause.option in source.options or cause.option not in remembered:
            raise
        dropped = (cause.option, "step") if cause.option == "window" else (cause.option,)
        kept = {name: value for name, value in remembered.items() if name not in dropped}
        return _read(source, kept | ({"label": False} if cause.option == "label" else {}))
    if any("rows have no label" in text for text in dataset.train.notes):  # Those windows most need a prediction.
        return Source(source.data, source.options | {"label": False, "columns": dataset.train.channels}).load(
            **remembered
        )
    return dataset


def _check_length(series: "Split", shortest: int, longest: int) -> None:
    if series.windows or shortest != longest or series.shape[2] == longest:
        return
    facts = f"the series have up to {series.shape[2]} steps, and the model was trained on {longest}"
    if series.shape[2] - longest == (1 if series.y is None else -1):
        raise ValueError(
            f"{facts}. One column may have been mistaken for, or not taken as, the label: pass --label or --no-label."
        )
    note(f"{facts}.")
