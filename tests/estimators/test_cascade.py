"""What is particular to the cascade: its layers, when it stops, and its variants."""

from concurrent.futures import CancelledError
from threading import Event

import numpy as np
import pytest
from matplotlib import pyplot

from fusiongaf import CascadeForestClassifier, load, load_model
from fusiongaf.data import motions, two_patterns
from fusiongaf.forest.cascade import Cascade


def small_cascade(**options):
    return CascadeForestClassifier(n_estimators=10, n_jobs=1, random_state=0).set_params(**options)


def test_shuffled_labels_score_at_chance_at_every_layer():
    data = two_patterns(240, 24)
    shuffled = np.random.default_rng(0).permutation(data.y)
    model = small_cascade(n_estimators=15, max_layers=4, patience=None).fit(data.X, shuffled)

    # Chance is 0.25, with a standard error of 0.028. If a class vector came from trees that had
    # seen its series, the next layer would score 1.
    assert model.forest_scores_.shape == (4, 4)
    np.testing.assert_allclose(model.forest_scores_, 0.25, atol=0.09)
    np.testing.assert_allclose(model.layer_scores_, 0.25, atol=0.09)
    assert small_cascade(n_estimators=15).fit(data).layer_scores_[0] > 0.7


@pytest.mark.parametrize(
    ("n_correct_by_layer", "options", "n_fitted", "n_kept"),
    [
        ([5, 6, 6, 5, 9], {}, 4, 2),
        ([5, 4, 6, 5, 7, 7, 7, 9], {}, 7, 5),
        ([5, 4, 6], {"patience": 1}, 2, 1),
        ([5, 10, 10], {}, 2, 2),
        ([5, 6, 7, 8], {"max_layers": 3}, 3, 3),
        ([10, 4, 3, 2, 1], {"max_layers": 4, "patience": None}, 4, 4),
    ],
)
def test_fitting_stops_and_keeps_the_layers_up_to_the_best(
    monkeypatch, n_correct_by_layer, options, n_fitted, n_kept
):
    def scripted_layers(cascade, series, labels, **_):
        for depth, n_correct in enumerate(n_correct_by_layer):
            cascade.layers.append(depth)
            predicted = np.where(np.arange(10) < n_correct, labels, 1 - labels)
            yield np.eye(2)[predicted][:, None]

    monkeypatch.setattr(Cascade, "fit_layers", scripted_layers)
    model = small_cascade(**options).fit(np.zeros((10, 4)), np.arange(10) % 2)

    assert model.layer_scores_.tolist() == [count / 10 for count in n_correct_by_layer[:n_fitted]]
    assert model.n_layers_ == n_kept
    assert model.cascade_.layers == list(range(n_kept))


def test_class_weights_count_in_the_layers_scores(monkeypatch):
    def always_class_0(cascade, series, labels, **_):
        yield np.tile([1.0, 0.0], (10, 1, 1))

    monkeypatch.setattr(Cascade, "fit_layers", always_class_0)
    model = small_cascade(class_weight="balanced").fit(np.zeros((10, 4)), [0] * 9 + [1])
    assert model.layer_scores_ == pytest.approx([0.5])


@pytest.mark.parametrize(
    "options",
    [
        {"forests": ["rf", "crf", "rsf", "pf"]},
        {"forests": ["rsf", "rsf", "drcif", "drcif"]},
        {"forests": ["crf", "rsf", "drcif"]},
        {"append_series": False},
    ],
)
def test_variants_and_ablations(options, tmp_path):
    fitted = small_cascade(max_layers=2, patience=None, **options).fit(motions(40, 32))
    fitted.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    new = motions(40, 32, seed=1)
    class_vectors = model.transform(new).reshape(40, len(model.forests), 4)

    assert model.score(new) >= 0.85
    assert len(set(model.get_feature_names_out())) == class_vectors[0].size
    np.testing.assert_allclose(class_vectors.sum(axis=2), 1)
    np.testing.assert_allclose(class_vectors.mean(axis=1), model.predict_proba(new))
    # Two forests of the same kind must not be copies of each other.
    assert (class_vectors[:, 0] != class_vectors[:, 1]).any()


def test_length_alone_can_separate_classes():
    series = [np.zeros(length) for length in (20, 21, 22, 40, 41, 42) * 3]
    model = small_cascade().fit(series, [len(x) > 30 for x in series])
    assert model.predict([np.zeros(19), np.zeros(50)]).tolist() == [False, True]


def test_learns_a_real_set(ucr):
    data = load(ucr / "GunPoint.zip")
    assert small_cascade(n_estimators=50).fit(data.train).score(data.test) >= 0.95


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("forests", "rf"),
        ("forests", []),
        ("forests", ["rf", "oak"]),
        ("forests", None),
        ("n_estimators", 0),
        ("n_estimators", 2.5),
        ("n_shapelets", 0),
        ("max_layers", 0),
        ("patience", 0),
        ("n_jobs", 0),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=name):
        small_cascade(**{name: value}).fit(motions(8, 16))


def test_a_fit_that_is_told_to_stop_leaves_the_model_unfitted():
    stop = Event()
    stop.set()
    model = small_cascade()
    with pytest.raises(CancelledError):
        model.fit(motions(8, 16), stop=stop)
    assert not hasattr(model, "cascade_")


def test_progress_is_shown_only_when_asked(capsys):
    small_cascade().fit(motions(8, 16))
    assert "layer" not in "".join(capsys.readouterr())

    small_cascade(verbose=True, max_layers=2, patience=None).fit(motions(8, 16))
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "layer 2" in printed.err
    assert "40/40" in printed.err
    assert "out-of-bag accuracy" in printed.err


def test_the_run_summary_plots_the_score_of_each_layer():
    model = small_cascade(max_layers=2, patience=None).fit(motions(8, 16))
    figure = model.run_summary().plot_learning_curve()
    curves = [list(line.get_ydata()) for line in figure.axes[0].lines]
    pyplot.close(figure)
    assert model.layer_scores_.tolist() in curves
