"""Turn a model file back into the model that wrote it."""

import inspect
from typing import Any

from fusiongaf.estimators.inputs import upgrade_load_options
from fusiongaf.estimators.registry import entry_for_class_name
from fusiongaf.estimators.unfamiliar import ChannelSummary
from fusiongaf.storage import Arrays, PathLike, Settings, read_model

_UPGRADE = "which must come from a newer fusiongaf. Upgrade fusiongaf."


def load_model(path: PathLike) -> Any:
    """Read what any model's `save` wrote. It needs no network, and runs no code from the file.

    Raises:
        ValueError: The file is damaged, is not a model, or comes from a newer fusiongaf.
    """
    settings, arrays = read_model(path)
    return unpack(settings, arrays)


def unpack(settings: Settings, arrays: Arrays) -> Any:
    """The fitted model that `SeriesModel._pack` described."""
    model = construct(settings)
    for name in model._shared_attributes:
        setattr(model, name, settings["shared"].get(name))
    model.load_options_ = upgrade_load_options(model.load_options_ or {}, model.channels_)
    summary = settings.get("channel_summary")
    model.channel_summary_ = None if summary is None else ChannelSummary(**summary)
    model._restore(settings["fitted"], arrays)
    return model


def construct(settings: Settings) -> Any:
    """The unfitted model that `SeriesModel._pack_params` described."""
    class_name = settings["classifier"]
    entry = entry_for_class_name(class_name)
    if entry is None:
        raise ValueError(f"the model is a {class_name}, {_UPGRADE}")
    model_class = entry.load_class()
    unknown = sorted(settings["params"].keys() - inspect.signature(model_class).parameters.keys())
    if unknown:
        raise ValueError(f"the model sets {unknown[0]}, {_UPGRADE}")
    return model_class(**settings["params"])
