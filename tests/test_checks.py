"""The checks of single options, and the messages that name options."""

import math
import pickle
import warnings

import numpy as np
import pytest

from fusiongaf.options.checks import check_bool, check_choice, check_float, check_int
from fusiongaf.options.messages import Message, Option, as_message


def test_numpy_values_become_plain_ones():
    assert type(check_int("size", np.int32(3))) is int
    assert type(check_float("rate", np.float32(0.5))) is float
    assert check_bool("levels", np.True_) is True
    assert type(check_choice("norm", np.str_("l1"), ("l1", "l2"))) is str


@pytest.mark.parametrize("value", [True, 3.0, "3", None])
@pytest.mark.parametrize("error", [TypeError, ValueError])
def test_only_whole_numbers_are_integers(value, error):
    with pytest.raises(error, match="size must be a whole number"):
        check_int("size", value)


@pytest.mark.parametrize("value", [1, 9])
def test_an_integer_out_of_range_names_its_option(value):
    with pytest.raises(ValueError, match=f"from 2 to 8; got {value}") as caught:
        check_int("size", value, 2, 8)
    assert [option.name for option in as_message(caught.value).options] == ["size"]


@pytest.mark.parametrize("value", [math.nan, math.inf, -1])
def test_a_float_must_be_finite_and_in_range(value):
    with pytest.raises(ValueError, match="rate must be a finite number, at least 0"):
        check_float("rate", value, 0)


def test_only_options_are_respelled():
    inner = Message("the column 'label=1' has text. Pass ", Option("label", False), kind="text")
    outer = Message("log.csv: ", inner, " or ", Option("columns"), ".")
    assert outer == "log.csv: the column 'label=1' has text. Pass label=False or columns=."
    rendered = outer.render(lambda option: option.name.upper())
    assert rendered == "log.csv: the column 'label=1' has text. Pass LABEL or COLUMNS."


def test_a_message_survives_a_warning_and_another_process():
    message = Message("Pass ", Option("window"), kind="no-window")
    with pytest.warns(UserWarning) as caught:
        warnings.warn(message, stacklevel=1)
    copy = as_message(pickle.loads(pickle.dumps(caught[0].message)))
    assert copy == message
    assert copy.kind == "no-window"
    assert not copy.options[0].has_value
