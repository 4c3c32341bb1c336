"""A run of `train`: fit one model, test it, and save it with its results."""

import sys
from typing import Any

from fusiongaf.checks import must_be
from fusiongaf.data import hold_out
from fusiongaf.estimators.registry import find_model, make_model
from fusiongaf.estimators.saving import load_model
from fusiongaf.messages import Message, Option
from fusiongaf.runs.run import Run, RunConfig, choose_model
from fusiongaf.runs.source import Note


def run_training(config: RunConfig, validation: float, note: Note) -> dict[str, Any]:
    """Returns the run's metrics.

    `validation` is the share of the training series to score for the learning curve.
    """
    validation = float(validation)  # the digest tells 0 from 0.0
    if not 0 <= validation < 1:
        raise ValueError(must_be("validation", "at least 0 and below 1", validation))
    model_name = choose_model(config, fit_options=["validation"] if validation else [])
    _make_model(model_name, config, validation)  # refuses wrong options before the data is read
    run = Run(config, model_name, {"command": "train", "validation": validation}, note)
    if run.folder.model.exists():
        # The earlier run stopped after its fit.
        fitted: Any = load_model(run.folder.model)
        return run.finish(fitted)

    model = _make_model(run.model_name, config, validation)
    train = run.train
    fit_options: dict[str, Any] = {}
    if validation:
        parts = hold_out(train, validation, random_state=config.seed)
        fit_options["validation"] = train[parts.test]
        train = train[parts.train]
    if "checkpoint" in find_model(run.model_name).fit_options:
        fit_options["checkpoint"] = run.folder.checkpoint
    model.fit(train, **fit_options)
    model.save(run.folder.model)
    return run.finish(model)


def _make_model(name: str, config: RunConfig, validation: float) -> Any:
    entry = find_model(name)
    if validation and "validation" not in entry.fit_options:
        option = Option("validation", bare=True)
        raise ValueError(Message(option, " does not apply to ", Option("model", name), "."))
    options = dict(config.model_options)
    if "verbose" in entry.options and sys.stderr.isatty():
        options["verbose"] = True
    return make_model(name, random_state=config.seed, **options)
