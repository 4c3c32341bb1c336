"""A run of `train`: fit one model, test it, and save it with its results."""

import sys
from functools import partial
from typing import Any

from fusiongaf.data import Split, hold_out
from fusiongaf.estimators.registry import find_model, make_model
from fusiongaf.estimators.saving import load_model
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.folds import cross_validate
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.run import Run, RunConfig, choose_model
from fusiongaf.runs.source import Note


def run_training(
    config: RunConfig, validation: float, cv: int | None, note: Note
) -> dict[str, Any]:
    """Returns the run's metrics.

    `validation` is the share of the training series to score for the learning curve, and `cv` is
    the number of folds to test on before the final fit.
    """
    validation = float(validation)  # the digest tells 0 from 0.0
    if not 0 <= validation < 1:
        raise ValueError(must_be("validation", "at least 0 and below 1", validation))
    command_settings = {"command": "train", "validation": validation}
    if cv is not None:
        command_settings["cv"] = check_int("cv", cv, minimum=2)
    model_name = choose_model(config, fit_options=["validation"] if validation else [])
    _make_model(model_name, config, validation)  # refuses wrong options before the data is read

    with only_writer(config.out, is_folder=True):
        run = Run(config, model_name, command_settings, note)
        fit = partial(_fit, run, validation)
        learnable = run.task.learnable(run.train)
        cross_validation = None
        if cv is not None:
            folds = run.task.make_folds(run.train, cv, config.seed)
            note(f"testing on {folds.method}. A last fit then takes all {len(learnable)} series.")
            cross_validation = cross_validate(
                run.task, fit, run.train, folds, note, run.folder.folds
            )

        model: Any
        if run.folder.model.exists():
            # The earlier run stopped after its fit.
            model = load_model(run.folder.model)
        else:
            model = fit(learnable)
            model.save(run.folder.model)
        return run.finish(model, cross_validation)


def make_run_model(name: str, options: dict[str, Any], seed: int) -> Any:
    """An unfitted model, which shows its progress on a terminal."""
    if "verbose" in find_model(name).options and sys.stderr.isatty():
        options = options | {"verbose": True}
    return make_model(name, random_state=seed, **options)


def _make_model(name: str, config: RunConfig, validation: float) -> Any:
    if validation and "validation" not in find_model(name).fit_options:
        option = Option("validation", bare=True)
        raise ValueError(Message(option, " does not apply to ", Option("model", name), "."))
    return make_run_model(name, config.model_options, config.seed)


def _fit(run: Run, validation: float, train: Split) -> Any:
    model = _make_model(run.model_name, run.config, validation)
    if run.model_name == "ensemble" and run.folder.is_from_first_release:
        model.set_params(ridge=False)  # that version's ensemble had no such member
    fit_options: dict[str, Any] = {}
    if validation:
        parts = hold_out(train, validation, random_state=run.config.seed)
        fit_options["validation"] = train[parts.test]
        train = train[parts.train]
    if "checkpoint" in find_model(run.model_name).fit_options:
        fit_options["checkpoint"] = run.folder.checkpoint
    return model.fit(train, **fit_options)
