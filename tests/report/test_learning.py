import io

import numpy as np
import pytest
from matplotlib import pyplot
from sklearn import metrics

from fusiongaf.report.learning import plot_confusion, plot_explanation, plot_history
from fusiongaf.report.scores import score_predictions


@pytest.fixture(autouse=True)
def _close():
    yield
    pyplot.close("all")


def test_scores_agree_with_scikit_learn_even_on_an_unseen_class():
    random, classes = np.random.default_rng(0), np.array(["a", "c", "d"])
    true, probabilities = random.choice(["a", "b", "c"], 50), random.random((50, 3)) * [1, 1, 0]
    scores, predicted = score_predictions(true, classes, probabilities), classes[probabilities.argmax(1)]
    assert scores["accuracy"] == metrics.accuracy_score(true, predicted)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    np.testing.assert_array_equal(scores["confusion"], metrics.confusion_matrix(true, predicted, labels=list("abcd")))


def test_labels_are_drawn_as_text():
    figure = plot_confusion([[3, 1], [0, 0]], [r"$\oops$", "$5 to $6"])
    figure.savefig(io.BytesIO())
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), [[0.75, 0.25], [0, 0]])


def test_the_curve_skips_epochs_that_were_not_scored():
    sparse = np.array([np.nan, 0.5, np.nan, 0.9])
    figure = plot_history({"loss": np.ones(4), "validation_loss": sparse, "validation_accuracy": sparse})
    assert [[line.get_xdata().tolist() for line in axes.lines] for axes in figure.axes] == [
        [[1, 2, 3, 4], [2, 4]],
        [[2, 4]],
    ]


def test_an_explanation_is_drawn_up_to_the_series_end():
    series = np.array([[0, 1, 2, np.nan], [3, 1, 0, np.nan]])
    figure = plot_explanation(series, series / 7, ["$x", r"$\y$"])
    figure.savefig(io.BytesIO())
    np.testing.assert_allclose(figure.axes[1].images[0].get_array(), [[3 / 7, 1 / 7, 0]])
    with pytest.raises(ValueError, match="its own shares"):
        plot_explanation(series, np.ones((5, 2, 4)))
