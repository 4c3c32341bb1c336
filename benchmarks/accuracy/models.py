"""From text such as `cnn,size=48,fields=gasf+rp` to an unfitted model."""

import ast
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from fusiongaf.estimators.registry import find_model, make_model


def build_model(model: str, seed: int, n_threads: int) -> Any:
    """An unfitted model from `NAME[,OPTION=VALUE ...]`. A `+` separates the items of a list."""
    name, *assignments = model.split(",")
    options = {}
    for assignment in assignments:
        option, _, text = assignment.partition("=")
        options[option] = _parse_value(text)
    if options.get("extra") == "rocket":
        options["extra"] = [_rocket(seed)]

    # The constructor may take more than the commands' options, such as an ensemble's `extra`.
    listed = find_model(name).options
    listed_options = {option: value for option, value in options.items() if option in listed}
    other_options = {option: value for option, value in options.items() if option not in listed}
    estimator = make_model(name, random_state=seed, **listed_options)

    defaults = {}
    for parameter, value in estimator.get_params().items():
        own_name = parameter.rpartition("__")[2]
        if own_name == "verbose":
            defaults[parameter] = False
        elif own_name == "n_jobs" and own_name not in options and value == -1:
            defaults[parameter] = n_threads
    return estimator.set_params(**defaults, **other_options)


def _parse_value(text: str) -> Any:
    if "+" in text:
        return tuple(_parse_value(item) for item in text.split("+"))
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _rocket(seed: int) -> Pipeline:
    """A classifier from another library, as a user would add one to the ensemble."""
    from pyts.transformation import ROCKET

    return make_pipeline(
        ROCKET(random_state=seed), StandardScaler(), LogisticRegression(max_iter=1000)
    )
