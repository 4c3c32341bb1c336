"""Digests of a search's data and settings, by which a store knows the search that wrote it."""

import inspect
import types
from collections.abc import Callable
from typing import Any

import joblib

from fusiongaf.data import Split
from fusiongaf.estimators.inputs import split_fingerprint
from fusiongaf.storage import settings_digest

# These change where or how loudly a trial runs, and not its score.
_IGNORED_PARAMS = ("verbose", "device", "n_jobs", "cuda_graph")

# The parameters that our classes had when stores were written in format 1. Never change this.
_FORMAT_1_PARAMS = {
    "FusionClassifier": (
        "network size recipe epochs batch_size augment class_weight pretrained random_state fields "
        "dimension time_delay threshold percentage resize sample_range levels weigh_channels "
        "learning_rate weight_decay view crop votes"
    ),
    "FusionTransformer": (
        "size fields dimension time_delay norm threshold percentage normalize sample_range "
        "data_range resize n_bins strategy flatten dtype"
    ),
    "EnsembleClassifier": "network cascade extra weights random_state",
    "CascadeForestClassifier": (
        "forests n_estimators n_shapelets append_series max_layers patience random_state"
    ),
    "ShapeletForestClassifier": "n_estimators n_shapelets bootstrap random_state",
    "DrCIFClassifier": "n_estimators bootstrap random_state",
    "ProximityForestClassifier": "n_estimators bootstrap random_state",
}


def digest(value: Any) -> str:
    """An estimator's parameters count only where they differ from its defaults.

    The digest therefore stays the same when a class, ours or another library's, gains an option.
    """
    return str(joblib.hash(_describe(value, _describe_params)))


def digest_format_1(value: Any) -> str:
    """The digest that a store of format 1 holds, in which every parameter of that time counts."""
    return str(joblib.hash(_describe(value, _describe_params_format_1)))


def _describe(value: Any, describe_params: Callable[[Any], Any]) -> Any:
    """Something that hashes the same in every process for the same settings."""
    if isinstance(value, Split):
        return split_fingerprint(value)
    if isinstance(value, list | tuple):
        return [_describe(item, describe_params) for item in value]
    if isinstance(value, dict):
        return {str(name): _describe(item, describe_params) for name, item in value.items()}
    if isinstance(value, type):
        return value.__qualname__
    if hasattr(value, "get_params"):
        return [type(value).__name__, describe_params(value)]
    if isinstance(value, types.FunctionType):  # A lambda cannot be pickled.
        return [value.__qualname__, _describe(value.__code__, describe_params)]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, _describe(value.co_consts, describe_params)]
    is_partial = hasattr(value, "func")
    if callable(value) and getattr(value, "__dict__", None) and not is_partial:  # such as a scorer
        return [type(value).__name__, _describe(vars(value), describe_params)]
    return value


def _describe_params(estimator: Any) -> str:
    params = {name: digest(value) for name, value in _params(estimator).items()}
    defaults = {name: digest(value) for name, value in _defaults(type(estimator)).items()}
    return settings_digest(params, defaults)


def _describe_params_format_1(estimator: Any) -> Any:
    """The parameters, less any that our classes have gained since and that are not used."""
    params = _params(estimator)
    for parent in type(estimator).__mro__:
        if parent.__module__.startswith("fusiongaf.") and parent.__name__ in _FORMAT_1_PARAMS:
            old_names = _FORMAT_1_PARAMS[parent.__name__].split()
            for name, default in _defaults(parent).items():
                is_new = name in params and name not in old_names
                if is_new and digest(params[name]) == digest(default):
                    del params[name]
    return _describe(params, _describe_params_format_1)


def _params(estimator: Any) -> dict[str, Any]:
    params = estimator.get_params(deep=False)
    return {name: value for name, value in params.items() if name not in _IGNORED_PARAMS}


def _defaults(estimator_class: type) -> dict[str, Any]:
    parameters = inspect.signature(estimator_class).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}
