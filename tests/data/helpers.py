"""What the tests of loading share."""

import io
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from fusiongaf.data import load
from fusiongaf.options.messages import as_message

CASES = Path(__file__).parent / "cases"


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count).round(3)


def blocks(values, length):
    """Each value, `length` times in a row."""
    return np.repeat(values, length)


def write_table(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_csv(path, **options)
    return path


def zipped(members):
    """The bytes of a zip that holds these members, by name."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def offers(source, **options):
    """The options, with their values, that the error from `load` offers."""
    with pytest.raises(ValueError) as caught:
        load(source, **options)
    message = as_message(caught.value)
    return [(option.name, option.value) for option in message.options if option.has_value]


def follow_each(source, **options):
    """Load once with each option that the error offers. Return the Splits, by the option's text."""
    found = offers(source, **options)
    assert found
    return {
        f"{name}={value!r}": load(source, **options | {name: value}).train for name, value in found
    }
