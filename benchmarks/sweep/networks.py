"""The sweep's networks. Their floor is the bare network in plain torch, on ready-made images."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch.nn.functional import cross_entropy

import fusiongaf
from benchmarks.sweep.inputs import labelled, unusual_shapes
from benchmarks.sweep.timing import Call, Case
from benchmarks.sweep.transforms import DEVICE, synchronized
from fusiongaf.networks import build_network

PACKAGES = ("torch", "pytorch-lightning", "ax-platform")
SIZE = 24
N_STEPS = 20
BATCH_SIZE = 32
N_CLASSES = 2
N_TRIALS = 6
SMOOTHGRAD_SAMPLES = 8


def bare_network(task: str, n_channels: int, n_images: int, n_passes: int = 1) -> Call:
    """So many passes over the images, in batches. `task` is "fit", "predict" or "explain"."""
    network = build_network("cnn", 3 * n_channels, N_CLASSES, SIZE)
    network = network.to(DEVICE, memory_format=torch.channels_last).train(task == "fit")
    images = torch.randn(min(n_images, BATCH_SIZE), 3 * n_channels, SIZE, SIZE, device=DEVICE)
    images = images.to(memory_format=torch.channels_last)
    labels = torch.arange(len(images), device=DEVICE) % N_CLASSES
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)

    def fit() -> None:
        optimizer.zero_grad()
        cross_entropy(network(images), labels).backward()
        optimizer.step()

    @torch.no_grad()
    def predict() -> None:
        network(images)

    def explain() -> None:
        torch.autograd.grad(network(images.requires_grad_()).sum(), images)

    step = {"fit": fit, "predict": predict, "explain": explain}[task]
    return synchronized(repeated(step, n_passes * math.ceil(n_images / BATCH_SIZE)))


def repeated(call: Call, count: int) -> Call:
    return lambda: [call() for _ in range(count)]


def classifier(n_series: int, **options: Any) -> fusiongaf.FusionClassifier:
    """A small CNN that trains for about N_STEPS steps."""
    epochs = math.ceil(N_STEPS / math.ceil(n_series / BATCH_SIZE))
    return fusiongaf.FusionClassifier(
        "cnn", SIZE, epochs=epochs, verbose=False, random_state=0, **options
    )


def fit_with_lightning(X: np.ndarray, y: np.ndarray, epochs: int) -> None:
    trainer = pl.Trainer(
        max_epochs=epochs,
        devices=1,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    data = fusiongaf.FusionDataModule(fusiongaf.Dataset(fusiongaf.Split(X, y)), validation=0)
    trainer.fit(fusiongaf.FusionModule("cnn", X.shape[1], N_CLASSES, SIZE), data)


def classifier_cases(
    scale: int, kind: str, X: np.ndarray, y: np.ndarray, **options: Any
) -> Iterator[Case]:
    n_series, n_channels, _ = X.shape
    split = fusiongaf.Split(X, y)  # A bare array of many short channels would look time-first.
    model = classifier(n_series, **options)
    yield Case(
        name=f"FusionClassifier.fit, {kind}",
        shape=str(X.shape),
        ours=partial(model.fit, split),
        floor=bare_network("fit", n_channels, n_series, n_passes=model.epochs),
    )

    fitted = classifier(n_series, **options).set_params(epochs=1)
    fitted.fit(split[:BATCH_SIZE])
    votes = fitted.setup_.votes
    yield Case(
        name=f"FusionClassifier.predict, {kind}",
        shape=str(X.shape),
        ours=partial(fitted.predict, X),
        floor=bare_network("predict", n_channels, n_series * votes),
    )
    few = X[: (1, 3, 30)[scale]]
    yield Case(
        name=f"FusionClassifier.explain, {kind}",
        shape=str(few.shape),
        ours=partial(fitted.explain, few),
        floor=bare_network("explain", n_channels, len(few) * votes, n_passes=SMOOTHGRAD_SAMPLES),
    )
    if kind == "very long":
        yield Case(
            name="FusionClassifier.predict, one series",
            shape=str(X[:1].shape),
            ours=partial(fitted.predict, X[:1]),
            floor=bare_network("predict", n_channels, n_images=1),
        )


def composite_cases(X: np.ndarray, y: np.ndarray) -> Iterator[Case]:
    """The floor of the ensemble and of the search is their own models, fitted alone."""
    network = classifier(len(X))
    cascade = fusiongaf.CascadeForestClassifier(n_estimators=8, max_layers=1, random_state=0)
    ensemble = fusiongaf.EnsembleClassifier(network, cascade)
    yield Case(
        name="EnsembleClassifier.fit",
        shape=str(X.shape),
        ours=partial(ensemble.fit, X, y),
        floor=lambda: [member.fit(X, y) for member in (network, cascade)],
    )
    members = ensemble.fit(X, y).members_.values()
    yield Case(
        name="EnsembleClassifier.predict",
        shape=str(X.shape),
        ours=partial(ensemble.predict, X),
        floor=lambda: [member.predict(X) for member in members],
    )
    bounds = (SIZE - 4, SIZE + 4)
    search = fusiongaf.SizeSearch(network, bounds, N_TRIALS, random_state=0, verbose=False)
    yield Case(
        name="SizeSearch.fit",
        shape=f"{X.shape}, {N_TRIALS} trials",
        ours=partial(search.fit, X, y),
        floor=repeated(partial(network.fit, X, y), N_TRIALS + 1),  # It refits the best size.
    )


def cases(scale: int, folder: Path) -> Iterator[Case]:
    shapes = unusual_shapes(scale)
    for kind, (X, y) in shapes.items():
        yield from classifier_cases(scale, kind, X, y, view="whole")
    X, y = shapes["float64"]
    yield from classifier_cases(scale, "large embedding", X, y, dimension=24, time_delay=2)
    X, y = labelled(32, n_channels=1, length=(400, 10_000, 100_000)[scale])
    yield from classifier_cases(scale, "envelope", X, y, view="envelope", crop=384, votes=4)

    X, y = shapes["strided"]
    epochs = classifier(len(X)).epochs
    yield Case(
        name="FusionModule and FusionDataModule",
        shape=str(X.shape),
        ours=partial(fit_with_lightning, X, y, epochs),
        floor=bare_network("fit", X.shape[1], len(X), n_passes=epochs),
    )
    yield from composite_cases(X, y)
