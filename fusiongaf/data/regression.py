"""Tells labels that are classes from numbers that are a target for regression."""

import warnings

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.options import names_column
from fusiongaf.options.messages import Message, Option, as_message

_MAX_PLAUSIBLE_CLASSES = 60  # no set of the UCR or UEA archive has more
_MAX_DRIFTING_CLASSES = 20
_MAX_FRACTIONAL_CLASSES = 10


class RegressionWarning(UserWarning):
    """Labels that may be a numeric target are trained as classes."""


def check_not_regression(split: Split, classes: np.ndarray, codes: np.ndarray) -> None:
    """Refuse labels that are plainly a numeric target, and warn of those that may be one.

    Many whole numbers can also be true classes, such as IDs, so their count alone only warns.
    """
    numbers = _as_numbers(classes)
    if numbers is None:
        return
    is_many = len(classes) > _MAX_PLAUSIBLE_CLASSES
    has_fractions = bool((numbers != numbers.round()).any())
    seldom_repeats = len(classes) > max(_MAX_FRACTIONAL_CLASSES, len(codes) / 2)
    drifts = len(classes) > _MAX_DRIFTING_CLASSES and _drifts(split, numbers[codes])
    facts = (
        f"this looks like regression: the labels are {len(classes)} values of a continuous "
        f"quantity, from {numbers.min():g} to {numbers.max():g}, for {len(codes)} series. "
    )
    advice = _regressor_advice(split)
    if (has_fractions and (is_many or seldom_repeats)) or (is_many and drifts):
        escape = " If they are classes, give them names that are not numbers."
        raise ValueError(Message("Unknown label type: ", facts, advice, escape, kind="regression"))
    if is_many or drifts:
        facts = (
            f"this looks like regression: the labels are {len(classes)} different numbers, from "
            f"{numbers.min():g} to {numbers.max():g}. Each is trained as a class, so a near miss "
            "counts as wrong. "
        )
        warnings.warn(Message(facts, advice, kind="regression"), RegressionWarning, stacklevel=2)


def check_not_voted(split: Split) -> None:
    """Refuse numbers that were read as labels, where a series took its commonest, not its last."""
    if any(as_message(note).kind == "mixed-labels" for note in split.notes):
        raise ValueError(
            Message(
                "the numbers were read as labels, so each series took the commonest of its rows' "
                "values. For its last row's, read them with ",
                _in_place_of_label(split),
                ".",
            )
        )


def _regressor_advice(split: Split) -> Message:
    if names_column(split.roles.get("label")) or split.windows:
        return Message(
            "To predict the number, read it with ",
            _in_place_of_label(split),
            ". The model for that is FusionRidgeRegressor.",
        )
    return Message(
        "To predict the number, use FusionRidgeRegressor. The commands choose it with ",
        Option("model", "regressor"),
        ", or when a column is named with ",
        Option("target"),
        ".",
    )


def _in_place_of_label(split: Split) -> Message:
    column = split.roles.get("label")
    target = Option("target", column) if names_column(column) else Option("target")
    return Message(target, " in place of ", Option("label"))


def _as_numbers(classes: np.ndarray) -> np.ndarray | None:
    """Files often give their labels as text."""
    if classes.dtype.kind not in "iufUO":
        return None
    try:
        return classes.astype(float)
    except (ValueError, TypeError):
        return None


def _drifts(split: Split, values: np.ndarray) -> bool:
    """Whether most windows have another value than the window before them, and a near one."""
    if not split.windows:
        return False
    follows = np.diff(split.windows.offsets) == split.windows.step
    changes = np.abs(np.diff(values))[follows]
    if not len(changes):
        return False
    # Between values in random order, the median change is about one standard deviation.
    return bool(0 < np.median(changes) < values.std() / 2)
