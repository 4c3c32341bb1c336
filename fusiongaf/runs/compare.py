"""A run of `compare`: several models on the same folds of the training series."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import clone

from fusiongaf.data import Folds, Split, make_folds
from fusiongaf.estimators.registry import find_model
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.messages import Message, Option, as_message
from fusiongaf.report.comparison import plot_comparison
from fusiongaf.runs.folds import cross_validate
from fusiongaf.runs.picture import picture_file
from fusiongaf.runs.run import check_training_labels, refuse_target
from fusiongaf.runs.source import Note, Source
from fusiongaf.runs.train import make_run_model


@dataclass(frozen=True)
class CompareConfig:
    """What the user asked of `compare`. Each model gets those `model_options` that it takes."""

    source: Source
    models: list[str]
    model_options: dict[str, Any]
    cv: int
    seed: int
    out: Path

    def __post_init__(self) -> None:
        check_int("cv", self.cv, minimum=2)
        check_int("seed", self.seed, minimum=0)
        refuse_target(self.source)
        if not self.models or len(set(self.models)) < len(self.models):
            raise ValueError(must_be("models", "one or more names, each given once", self.models))


class Comparison(NamedTuple):
    results: dict[str, dict[str, Any]]  # each model's scores and "seconds", by its name
    failures: dict[str, Message]  # why each of the other models has no scores


def run_comparison(config: CompareConfig, note: Note) -> Comparison:
    """A model that cannot be fitted does not cost the others their results."""
    models = _make_models(config)
    comparison = Comparison(results={}, failures={})
    with picture_file(config.out, "compare") as save_picture:
        dataset = config.source.load(note)
        check_training_labels(dataset.train)
        if dataset.test is not None:
            note("the test split is left unused, so that it can still test the model you choose.")
        folds = make_folds(dataset.train, config.cv, random_state=config.seed)
        for name, model in models.items():
            note(f"testing {name} on {folds.method}.")
            try:
                result = _test_model(model, dataset.train, folds, note)
            except (ValueError, OSError, FloatingPointError) as error:
                comparison.failures[name] = as_message(error)
                note(Message(f"{name} failed: ", as_message(error)))
            else:
                comparison.results[name] = result
                note(f"{name} has accuracy {result['accuracy']:.4f}.")
        if comparison.results:
            save_picture(plot_comparison(comparison.results))
    return comparison


def _make_models(config: CompareConfig) -> dict[str, Any]:
    models = {}
    unused = set(config.model_options)
    for name in config.models:
        accepted = find_model(name).options
        options = {key: value for key, value in config.model_options.items() if key in accepted}
        models[name] = make_run_model(name, options, config.seed)
        unused -= accepted
    if unused:
        option = Option(min(unused), bare=True)
        raise ValueError(
            Message(option, " applies to none of ", Option("models", config.models), ".")
        )
    return models


def _test_model(model: Any, split: Split, folds: Folds, note: Note) -> dict[str, Any]:
    start = time.perf_counter()
    validation = cross_validate(lambda train: clone(model).fit(train), split, folds, note)
    return validation.scores | {"seconds": time.perf_counter() - start}
