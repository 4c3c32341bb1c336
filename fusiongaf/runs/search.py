"""A run of `search`: choose the image size, then refit, test and save as `train` does."""

from dataclasses import asdict, dataclass
from typing import Any

from fusiongaf.estimators.registry import MODELS, find_model, make_model
from fusiongaf.estimators.search import SizeSearch
from fusiongaf.options.messages import Message, Option
from fusiongaf.report.learning import plot_search
from fusiongaf.runs.locking import only_writer
from fusiongaf.runs.run import Run, RunConfig, choose_model
from fusiongaf.runs.source import Note
from fusiongaf.storage import replacing


@dataclass(frozen=True)
class SearchConfig:
    """The options of `SizeSearch` that the command offers. `jobs` is its `n_jobs`."""

    bounds: tuple[int, int]
    trials: int | None
    also: list[str]
    cv: int | None
    scoring: str | None
    jobs: int | None


def run_search(config: RunConfig, search_config: SearchConfig, note: Note) -> dict[str, Any]:
    """Returns the run's metrics. The search's own are under "search"."""
    model_name = choose_model(config, searched=search_config.also)
    _make_model(model_name, config)  # refuses wrong options before the data is read
    with only_writer(config.out, is_folder=True):
        run = Run(config, model_name, {"command": "search", **asdict(search_config)}, note)
        note("each trial trains one model, and the best size is then trained again.")
        return _search(run, search_config)


def _search(run: Run, search_config: SearchConfig) -> dict[str, Any]:
    config = run.config
    search = SizeSearch(
        _make_model(run.model_name, config),
        bounds=search_config.bounds,
        trials=search_config.trials,
        store=run.folder.store,
        random_state=config.seed,
        also=search_config.also,
        cv=search_config.cv,
        scoring=search_config.scoring,
        n_jobs=search_config.jobs,
    )
    search.fit(run.train)
    search.save(run.folder.model)
    with replacing(run.folder.draft / "trials.csv") as partial:
        partial.write_bytes(search.trials_.write_csv().encode())
    run.folder.save_figure("size_search.png", plot_search(search))
    outcome = {
        "best": search.best_params_,
        "score": search.best_score_,
        "metric": search.metric_,
        "exceeds_noise": search.exceeds_noise_,
        "summary": search.summary_,
    }
    return run.finish(search.best_estimator_, search=outcome)


def _make_model(name: str, config: RunConfig) -> Any:
    if find_model(name).task == "anomaly detection":
        problem = " learns from healthy series alone, which rank no size. Give train a "
        raise ValueError(Message(Option("model", name), problem, Option("size"), " of your own."))
    if not find_model(name).has_size:
        raise ValueError(_has_no_size(name))
    return make_model(name, random_state=config.seed, **config.model_options)


def _has_no_size(name: str) -> Message:
    searchable = ", ".join(entry.name for entry in MODELS if entry.has_size)
    return Message(
        Option("model", name),
        f" has no image size of its own to search. Search one of {searchable}, or a network by ",
        "its name. Then give the best size to train.",
    )
