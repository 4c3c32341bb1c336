"""A run of `predict`: read new data as a model's training data was read, and label it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fusiongaf.data import Dataset, Split, load
from fusiongaf.data.options import UnusableOption
from fusiongaf.estimators.saving import load_model
from fusiongaf.messages import Message, Option, as_message
from fusiongaf.runs.folder import MODEL_FILE
from fusiongaf.runs.source import Note, Source


class Predictions(NamedTuple):
    series: Split
    classes: np.ndarray
    probabilities: np.ndarray


def run_prediction(model_path: Path, source: Source, split_name: str, note: Note) -> Predictions:
    """`model_path` is a model file or a run's folder. `split_name` counts if there are two."""
    model: Any = load_model(model_path / MODEL_FILE if model_path.is_dir() else model_path)
    dataset = _load_like_training_data(source, model.load_options_)
    series = dataset.splits.get(split_name, dataset.train)
    if dataset.test is not None:
        note(f"labelling the {split_name} split.")
    for text in series.notes:
        note(text)
    _check_length(series, model.lengths_, note)

    probabilities = model.predict_proba(series)
    if series.y is not None:
        labels = model.classes_[probabilities.argmax(axis=1)]
        matches = labels.astype(object) == series.y.astype(object)
        note(f"{matches.sum()} of {len(matches)} labels match the data's own.")
    return Predictions(series, model.classes_, probabilities)


def _load_like_training_data(source: Source, remembered: dict[str, Any]) -> Dataset:
    """Use the model's options, but for those that this source cannot use: it may have no labels."""
    options = remembered | source.options
    try:
        dataset = load(source.data, **options)
    except UnusableOption as error:
        if error.option in source.options or error.option not in remembered:
            raise
        return _load_like_training_data(source, _without(remembered, error.option))
    if any(as_message(text).kind == "unlabelled-rows" for text in dataset.train.notes):
        # The windows that have no label are those that most need a prediction.
        return load(source.data, **options | {"label": False, "columns": dataset.train.channels})
    return dataset


def _without(options: dict[str, Any], name: str) -> dict[str, Any]:
    options = dict(options)
    del options[name]
    if name == "window":
        options.pop("step", None)
    if name == "label":
        options["label"] = False
    return options


def _check_length(series: Split, training_lengths: tuple[int, int], note: Note) -> None:
    """Whole series that are one step off have most often lost or gained a column of labels."""
    shortest, longest = training_lengths
    length = series.shape[2]
    if series.windows or shortest != longest or length == longest:
        return
    facts = f"the series have up to {length} steps, and the model was trained on {longest}."
    suspect_length = longest + 1 if series.y is None else longest - 1
    if length == suspect_length:
        raise ValueError(
            Message(
                facts,
                " One column may have been mistaken for, or not taken as, the label: pass ",
                Option("label"),
                " or ",
                Option("label", False),
                ".",
            )
        )
    note(facts)
