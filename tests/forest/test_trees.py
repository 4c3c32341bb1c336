"""The tree builder and the tree layout, against scikit-learn; and what each forest draws."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from fusiongaf.data import prepare, two_patterns
from fusiongaf.forest import intervals
from fusiongaf.forest.attributes import ATTRIBUTE
from fusiongaf.forest.builder import build_tree
from fusiongaf.forest.forest import SPLITTERS, Forest, ForestConfig
from fusiongaf.forest.inputs import ChannelScaler, LayerInput, Signals
from fusiongaf.forest.points import from_scikit_learn, point_value
from fusiongaf.forest.trees import LENGTH, SIGNAL, SOURCE_LENGTH, START, Trees
from fusiongaf.forest.workers import make_flag

N_COLUMNS = 6


def random_table(seed, n_rows):
    """Values with many ties, noisy labels of three classes, and sample weights."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, N_COLUMNS)).round(1).astype(np.float32)
    labels = (X[:, 0] + rng.normal(size=n_rows) > 0).astype(int) + (X[:, 1] > 0.5)
    weights = rng.integers(3, size=n_rows)
    return X, labels, weights


@pytest.fixture(scope="module")
def patterns():
    split = two_patterns(40, 100)
    series = prepare(split)
    return ChannelScaler.fit(split, train_length=100).transform(series.X, series.lengths)


@pytest.mark.parametrize("n_rows", [20, 48, 150, 700])
def test_the_builder_gains_as_much_at_every_node_as_scikit_learn(n_rows):
    X, labels, weights = random_table(seed=n_rows, n_rows=n_rows)
    tree = build_tree(
        draw_candidates=intervals.keep_candidates,
        compute_feature=point_value,
        candidates=np.array([[0, column] for column in range(N_COLUMNS)], np.int32),
        signals=Signals.concatenate((X[:, None], np.full(n_rows, N_COLUMNS))),
        labels=labels,
        weights=weights,
        rng=np.random.default_rng(0),
        cancelled=make_flag(),
    )

    pending = [(0, weights > 0)]
    while pending:
        node, in_node = pending.pop()
        first_child = tree.children[node]
        if first_child < 0:
            assert set(labels[in_node]) == {~first_child}
            continue

        stump = DecisionTreeClassifier(criterion="entropy", max_depth=1)
        stump.fit(X, labels, sample_weight=weights * in_node)
        parent, left, right = stump.tree_.impurity * stump.tree_.weighted_n_node_samples
        gain_in_nats = (parent - left - right) * np.log(2)
        assert tree.gains[node] == pytest.approx(gain_in_nats, rel=1e-5, abs=1e-5)

        goes_right = X[:, tree.features[node, START]].astype(float) > tree.thresholds[node]
        pending.append((first_child, in_node & ~goes_right))
        pending.append((first_child + 1, in_node & goes_right))


def test_converted_trees_predict_as_scikit_learn_does():
    X, labels, weights = random_table(seed=0, n_rows=300)
    new, _, _ = random_table(seed=1, n_rows=200)
    classifiers = [
        DecisionTreeClassifier(max_depth=depth).fit(X, labels, sample_weight=weights)
        for depth in (1, 4, None)
    ]
    forest = Forest(
        name="rf",
        trees=Trees.concatenate([from_scikit_learn(classifier) for classifier in classifiers]),
        references=np.zeros((0, 0), np.float32),
        reference_lengths=np.zeros(0, np.int32),
    )
    inputs = LayerInput(new[:, None], lengths=np.full(200, N_COLUMNS), train_length=N_COLUMNS)

    expected = np.mean([classifier.predict_proba(new) for classifier in classifiers], axis=0)
    np.testing.assert_allclose(forest.predict_proba(inputs), expected)


@pytest.mark.parametrize("name", SPLITTERS)
def test_a_tree_fits_its_own_sample_and_votes_out_of_bag_only_on_the_rest(patterns, name):
    labels = np.random.default_rng(0).permutation(40) // 2
    config = ForestConfig(n_estimators=1)
    forest, out_of_bag = Forest.fit(name, patterns, labels, config, np.random.default_rng(0))
    probabilities = forest.predict_proba(patterns)

    # A series that the only tree saw has no out-of-bag vote, so its vector is uniform.
    in_bag = (out_of_bag == 1 / 20).all(axis=1)
    assert 20 <= in_bag.sum() <= 31
    assert (probabilities[in_bag].argmax(axis=1) == labels[in_bag]).all()
    np.testing.assert_array_equal(probabilities[~in_bag], out_of_bag[~in_bag])


def test_drcif_draws_the_intervals_that_its_paper_describes(patterns, monkeypatch):
    monkeypatch.setattr(intervals, "build_tree", lambda candidates, **_: candidates)
    splitter = SPLITTERS["drcif"]
    draw = splitter.tree_builder(splitter.signals(patterns), np.arange(40) % 4, n_shapelets=15)
    candidates = np.array([draw(None, np.random.default_rng(seed), None) for seed in range(100)])

    # Ten attributes of 4 + ⌊√length / 3⌋ intervals, for lengths of 100, 99 and 64.
    assert np.bincount(candidates[0, :, SIGNAL]).tolist() == [70, 70, 60]
    attributes = candidates[..., ATTRIBUTE]
    assert {len(set(of_one_tree)) for of_one_tree in attributes} == {10}
    assert set(attributes.flat) == set(range(29))

    starts = candidates[..., START]
    lengths = candidates[..., LENGTH]
    source_lengths = candidates[..., SOURCE_LENGTH]
    assert lengths.min() == 3
    assert (lengths / source_lengths).max() == 0.5
    assert starts.min() == 0
    assert (starts + lengths - source_lengths).max() == 0


def test_class_vectors_follow_each_series_at_its_own_length():
    inputs = LayerInput(
        series=np.array([[[1, 2, 3]], [[4, 0, 0]]], np.float32),
        lengths=np.array([3, 1]),
        train_length=3,
        class_vectors=np.array([[7, 8], [9, 6]]),
    )
    values, lengths = inputs.with_class_vectors()
    assert values.tolist() == [[[1, 2, 3, 7, 8]], [[4, 9, 6, 0, 0]]]
    assert lengths.tolist() == [5, 3]
