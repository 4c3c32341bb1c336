"""`fusiongaf train`: DATA to a model, its scores and its plots."""

import difflib
import sys
from typing import Annotated, Any

import typer

from fusiongaf.cli.job import Job, Out, Overwrite, Seed, TestShare, with_network
from fusiongaf.cli.source import Source, with_source

_MODELS = (
    "densenet121, resnet50, cnn-mha, cnn, inception-time, any timm name, cascade or ensemble. "
    "auto is densenet121 for one channel and cnn-mha for more."
)


@with_source
@with_network
def train(
    source: Source,
    options: dict[str, Any],
    out: Out,
    model: Annotated[str, typer.Option(help=_MODELS)] = "auto",
    network: Annotated[str | None, typer.Option(help="The ensemble's network. By default auto; on a CPU, cnn.")] = None,
    validation: Annotated[float, typer.Option(help="A share of the training series to keep for the curve.")] = 0,
    test_share: TestShare = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier on DATA and test it. After an interruption, the same command resumes."""
    if (near := difflib.get_close_matches(model, ("cascade", "ensemble"), 1, 0.7)) and near != [model]:
        raise typer.BadParameter(f"there is no model {model!r}. Did you mean {near[0]}?")
    if model == "cascade" and (unused := [*options, *(["validation"] if validation else [])]):
        raise typer.BadParameter(f"--{unused[0].replace('_', '-')} is for networks, and does not apply to the cascade.")
    if network and model != "ensemble":
        raise typer.BadParameter(f"--network is for --model ensemble. For a network alone, pass --model {network}.")
    settings = {"command": "train", "model": model, "seed": seed, "validation": validation}
    settings |= {"network": network} if network else {}
    job = Job(source, out, overwrite, test_share, settings | options)

    from fusiongaf.estimators.saving import load_model

    if job.run.model.exists():
        job.finish(load_model(job.run.model))
        return
    classifier = _cascade(job, seed) if model == "cascade" else _network(job, model, network, validation, seed, options)
    job.save(classifier)
    job.finish(classifier)


def _cascade(job: Job, seed: int) -> Any:
    from fusiongaf.estimators.cascade import CascadeForestClassifier

    return CascadeForestClassifier(random_state=seed, verbose=sys.stderr.isatty()).fit(job.train)


def _network(job: Job, model: str, network: str | None, validation: float, seed: int, options: dict[str, Any]) -> Any:
    from fusiongaf.data import hold_out
    from fusiongaf.estimators.fusion import FusionClassifier

    split, apart = job.train, None
    if validation:
        parts = hold_out(split, validation, random_state=seed)
        split, apart = split[parts.train], split[parts.test]
    classifier: Any = FusionClassifier(model, random_state=seed, **options)
    if model == "ensemble":
        from fusiongaf.estimators.ensemble import EnsembleClassifier, default_network

        classifier.set_params(network=network or default_network(classifier.device))
        classifier = EnsembleClassifier(classifier, random_state=seed)
    return classifier.fit(split, validation=apart, checkpoint=job.run.checkpoint)
