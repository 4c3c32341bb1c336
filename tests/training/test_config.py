import inspect

import numpy as np
import pytest

from fusiongaf import FusionClassifier, FusionModule
from fusiongaf.options.imaging import OPTIONS
from fusiongaf.options.messages import as_message
from fusiongaf.training.config import resolve_config


@pytest.mark.parametrize(
    ("n_channels", "expected"),
    [(1, ("densenet121", 4, None, 1e-4)), (9, ("cnn-mha", 2, "point", 5e-4))],
)
def test_the_paper_s_recipe(n_channels, expected):
    config = resolve_config("auto", n_channels, 2, recipe="paper")
    assert (config.network, config.time_delay, config.threshold, config.learning_rate) == expected
    assert config.dimension == 3
    assert config.augment == 0
    assert config.weight_decay == 0
    assert not config.levels
    assert not config.antialias
    assert config.lr_factor(0, 100) == 1


def test_the_tuned_recipe_warms_up_and_budgets_in_steps():
    config = resolve_config("auto", 1, 2)
    factors = np.array([config.lr_factor(step, 100) for step in range(100)])
    assert factors.argmax() == 9
    assert factors[9] == 1
    assert factors[54] == pytest.approx(0.5, abs=0.01)
    assert 0 < factors[-1] < 1e-3
    assert config.default_epochs(1) == 1500
    assert config.default_epochs(232) == 20


@pytest.mark.parametrize(
    ("length", "embedding"), [(100, (3, 4)), (12, (3, 2)), (8, (3, 1)), (3, (2, 1)), (2, (1, 4))]
)
def test_the_embedding_shrinks_to_fit(length, embedding):
    config = resolve_config("cnn", 1, 2, length=length)
    assert (config.dimension, config.time_delay) == embedding


def test_the_classifier_and_the_module_take_every_imaging_option():
    assert OPTIONS.keys() <= inspect.signature(FusionClassifier).parameters.keys()
    options = {"norm": "l1", "normalize": False, "n_bins": 3, "strategy": "uniform"}
    assert options.items() <= FusionModule("cnn", 1, 2, **options).model.config.imaging.items()
    assert options.items() <= FusionClassifier(**options).resolve_params(1, 100).items()
    with pytest.raises(TypeError, match="n_bin"):
        FusionModule("cnn", 1, 2, n_bin=3)


@pytest.mark.parametrize(
    "options",
    [{"crop": 32}, {"augment": 6}, {"learning_rate": -1}, {"levels": 1}, {"n_bins": -3}],
    ids=str,
)
def test_an_error_carries_its_option(options):
    with pytest.raises(ValueError) as caught:
        resolve_config("cnn", 1, 2, **options)
    assert as_message(caught.value).options[0].name in options
