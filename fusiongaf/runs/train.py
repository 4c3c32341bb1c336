"""A run of `train`: fit one model, test it, and save it with its results."""

import sys
from typing import Any

from fusiongaf.checks import check_float
from fusiongaf.data import hold_out
from fusiongaf.estimators.registry import find_model, make_model
from fusiongaf.estimators.saving import load_model
from fusiongaf.messages import Message, Option
from fusiongaf.runs.run import Run, RunConfig
from fusiongaf.runs.source import Note


def run_training(config: RunConfig, validation: float, note: Note) -> dict[str, Any]:
    """Returns the run's metrics.

    `validation` is the share of the training series to score for the learning curve.
    """
    validation = check_float("validation", validation, minimum=0, maximum=1)
    model = _make_model(config, validation)
    run = Run(config, {"command": "train", "validation": validation}, note)
    if run.folder.model.exists():
        # The earlier run stopped after its fit.
        model = load_model(run.folder.model)
        return run.finish(model)

    train = run.train
    fit_options: dict[str, Any] = {}
    if validation:
        parts = hold_out(train, validation, random_state=config.seed)
        fit_options["validation"] = train[parts.test]
        train = train[parts.train]
    if "checkpoint" in find_model(config.model).fit_options:
        fit_options["checkpoint"] = run.folder.checkpoint
    model.fit(train, **fit_options)
    run.save_model(model)
    return run.finish(model)


def _make_model(config: RunConfig, validation: float) -> Any:
    entry = find_model(config.model)
    if validation and "validation" not in entry.fit_options:
        option = Option("validation", bare=True)
        raise ValueError(Message(option, " does not apply to ", Option("model", config.model), "."))
    options = dict(config.model_options)
    if "verbose" in entry.options and sys.stderr.isatty():
        options["verbose"] = True
    return make_model(config.model, random_state=config.seed, **options)
