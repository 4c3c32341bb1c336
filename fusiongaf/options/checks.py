"""Checks of single options. Each returns the value as a plain Python one, or names the option."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, TypeVar

from fusiongaf.options.messages import Message, Option

Choice = TypeVar("Choice")


class OptionTypeError(TypeError, ValueError):
    """An option has the wrong type. As in scikit-learn, either base class catches it."""


def must_be(name: str, expected: str, value: Any) -> Message:
    """The message for an option whose value is not what was `expected`."""
    option = Option(name, bare=True)
    return Message(option, f" must be {expected}; got {value!r}.", kind="invalid-option")


def check_int(name: str, value: Any, minimum: int = 1, maximum: int | None = None) -> int:
    """A whole number from `minimum` to `maximum`. True and 3.0 are refused.

    It may come as a tensor or an array with no axes, as `estimate_delay` gives it for one series.
    """
    if not isinstance(value, int) and getattr(value, "ndim", None) == 0:
        value = value.item()
    if maximum is None:
        expected = f"a whole number, at least {minimum}"
    else:
        expected = f"a whole number from {minimum} to {maximum}"
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise OptionTypeError(must_be(name, expected, value))
    number = int(value)
    if number < minimum or (maximum is not None and number > maximum):
        raise ValueError(must_be(name, expected, value))
    return number


def check_float(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """A finite number from `minimum` to `maximum`."""
    if maximum < math.inf:
        expected = f"a number from {minimum} to {maximum}"
    elif minimum > -math.inf:
        expected = f"a finite number, at least {minimum}"
    else:
        expected = "a finite number"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise OptionTypeError(must_be(name, expected, value))
    number = float(value)
    if not (-math.inf < number < math.inf and minimum <= number <= maximum):
        raise ValueError(must_be(name, expected, value))
    return number


def check_bool(name: str, value: Any) -> bool:
    """True or False, as Python or NumPy holds it. NumPy is not imported: `--help` must be quick."""
    is_numpy_bool = getattr(value, "dtype", None) == "bool" and value.ndim == 0
    if not (isinstance(value, bool) or is_numpy_bool):
        raise OptionTypeError(must_be(name, "True or False", value))
    return bool(value)


def check_choice(name: str, value: Any, choices: Sequence[Choice]) -> Choice:
    """The one of `choices` that `value` equals."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    listed = ", ".join(repr(choice) for choice in choices)
    raise ValueError(must_be(name, f"one of {listed}", value))
