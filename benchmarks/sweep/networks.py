"""The sweep's networks. Their floor is the bare network in plain torch, on a batch of images that is already there."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

import fusiongaf
from benchmarks.sweep.inputs import labelled, shapes
from benchmarks.sweep.timing import Call, Case
from benchmarks.sweep.transforms import DEVICE, waited
from fusiongaf.networks import build_network

PACKAGES = ("torch", "pytorch-lightning", "ax-platform")
SIZE, STEPS = 24, 20


def bare(work: str, channels: int, count: int, repeats: int = 1) -> Call:
    """`repeats` passes over `count` images, 32 at a time."""
    network = build_network("cnn", 3 * channels, 2, SIZE, False).to(DEVICE, memory_format=torch.channels_last)
    images = torch.randn(min(count, 32), 3 * channels, SIZE, SIZE, device=DEVICE).to(memory_format=torch.channels_last)
    labels, optimizer = (
        torch.arange(len(images), device=DEVICE) % 2,
        torch.optim.AdamW(network.parameters(), fused=True),
    )

    def fit() -> None:
        optimizer.zero_grad()
        cross_entropy(network(images), labels).backward()
        optimizer.step()

    def explain() -> None:
        torch.autograd.grad(network(images.requires_grad_()).sum(), images)

    network.train(work == "fit")
    call = {"fit": fit, "predict": torch.no_grad()(lambda: network(images)), "explain": explain}[work]
    return waited(lambda: [call() for _ in range(repeats * math.ceil(count / 32))])


def classifier(count: int, **options: Any) -> fusiongaf.FusionClassifier:
    epochs = math.ceil(STEPS / math.ceil(count / 32))
    return fusiongaf.FusionClassifier("cnn", SIZE, epochs=epochs, verbose=False, random_state=0, **options)


def with_lightning(X: np.ndarray, y: np.ndarray, epochs: int) -> None:
    import pytorch_lightning as pl

    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    loaders = fusiongaf.FusionDataModule(fusiongaf.Dataset(fusiongaf.Split(X, y)), validation=0)
    pl.Trainer(max_epochs=epochs, devices=1, **quiet).fit(fusiongaf.FusionModule("cnn", X.shape[1], 2, SIZE), loaders)


def cases(step: int, folder: Path) -> Iterator[Case]:
    inputs = {kind: (*pair, {"view": "whole"}) for kind, pair in shapes(step).items()}
    inputs["large embedding"] = (*inputs["float64"][:2], {"dimension": 24, "time_delay": 2})
    inputs["envelope"] = (*labelled(32, 1, (400, 10_000, 100_000)[step]), {"view": "envelope", "crop": 384, "votes": 4})
    for kind, (X, y, options) in inputs.items():
        model, (count, channels, _), shape = classifier(len(X), **options), X.shape, str(X.shape)
        floor = partial(bare, channels=channels)
        yield Case(
            f"FusionClassifier.fit, {kind}",
            shape,
            partial(model.fit, X, y),
            floor("fit", count=count, repeats=model.epochs),
        )
        fitted = classifier(count, **options).set_params(epochs=1).fit(X[:32], y[:32])
        votes, few = fitted.setup_.votes, X[: (1, 3, 30)[step]]
        yield Case(
            f"FusionClassifier.predict, {kind}",
            shape,
            partial(fitted.predict, X),
            floor("predict", count=count * votes),
        )
        yield Case(
            f"FusionClassifier.explain, {kind}",
            str(few.shape),
            partial(fitted.explain, few),
            floor("explain", count=len(few) * votes, repeats=8),
        )
        if kind == "very long":
            yield Case(
                "FusionClassifier.predict, one series",
                str(X[:1].shape),
                partial(fitted.predict, X[:1]),
                floor("predict", count=1),
            )

    X, y = shapes(step)["strided"]
    model, shape = classifier(len(X)), str(X.shape)
    yield Case(
        "FusionModule and FusionDataModule",
        shape,
        partial(with_lightning, X, y, model.epochs),
        bare("fit", 3, len(X), model.epochs),
    )
    # The floor of these two is their own members, fitted alone.
    cascade = fusiongaf.CascadeForestClassifier(n_estimators=8, max_layers=1, random_state=0)
    ensemble = fusiongaf.EnsembleClassifier(model, cascade)
    yield Case(
        "EnsembleClassifier.fit", shape, partial(ensemble.fit, X, y), lambda: (model.fit(X, y), cascade.fit(X, y))
    )
    members = ensemble.fit(X, y).members_.values()
    yield Case(
        "EnsembleClassifier.predict", shape, partial(ensemble.predict, X), lambda: [one.predict(X) for one in members]
    )
    search = fusiongaf.SizeSearch(model, (SIZE - 4, SIZE + 4), 6, random_state=0, verbose=False)
    yield Case(
        "SizeSearch.fit", f"{shape}, 6 trials", partial(search.fit, X, y), lambda: [model.fit(X, y) for _ in range(7)]
    )
