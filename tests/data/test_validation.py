import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import Split, encode_labels, load, motions, prepare, two_patterns

NAN = np.nan


def test_gaps_are_filled_and_padding_is_not():
    X = np.array(
        [[[NAN, 1, NAN, 5, NAN], [1, 2, 3, NAN, NAN]], [[1, 2, 3, 4, 5], [0, NAN, NAN, 3, 4]]]
    )
    before = X.copy()
    prepared = prepare(X)
    assert_array_equal(
        prepared.X, [[[1, 1, 3, 5, NAN], [1, 2, 3, 3, NAN]], [[1, 2, 3, 4, 5], [0, 1, 2, 3, 4]]]
    )
    assert prepared.lengths.tolist() == [4, 5]
    assert prepared.filled == 5
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    "X",
    [
        [[1, 2, 3], [4, 5]],
        (np.array([[1, 2, 3]]), np.array([[4, 5]])),
        np.array([[1, 2, 3], [4, 5]], object),
        [[1, 2, 3], [4, 5, None]],
        np.ma.masked_equal([[1, 2, 3], [4, 5, -9999]], -9999),
        np.asfortranarray([[1, 2, 3], [4, 5, NAN]]),
        Split(np.array([[[1, 2, 3]], [[4, 5, NAN]]])),
    ],
)
def test_every_kind_of_x(X):
    prepared = prepare(X)
    assert_array_equal(prepared.X, [[[1, 2, 3]], [[4, 5, NAN]]])
    assert prepared.lengths.tolist() == [3, 2]
    assert prepared.filled == 0
    assert prepared.X.flags.c_contiguous


def test_precision_is_kept_and_nothing_is_copied_needlessly():
    X = np.ones((2, 3, 4), np.float32)
    assert prepare(X).X is X
    assert prepare([[101325.001, 2**24 + 1]]).X.tolist() == [[[101325.001, 2**24 + 1]]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2, 3], "Reshape your data"),
        (np.zeros((1, 2, 3, 4)), "expected series of shape"),
        (np.zeros((0, 5)), "at least one series"),
        ([[1, 2], []], "series 1 is all NaN"),
        ([[1, 2], [3, np.inf]], "series 1 holds infinity"),
        ([[[1, 2], [NAN, NAN]]], "series 0 is all NaN in channel_1"),
        ([np.ones((5, 2)), np.ones((7, 2))], "time last"),
        ([["a", "b"]], "must hold numbers"),
        ([[1j, 2]], "Complex data"),
    ],
)
def test_bad_x(X, message):
    with pytest.raises(ValueError, match=message):
        prepare(X)


@pytest.mark.parametrize(
    "y", [["b", "a", "b"], [7, -1, 7], [True, False, True], np.array(["b", "a", "b"], object)]
)
def test_labels_round_trip(y):
    classes, codes = encode_labels(y)
    assert codes.tolist() == [1, 0, 1]
    assert classes[codes].tolist() == list(y)
    assert encode_labels(y[:1], classes)[1].tolist() == [1]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "no labels"),
        ([1, NAN], "series 1 is missing"),
        (["a", None], "series 1 is missing"),
        (np.array(["a", 1], object), "all text or all numbers"),
        ([[0, 1], [1, 0]], "one label for each series"),
        ([1, 3], r"labels \[3\] are not among"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y, np.array([1, 2]))


def test_parts_of_a_split():
    split = motions(10, 16)
    assert [len(chunk) for chunk in split.chunks(4)] == [4, 4, 2]
    part = split[split.y == "run"].with_channels(["z", "x"])
    assert_array_equal(part.X, split.X[[2, 6]][:, [2, 0]])
    with pytest.raises(ValueError, match="no channel 'w'"):
        split.with_channels(["w"])


@pytest.mark.parametrize(
    ("generate", "name"), [(two_patterns, "generated-patterns"), (motions, "Generated-Motions")]
)
def test_generated_sets_are_seeded(generate, name):
    data = load(name)
    assert_array_equal(data.train.X, generate(seed=0).X)
    assert not np.array_equal(data.train.X, data.test.X)
    assert generate(7, 17).shape[::2] == (7, 17)


def test_generated_labels_describe_the_series():
    patterns = two_patterns(40, 50)
    for series, label in zip(patterns.X[:, 0], patterns.y, strict=True):
        assert label == "-".join(
            "up" if half[np.abs(half) == 5][0] < 0 else "down" for half in np.split(series, 2)
        )
    train = motions(seed=0)
    test = motions(seed=1)
    distances = np.linalg.norm(test.X.std(axis=2)[:, None] - train.X.std(axis=2), axis=2)
    assert_array_equal(train.y[distances.argmin(axis=1)], test.y)
