"""What the tests of training share."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from fusiongaf import FusionClassifier, Split
from fusiongaf.training import trainer


def small_classifier(**options):
    """A classifier that fits in a moment. It stays on the CPU, where results are exact."""
    defaults = {"network": "cnn", "size": 8, "epochs": 3, "random_state": 0, "device": "cpu"}
    return FusionClassifier(**defaults | options)


def spectra(seed):
    """Nearly identical curves, whose two classes differ by a slight shift."""
    y = np.arange(40) % 2
    noise = np.random.default_rng(seed).normal(0, 0.005, (40, 100))
    X = np.sin(np.linspace(0, 12, 100) + 0.08 * y[:, None]) + noise
    return Split(X[:, None], y)


@contextmanager
def interrupted_after(steps):
    """A `fit` with a checkpoint saves after each step, and gets Ctrl-C after that many."""
    save = trainer.Trainer._save

    def save_and_stop(self, path):
        save(self, path)
        if self.step == steps:
            raise KeyboardInterrupt

    with (
        mock.patch.object(trainer, "_SAVE_EVERY", -1e9),
        mock.patch.object(trainer.Trainer, "_save", save_and_stop),
        pytest.raises(KeyboardInterrupt),
    ):
        yield
