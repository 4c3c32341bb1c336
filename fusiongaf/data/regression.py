"""Tells labels that are classes from numbers that are a target for regression."""

import warnings

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.options.messages import Message, Option

_MAX_PLAUSIBLE_CLASSES = 60  # no set of the UCR or UEA archive has more
_MAX_DRIFTING_CLASSES = 20
_MAX_FRACTIONAL_CLASSES = 10

_ADVICE = Message(
    "The models predict classes only: sort the numbers into a few ranges, or name another column "
    "with ",
    Option("label"),
    ". The option ",
    Option("target"),
    " reads a column as numbers, but only a scikit-learn regressor on FusionFeatures, in Python, "
    "can learn them.",
)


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
    if (has_fractions and (is_many or seldom_repeats)) or (is_many and drifts):
        escape = " If they are classes, give them names that are not numbers."
        raise ValueError(Message("Unknown label type: ", facts, _ADVICE, escape, kind="regression"))
    if is_many or drifts:
        facts = (
            f"this looks like regression: the labels are {len(classes)} different numbers, from "
            f"{numbers.min():g} to {numbers.max():g}. Each is trained as a class, so a near miss "
            "counts as wrong. "
        )
        warnings.warn(Message(facts, _ADVICE, kind="regression"), RegressionWarning, stacklevel=2)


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
