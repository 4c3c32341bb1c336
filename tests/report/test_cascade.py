from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot

from fusiongaf import CascadeForestClassifier, DrCIFClassifier, ProximityForestClassifier
from fusiongaf.data import motions, two_patterns
from fusiongaf.report.cascade import plot_embedding, plot_heat_map, plot_importances, plot_layers

# Text that matplotlib would fail to set as a formula, or would leave out of a legend.
LABELS, CHANNELS = np.array([r"$\bad$", "_hidden", "b", "c"]), [r"$\x$", "y", "z"]
DATA = replace(motions(16, 24), y=LABELS[np.arange(16) % 4], channels=CHANNELS)


@pytest.fixture(scope="module")
def model():
    yield CascadeForestClassifier(n_estimators=5, max_layers=2, patience=None, random_state=0).fit(DATA)
    pyplot.close("all")


def texts(figure, labels):
    figure.canvas.draw()
    return [label.get_text() for label in labels]


def test_layers(model):
    layer, *forests, kept = plot_layers(model).axes[0].lines
    np.testing.assert_array_equal(layer.get_ydata(), model.layer_scores_)
    assert [line.get_label() for line in forests] == list(model.forests) and kept.get_xdata()[0] == 2


def test_embedding_has_every_series_in_both_panels(model):
    figure = plot_embedding(model, DATA)
    assert [[len(dots.get_offsets()) for dots in axes.collections] for axes in figure.axes] == [[4] * 4] * 2
    assert texts(figure, figure.legends[0].get_texts()) == LABELS.tolist()


def test_embedding_takes_a_few_series_of_unequal_length_with_no_labels(model):
    figure = plot_embedding(model, [DATA.X[0], DATA.X[1, :, :9]])
    assert sum(len(dots.get_offsets()) for dots in figure.axes[1].collections) == 2


def test_heat_map_groups_the_class_vectors_by_class(model):
    figure = plot_heat_map(model, DATA.X, DATA.y)
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array()[:, 4:8].T, model.transform(DATA)[1::4])
    assert texts(figure, figure.axes[0].get_xticklabels()) == LABELS.tolist()
    with pytest.raises(ValueError, match="16 series came with 3 labels"):
        plot_heat_map(model, DATA.X, DATA.y[:3])


def test_importances(model):
    figure = plot_importances(model)
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array(), model.time_importances_["intervals"])
    assert texts(figure, figure.axes[0].get_yticklabels()) == CHANNELS
    assert [axes.get_title() for axes in plot_importances(DrCIFClassifier(3).fit(two_patterns(8))).axes] == [
        "intervals"
    ]
    with pytest.raises(ValueError, match="no shapelet or interval forest"):
        plot_importances(ProximityForestClassifier(1).fit(DATA))
