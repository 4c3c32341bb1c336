import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from fusiongaf.data import prepare, two_patterns
from fusiongaf.forest.forest import KINDS, Forest, Growth
from fusiongaf.forest.growing import grow
from fusiongaf.forest.intervals import _keep
from fusiongaf.forest.points import converted, point
from fusiongaf.forest.series import Inputs, Lines, Scaling
from fusiongaf.forest.trees import DETAIL, LENGTH, LINE, SPAN, START, Trees


def table(seed, count, width=6):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, width)).round(1).astype(np.float32)
    return X, (X[:, 0] + random.normal(size=count) > 0) + 1 * (X[:, 1] > 0.5), random.integers(3, size=count)


def shares(trees, X):
    forest = Forest("rf", Trees.join(trees), np.zeros((0, 0), np.float32), np.zeros(0, np.int32))
    return forest.vectors(Inputs(X[:, None], np.full(len(X), X.shape[1]), X.shape[1]))


@pytest.mark.parametrize("count", [20, 48, 150, 700])
def test_the_builder_gains_as_much_at_every_node_as_scikit_learn(count):
    X, labels, weights = table(count, count)
    candidates = np.array([[0, column] for column in range(6)], np.int32)
    lines = Lines.join((X[:, None], np.full(count, 6)))
    tree = grow(_keep, point, candidates, lines, labels, weights, np.random.default_rng(0))
    waiting = [(0, weights > 0)]
    while waiting:
        node, rows = waiting.pop()
        if (child := tree.children[node]) < 0:
            assert set(labels[rows]) == {~child}
            continue
        stump = DecisionTreeClassifier(criterion="entropy", max_depth=1).fit(X, labels, weights * rows).tree_
        bits = stump.impurity * stump.weighted_n_node_samples @ [1, -1, -1]
        assert tree.gains[node] == pytest.approx(bits * np.log(2), 1e-5, 1e-5)
        over = X[:, tree.tests[node, START]].astype(float) > tree.thresholds[node]
        waiting += [(child, rows & ~over), (child + 1, rows & over)]


def test_converted_trees_predict_as_scikit_learn_does():
    X, labels, weights = table(0, 300)
    fitted = [DecisionTreeClassifier(max_depth=depth).fit(X, labels, weights) for depth in (1, 4, None)]
    new = table(1, 200)[0]
    expected = np.mean([tree.predict_proba(new) for tree in fitted], axis=0)
    np.testing.assert_allclose(shares([converted(tree) for tree in fitted], new), expected)


@pytest.fixture(scope="module")
def patterns():
    series = prepare(two_patterns(40, 100))
    return Scaling.learn(series).apply(series.X, series.lengths), np.arange(40) % 4


@pytest.mark.parametrize("name", KINDS)
def test_a_tree_knows_its_own_series_and_votes_out_of_bag_on_no_other(patterns, name):
    inputs, _ = patterns
    labels = np.random.default_rng(0).permutation(40) // 2
    forest, held_out = Forest.grow(name, inputs, labels, Growth(1), np.random.default_rng(0))
    vectors, seen = forest.vectors(inputs), (held_out == 1 / 20).all(axis=1)
    assert 20 <= seen.sum() <= 31
    assert (vectors[seen].argmax(axis=1) == labels[seen]).all()
    np.testing.assert_array_equal(vectors[~seen], held_out[~seen])


def test_drcif_draws_the_papers_intervals(patterns, monkeypatch):
    inputs, labels = patterns
    monkeypatch.setattr("fusiongaf.forest.intervals.grow", lambda propose, measure, candidates, *_: candidates)
    draw = KINDS["drcif"].grower(KINDS["drcif"].lines(inputs), labels, 15)
    trees = np.array([draw(None, np.random.default_rng(seed)) for seed in range(100)])
    assert np.bincount(trees[0, :, LINE]).tolist() == [70, 70, 60]  # 4 + ⌊√length / 3⌋ for 100, 99 and 64 samples
    assert {len(set(tree[:, DETAIL])) for tree in trees} == {10} and set(trees[..., DETAIL].flat) == set(range(29))
    start, length, span = (trees[..., column] for column in (START, LENGTH, SPAN))
    assert (length.min(), (length / span).max(), start.min(), (start + length - span).max()) == (3, 0.5, 0, 0)


def test_class_vectors_follow_each_series_at_its_own_length():
    inputs = Inputs(np.array([[[1, 2, 3]], [[4, 0, 0]]], np.float32), np.array([3, 1]), 3, np.array([[7, 8], [9, 6]]))
    values, lengths = inputs.appended()
    assert values.tolist() == [[[1, 2, 3, 7, 8]], [[4, 9, 6, 0, 0]]] and lengths.tolist() == [5, 3]
