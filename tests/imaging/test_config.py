"""The one config of the imaging options, and that every public signature agrees with it."""

import inspect
import json
import subprocess
import sys

import numpy as np
import pytest
import torch

import fusiongaf
from fusiongaf import fuse
from fusiongaf.imaging.functional import Options
from fusiongaf.options.fields import FIELDS
from fusiongaf.options.imaging import DEFAULTS, OPTIONS, SINGLE_FIELD_DEFAULTS, ImagingConfig
from fusiongaf.options.messages import as_message

SINGLE_FIELD = [
    "gasf",
    "gadf",
    "mtf",
    "recurrence_plot",
    "cross_recurrence_plot",
    "joint_recurrence_plot",
    "multivariate_recurrence_plot",
]


def imaging_defaults(name):
    parameters = inspect.signature(getattr(fusiongaf, name)).parameters
    return {option: parameters[option].default for option in OPTIONS if option in parameters}


@pytest.mark.parametrize("name", ["fuse", "FusionTransformer"])
def test_full_signatures_have_every_option_with_its_default(name):
    assert imaging_defaults(name) == DEFAULTS


@pytest.mark.parametrize("name", ["Fusion", *SINGLE_FIELD])
def test_other_signatures_have_the_defaults(name):
    expected = DEFAULTS if name == "Fusion" else DEFAULTS | SINGLE_FIELD_DEFAULTS
    assert imaging_defaults(name).items() <= expected.items()


def test_the_single_field_transforms_take_the_options_of_fuse():
    spelled_out = {"x", "size", "fields", "n_bins", "strategy"}
    assert Options.__annotations__.keys() == inspect.signature(fuse).parameters.keys() - spelled_out


def test_the_config_and_the_table_of_fields_load_no_torch():
    script = "import sys, fusiongaf.options.imaging; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_is_checked_even_where_it_has_no_effect(name):
    with pytest.raises(ValueError) as caught:
        fuse(torch.randn(30), **{"fields": "gasf", name: -3})
    assert [option.name for option in as_message(caught.value).options] == [name]


def test_values_become_plain_and_survive_json():
    config = ImagingConfig(
        size=np.int64(8),
        fields=["rp"],
        threshold=np.float32(0.5),
        normalize=np.False_,
        sample_range=np.array([0, 1]),
    )
    stored = json.loads(json.dumps(config.as_dict()))
    assert ImagingConfig.from_options(stored | {"network": "cnn"}) == config


@pytest.mark.parametrize(
    ("options", "min_length", "max_size"),
    [
        ({}, 10, None),
        ({"fields": "gasf"}, 2, None),
        ({"resize": "paa"}, 20, 32),
        ({"resize": "paa", "fields": "gadf"}, 12, 40),
        ({"overlapping": True}, 20, 32),
        ({"fields": "mtf"}, 12, 40),
        ({"fields": ["mtf", "rp"], "time_delay": 6}, 14, 40),
    ],
    ids=str,
)
def test_the_shortest_length_and_largest_size_are_what_fuse_takes(options, min_length, max_size):
    config = ImagingConfig(size=12, **options)
    assert config.min_length == min_length
    assert config.max_size(40) == max_size
    assert fuse(torch.randn(min_length), **config.as_dict()).isfinite().all()
    with pytest.raises(ValueError, match=r"too short|cannot enlarge"):
        fuse(torch.randn(min_length - 1), **config.as_dict())


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("fields", "rp, mtf", ("rp", "mtf")),
        ("threshold", "none", None),
        ("threshold", "0.5", 0.5),
        ("threshold", "point", "point"),
    ],
)
def test_flags_are_parsed(name, text, value):
    assert OPTIONS[name].parse(text) == value


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_stays_in_its_range(name):
    image = fuse(torch.randn(8, 40), 16, fields=name)
    low, high = FIELDS[name].value_range
    assert low - 1e-5 <= image.min() < image.max() <= high + 1e-5
