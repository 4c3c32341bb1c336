import numpy as np
import pytest

from fusiongaf.data import Split, hold_out, load, make_folds


def test_each_class_gives_its_share():
    y = np.random.default_rng(0).permutation(["a"] * 50 + ["b"] * 10 + ["c"] * 2)
    part = hold_out(y, random_state=0)
    assert sorted(y[part.test]) == ["a"] * 10 + ["b"] * 2 + ["c"]
    assert sorted([*part.train, *part.test]) == list(range(62))
    assert (
        part.test.tolist()
        == hold_out(y, random_state=0).test.tolist()
        != hold_out(y, random_state=1).test.tolist()
    )


def test_a_class_of_one_stays_in_training_and_is_named():
    with pytest.warns(UserWarning, match="held-out series have none of class rare"):
        part = hold_out(["a", "a", "rare"], random_state=np.random.RandomState(0))
    assert part.missing_from_train == []
    assert part.missing_from_test == ["rare"]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("one_class_a_group", [False, True])
def test_groups_stay_whole(seed, one_class_a_group):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 21, 600)
    y = groups % 3 if one_class_a_group else random.integers(0, 3, 600)
    part = hold_out(y, groups=groups, random_state=seed)
    assert not set(groups[part.train]) & set(groups[part.test])
    assert set(y[part.train]) == set(y[part.test]) == {0, 1, 2}
    assert len(part.train) + len(part.test) == 600
    assert 0.12 < len(part.test) / 600 < 0.28


@pytest.mark.parametrize("seed", range(20))
def test_no_row_is_on_both_sides(tmp_path, seed):
    random = np.random.default_rng(seed)
    window = int(random.integers(2, 40))
    step = int(random.integers(1, 40))
    np.savez(tmp_path / "a.npz", X=np.arange(4000), y=np.arange(4000) // 500 % 2)
    split = load(tmp_path / "a.npz", window=window, step=step).train
    split = split[random.permutation(len(split))]
    part = hold_out(split, random_state=seed)
    held = set(split[part.test].X.ravel())
    clear = [index for index, series in enumerate(split.X) if not held & set(series.ravel())]
    assert part.train.tolist() == clear
    assert 0.14 < len(part.test) / len(split) < 0.26
    assert (np.diff(np.sort(split.starts[part.test])) > step).sum() < 5
    assert "blocks of time" in part.method


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": [1, 1, 2, 2], "groups": [7] * 4}, "all series are in group 7"),
        ({"data": [1, 1, 2, 2], "groups": [7, 8]}, "groups of shape"),
        ({"data": [1, 2, 3]}, "every class has one series"),
        ({"data": [1]}, "cannot hold out"),
        ({"data": [1, 1], "fraction": 20}, "between 0 and 1"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        hold_out(**arguments)


def windows_of_row_numbers(path, **arrays):
    np.savez(path, X=np.arange(4000), y=np.arange(4000) // 1000 % 2, **arrays)
    return load(path, window=40, step=10).train


@pytest.mark.parametrize(
    ("groups", "by", "count"),
    [
        ({"groups": np.arange(4000) // 250}, "groups", 5),
        ({"groups": np.arange(4000) // 2000}, "groups", 2),
        ({"groups": np.arange(4000) // 1000 % 2}, "time", 5),
        ({}, "time", 5),
    ],
)
def test_folds_share_no_group_or_no_row(tmp_path, groups, by, count):
    split = windows_of_row_numbers(tmp_path / "a.npz", **groups)
    folds = make_folds(split, random_state=0)
    assert folds.by == by
    assert len(folds.pairs) == count
    assert sorted(np.concatenate([test for _, test in folds.pairs])) == list(range(len(split)))
    for train, test in folds.pairs:
        assert not set(split[train].X.ravel()) & set(split[test].X.ravel())
        assert set(split.y[train]) == set(split.y[test]) == {0, 1}
        assert by != "groups" or not set(split.groups[train]) & set(split.groups[test])


def test_folds_of_whole_series_keep_the_classes_shares():
    split = Split(np.zeros((25, 1, 4)), np.array(["a"] * 20 + ["b"] * 5))
    for _, test in make_folds(split, random_state=0).pairs:
        assert sorted(split.y[test]) == ["a"] * 4 + ["b"]
