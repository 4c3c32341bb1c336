"""A run of `compare`: several models on the same folds of the training series."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sklearn.base import clone

from fusiongaf.data import Folds, Split
from fusiongaf.estimators.registry import TaskName, find_model
from fusiongaf.options.checks import check_int, must_be
from fusiongaf.options.messages import Message, Option, as_message
from fusiongaf.report.comparison import plot_comparison
from fusiongaf.runs.folds import cross_validate
from fusiongaf.runs.picture import picture_file
from fusiongaf.runs.run import implied_task, model_for_task
from fusiongaf.runs.source import Note, Source
from fusiongaf.runs.tasks import TASKS, Task
from fusiongaf.runs.train import make_run_model


@dataclass(frozen=True)
class CompareConfig:
    """What the user asked of `compare`. Each model gets those `model_options` that it takes.

    If `models` is None, they are the task's usual ones.
    """

    source: Source
    models: list[str] | None
    model_options: dict[str, Any]
    cv: int
    seed: int
    out: Path

    def __post_init__(self) -> None:
        check_int("cv", self.cv, minimum=2)
        check_int("seed", self.seed, minimum=0)

    def model_names(self) -> list[str]:
        """Their names in the registry."""
        task = implied_task(self.source)
        if self.models is None:
            return list(TASKS[task or "classification"].compared_models)
        names = [model_for_task(name, task) for name in self.models]
        if not names or len(set(names)) < len(names):
            raise ValueError(must_be("models", "one or more names, each given once", self.models))
        return names


class Comparison(NamedTuple):
    task: TaskName
    results: dict[str, dict[str, Any]]  # each model's scores and "seconds", by its name
    failures: dict[str, Message]  # why each of the other models has no scores


def run_comparison(config: CompareConfig, note: Note) -> Comparison:
    """A model that cannot be fitted does not cost the others their results."""
    names = config.model_names()
    task_class = _common_task(names)
    metric = task_class.metric
    models = _make_models(names, config)
    comparison = Comparison(task_class.name, results={}, failures={})
    with picture_file(config.out, "compare") as save_picture:
        dataset = config.source.load(note)
        task = task_class.for_series(dataset.train)
        if dataset.test is not None:
            note("the test split is left unused, so that it can still test the model you choose.")
        folds = task.make_folds(dataset.train, config.cv, config.seed)
        for name, model in models.items():
            note(f"testing {name} on {folds.method}.")
            try:
                result = _test_model(task, model, dataset.train, folds, note)
            except (ValueError, OSError, FloatingPointError) as error:
                comparison.failures[name] = as_message(error)
                note(Message(f"{name} failed: ", as_message(error)))
            else:
                comparison.results[name] = result
                note(f"{name} has {metric.title} {result[metric.name]:#.4g}.")
        if comparison.results:
            save_picture(plot_comparison(comparison.results, metric))
    return comparison


def _common_task(names: list[str]) -> type[Task]:
    tasks = {name: TASKS[find_model(name).task] for name in names}
    for name, task in tasks.items():
        if not task.compared_models:
            problem = f"compare does not do {task.name}. To test {name} on folds, give train "
            raise ValueError(Message(problem, Option("cv", 5), "."))
    if len(set(tasks.values())) > 1:
        uses = ", ".join(f"{name} is for {task.name}" for name, task in tasks.items())
        raise ValueError(f"the models have no score in common: {uses}.")
    return tasks[names[0]]


def _make_models(names: list[str], config: CompareConfig) -> dict[str, Any]:
    models = {}
    unused = set(config.model_options)
    for name in names:
        accepted = find_model(name).options
        options = {key: value for key, value in config.model_options.items() if key in accepted}
        models[name] = make_run_model(name, options, config.seed)
        unused -= accepted
    if unused:
        option = Option(min(unused), bare=True)
        raise ValueError(Message(option, " applies to none of ", Option("models", names), "."))
    return models


def _test_model(task: Task, model: Any, split: Split, folds: Folds, note: Note) -> dict[str, Any]:
    start = time.perf_counter()
    validation = cross_validate(task, lambda train: clone(model).fit(train), split, folds, note)
    return validation.scores | {"seconds": time.perf_counter() - start}
