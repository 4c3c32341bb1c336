"""The sweep's anomaly detector. Its floor is the bare backbone on as many images as it makes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fusiongaf
from benchmarks.sweep import ridge
from benchmarks.sweep.inputs import unusual_shapes
from benchmarks.sweep.timing import Case

PACKAGES = ridge.PACKAGES
DEVICE = ridge.DEVICE

_SERIES_IN_THE_MODEL = 16


def cases(scale: int, folder: Path) -> Iterator[Case]:
    for kind, (X, _) in unusual_shapes(scale).items():
        split = fusiongaf.Split(X)
        fitted = fusiongaf.FusionAnomalyDetector(**ridge.OPTIONS).fit(split[:_SERIES_IN_THE_MODEL])
        floor = partial(ridge.bare_backbone, fitted.extractor_.backbone.network, X)
        calls = {
            "fit": partial(fusiongaf.FusionAnomalyDetector(**ridge.OPTIONS).fit, split),
            "score_samples": partial(fitted.score_samples, split),
        }
        for method, call in calls.items():
            name = f"FusionAnomalyDetector.{method}, {kind}"
            yield Case(name=name, shape=str(X.shape), ours=call, floor=floor)
