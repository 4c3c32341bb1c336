"""`fusiongaf train`: DATA to a model, its scores and its plots."""

from typing import Annotated, Any

import typer

from fusiongaf.cli.job import Job, Out, Overwrite, Seed, TestShare, with_network
from fusiongaf.cli.source import Source, with_source

_MODELS = (
    "densenet121, resnet50, cnn-mha, cnn, inception-time, any timm name, or cascade. "
    "auto is densenet121 for one channel and cnn-mha for more."
)


@with_source
@with_network
def train(
    source: Source,
    options: dict[str, Any],
    out: Out,
    model: Annotated[str, typer.Option(help=_MODELS)] = "auto",
    validation: Annotated[float, typer.Option(help="A share of the training series to keep for the curve.")] = 0,
    test_share: TestShare = 0.2,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Train a classifier on DATA and test it. After an interruption, the same command resumes."""
    if model == "cascade" and (unused := [*options, *(["validation"] if validation else [])]):
        raise typer.BadParameter(f"--{unused[0].replace('_', '-')} is for networks, and does not apply to the cascade.")
    settings = {"command": "train", "model": model, "seed": seed, "validation": validation}
    job = Job(source, out, overwrite, test_share, settings | options)

    from fusiongaf.estimators.saving import load_model

    if job.run.model.exists():
        job.finish(load_model(job.run.model))
        return
    classifier = _cascade(job, seed) if model == "cascade" else _network(job, model, validation, seed, options)
    job.save(classifier)
    job.finish(classifier)


def _cascade(job: Job, seed: int) -> Any:
    from fusiongaf.estimators.cascade import CascadeForestClassifier

    return CascadeForestClassifier(random_state=seed, verbose=True).fit(job.train)


def _network(job: Job, name: str, validation: float, seed: int, options: dict[str, Any]) -> Any:
    from fusiongaf.data import hold_out
    from fusiongaf.estimators.fusion import FusionClassifier

    split, apart = job.train, None
    if validation:
        parts = hold_out(split, validation, random_state=seed)
        split, apart = split[parts.train], split[parts.test]
    classifier = FusionClassifier(name, random_state=seed, **options)
    return classifier.fit(split, validation=apart, checkpoint=job.run.checkpoint)
