"""`fusiongaf search`: choose the image size, then do as `train` does."""

from typing import Annotated, Any

import typer

from fusiongaf.cli.job import Job, Out, Overwrite, Seed, TestShare, note, with_network
from fusiongaf.cli.source import Source, with_source


def _search(purpose: str) -> Any:
    return typer.Option(help=purpose, rich_help_panel="Search")


@with_source
@with_network
def search(
    source: Source,
    options: dict[str, Any],
    out: Out,
    model: Annotated[str, typer.Option(help="auto, densenet121, resnet50, cnn-mha, cnn or any timm name.")] = "auto",
    bounds: Annotated[tuple[int, int], _search("The smallest and the largest size.")] = (32, 128),
    trials: Annotated[int | None, _search("By default, 30 for one channel and 10 for more.")] = None,
    also: Annotated[str, _search("Any of fields, dimension, time-delay and threshold, with commas between.")] = "",
    cv: Annotated[int | None, _search("Score on this many folds, and not on one held-out part.")] = None,
    scoring: Annotated[str | None, _search("A scikit-learn scorer. By default, accuracy or macro-F1.")] = None,
    jobs: Annotated[int | None, _search("Trials at once. By default, one for each GPU.")] = None,
    test_share: TestShare = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Choose the image size on DATA's training series, refit and test. --size is then the size to beat."""
    if model == "cascade":
        raise typer.BadParameter("the cascade reads the raw series, so it has no size to search.")
    if model == "ensemble":
        raise typer.BadParameter("search the ensemble's network alone, then pass its size to train --model ensemble.")
    names = [name.strip().replace("-", "_") for name in also.split(",") if name.strip()]
    searching: dict[str, Any] = {"bounds": bounds, "trials": trials, "also": names, "cv": cv, "scoring": scoring}
    settings = {"command": "search", "model": model, "seed": seed, "jobs": jobs} | searching
    job = Job(source, out, overwrite, test_share, settings | options)

    note("each trial is one training run, and the best size then gets another.")

    from fusiongaf.estimators.fusion import FusionClassifier
    from fusiongaf.estimators.search import SizeSearch
    from fusiongaf.report.learning import plot_search

    classifier = FusionClassifier(model, random_state=seed, **options)
    found = SizeSearch(classifier, store=job.run.store, random_state=seed, n_jobs=jobs, **searching).fit(job.train)
    typer.echo(found.summary_)
    job.save(found.best_estimator_)
    found.trials_.write_csv(job.run.draft / "trials.csv")
    job.run.draw("size_search.png", plot_search(found))
    outcome = {"best": found.best_params_, "score": found.best_score_, "metric": found.metric_}
    job.finish(
        found.best_estimator_, search=outcome | {"exceeds_noise": found.exceeds_noise_, "summary": found.summary_}
    )
