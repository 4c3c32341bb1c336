"""A model file back to the classifier that wrote it."""

import importlib

from fusiongaf.estimators.base import SHARED, SeriesClassifier
from fusiongaf.storage import Arrays, PathLike, Settings, read_model

CLASSIFIERS = {
    "FusionClassifier": "fusion",
    "CascadeForestClassifier": "cascade",
    "EnsembleClassifier": "ensemble",
    "ShapeletForestClassifier": "forests",
    "DrCIFClassifier": "forests",
    "ProximityForestClassifier": "forests",
}
"""Each classifier's module. Only the one that a file names is imported, so a forest loads no torch."""


def load_model(path: PathLike) -> SeriesClassifier:
    """Read what any classifier's `save` wrote. It needs no network, and runs no code from the file.

    Raises:
        ValueError: The file is damaged, is not a model, or comes from a newer fusiongaf.
    """
    return unpack(*read_model(path))


def unpack(settings: Settings, arrays: Arrays) -> SeriesClassifier:
    """Undo `SeriesClassifier._pack`."""
    model = construct(settings)
    for attribute in SHARED:
        setattr(model, attribute, settings["shared"].get(attribute))
    model._restore(settings["fitted"], arrays)
    return model


def construct(settings: Settings) -> SeriesClassifier:
    """Undo `SeriesClassifier._identity`."""
    name = settings["classifier"]
    if name not in CLASSIFIERS:
        raise ValueError(f"the model is a {name}, which must come from a newer fusiongaf. Upgrade fusiongaf.")
    kind = getattr(importlib.import_module(f"fusiongaf.estimators.{CLASSIFIERS[name]}"), name)
    if unknown := sorted(settings["params"].keys() - kind._get_param_names()):
        raise ValueError(f"the model sets {unknown[0]}, which must come from a newer fusiongaf. Upgrade fusiongaf.")
    return kind(**settings["params"])
