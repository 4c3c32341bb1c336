import io

import numpy as np
import pytest
import torch
from matplotlib import pyplot

from fusiongaf import plot_fields, plot_gallery
from fusiongaf.data import motions


@pytest.fixture(autouse=True)
def _close():
    yield
    pyplot.close("all")


def pictures(figure):
    return [np.asarray(image.get_array()) for axes in figure.axes for image in axes.images]


def test_a_series_beside_its_fields():
    figure = plot_fields(torch.arange(20.0), 12, threshold=0)
    assert [axes.get_title() for axes in figure.axes] == ["Series", "GASF", "GADF", "RP", "Fusion"]
    *fields, fusion = pictures(figure)
    np.testing.assert_array_equal(np.stack(fields, -1), fusion)
    np.testing.assert_array_equal(fields[2], 255 * (1 - np.eye(12)[::-1]))  # black, from bottom left to top right


def test_a_gallery_has_a_row_for_each_class():
    split = motions(7, 32)
    figure = plot_gallery(split, size=8, per_class=2, channel=1)
    assert [axes.get_ylabel() for axes in figure.axes[::3]] == ["rest", "run", "walk", "wave"]
    assert len(pictures(figure)) == 7
    np.testing.assert_array_equal(pictures(figure)[0], pictures(plot_fields(split.X[0, 1], 8))[-1])


def test_labels_are_not_read_as_formulas():
    figure = plot_gallery([np.arange(12), np.arange(15)], [r"$\nonsense$", "b"], 4, fields=["gasf", "mtf"])
    figure.savefig(io.BytesIO())
    assert pictures(figure)[0].shape == (4, 8)
