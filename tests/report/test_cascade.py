from dataclasses import replace

import numpy as np
import pytest

from fusiongaf import CascadeForestClassifier, DrCIFClassifier, ProximityForestClassifier
from fusiongaf.data import motions, two_patterns
from fusiongaf.report.cascade import plot_embedding, plot_heat_map, plot_importances, plot_layers
from tests.report.helpers import draw, pictures, texts

# Text that Matplotlib would fail to set as a formula, or would leave out of a legend.
LABELS = [r"$\bad$", "_hidden", "b", "c"]
CHANNELS = [r"$\x$", "y", "z"]
DATA = replace(motions(16, 24), y=np.tile(LABELS, 4), channels=CHANNELS)


@pytest.fixture(scope="module")
def model():
    cascade = CascadeForestClassifier(n_estimators=5, max_layers=2, patience=None, random_state=0)
    return cascade.fit(DATA)


def points_by_class(axes):
    return [len(points.get_offsets()) for points in axes.collections]


def test_layers(model):
    layer, *forests, last_kept = plot_layers(model).axes[0].lines
    np.testing.assert_array_equal(layer.get_ydata(), model.layer_scores_)
    assert [line.get_label() for line in forests] == list(model.forests)
    assert last_kept.get_xdata()[0] == 2


def test_the_embedding_has_every_series_in_both_panels(model):
    figure = draw(plot_embedding(model, DATA))
    assert [points_by_class(axes) for axes in figure.axes] == [[4, 4, 4, 4]] * 2
    assert texts(figure.legends[0].get_texts()) == LABELS


def test_the_embedding_takes_a_few_series_of_unequal_length_with_no_labels(model):
    figure = plot_embedding(model, [DATA.X[0], DATA.X[1, :, :9]])
    assert sum(points_by_class(figure.axes[1])) == 2


def test_the_heat_map_groups_the_class_vectors_by_class(model):
    figure = draw(plot_heat_map(model, DATA.X, DATA.y))
    second_class = pictures(figure)[0][:, 4:8].T
    np.testing.assert_array_equal(second_class, model.transform(DATA)[1::4])
    assert texts(figure.axes[0].get_xticklabels()) == LABELS
    with pytest.raises(ValueError, match="16 series came with 3 labels"):
        plot_heat_map(model, DATA.X, DATA.y[:3])


def test_importances_have_a_row_for_each_channel(model):
    figure = draw(plot_importances(model))
    np.testing.assert_array_equal(pictures(figure)[1], model.time_importances_["intervals"])
    assert texts(figure.axes[0].get_yticklabels()) == CHANNELS


def test_importances_show_only_the_forests_that_have_them():
    figure = plot_importances(DrCIFClassifier(3).fit(two_patterns(8)))
    assert [axes.get_title() for axes in figure.axes] == ["intervals"]
    with pytest.raises(ValueError, match="no shapelet or interval forest"):
        plot_importances(ProximityForestClassifier(1).fit(DATA))
