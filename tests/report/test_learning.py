from itertools import pairwise

import numpy as np
import pytest
from sklearn import metrics

from fusiongaf.report.learning import plot_confusion, plot_explanation, plot_history
from fusiongaf.report.scores import score_predictions
from tests.report.helpers import draw, pictures, texts


def test_scores_agree_with_scikit_learn_even_on_an_unseen_class():
    random = np.random.default_rng(0)
    classes = np.array(["a", "c", "d"])
    true = random.choice(["a", "b", "c"], 50)
    probabilities = random.random((50, 3)) * [1, 1, 0]
    predicted = classes[probabilities.argmax(axis=1)]

    scores = score_predictions(true, classes, probabilities)
    assert scores["accuracy"] == metrics.accuracy_score(true, predicted)
    assert scores["macro_f1"] == pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    expected = metrics.confusion_matrix(true, predicted, labels=["a", "b", "c", "d"])
    np.testing.assert_array_equal(scores["confusion"], expected)


def test_confusions_are_shares_of_the_true_class_and_labels_stay_text():
    figure = draw(plot_confusion([[3, 1], [0, 0]], [r"$\oops$", "$5 to $6"]))
    np.testing.assert_array_equal(pictures(figure)[0], [[0.75, 0.25], [0, 0]])
    assert texts(figure.axes[0].get_yticklabels()) == [r"$\oops$", "$5 to $6"]


@pytest.mark.parametrize("n_classes", [3, 200])
def test_every_class_has_a_label_that_can_be_read(n_classes):
    classes = [f"bearing fault at ${index}" for index in range(n_classes)]
    figure = draw(plot_confusion(np.eye(n_classes, dtype=int), classes))
    axes = figure.axes[0]
    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert texts(labels) == classes
        boxes = [label.get_window_extent() for label in labels]
        assert not any(first.overlaps(second) for first, second in pairwise(boxes))
        assert all(figure.bbox.contains(*box.min) for box in boxes)


def test_long_labels_are_shortened_and_stay_distinct():
    classes = [f"{'a' * 100}{middle}{'z' * 100}" for middle in "123"]
    labels = texts(plot_confusion(np.eye(3), classes).axes[0].get_yticklabels())
    assert len(set(labels)) == 3
    assert max(map(len, labels)) <= 40


def test_the_curve_skips_epochs_that_were_not_scored():
    sparse = np.array([np.nan, 0.5, np.nan, 0.9])
    history = {"loss": np.ones(4), "validation_loss": sparse, "validation_accuracy": sparse}
    loss, accuracy = plot_history(history).axes
    assert [line.get_xdata().tolist() for line in loss.lines] == [[1, 2, 3, 4], [2, 4]]
    assert [line.get_xdata().tolist() for line in accuracy.lines] == [[2, 4]]


def test_an_explanation_is_drawn_up_to_the_series_end():
    series = np.array([[0, 1, 2, np.nan], [3, 1, 0, np.nan]])
    figure = draw(plot_explanation(series, series / 7, ["$x", r"$\y$"]))
    np.testing.assert_allclose(pictures(figure)[1], [[3 / 7, 1 / 7, 0]])
    assert [axes.get_ylabel() for axes in figure.axes[:2]] == ["$x", r"$\y$"]
    with pytest.raises(ValueError, match="its own shares"):
        plot_explanation(series, np.ones((5, 2, 4)))
