"""Out-of-bag votes come only from trees that saw nothing of a series' group or stretch."""

import numpy as np
import pytest

from fusiongaf import CascadeForestClassifier, load
from fusiongaf.data import Split, two_patterns
from fusiongaf.forest.sampling import Sampler

WINDOW = 16
N_TREES = 10


def noise_windows(folder, row_labels, step=2):
    """Windows of one recording of noise."""
    readings = np.random.default_rng(0).normal(size=(len(row_labels), 1))
    np.savez(folder / "recording.npz", X=readings, y=row_labels)
    return load(folder / "recording.npz", window=WINDOW, step=step).train


def noise_groups(groups, labels):
    """Series that tell their group at a glance, and nothing else."""
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(groups.max() + 1, 1, WINDOW))
    series = shapes[groups] + rng.normal(0, 0.2, (len(groups), 1, WINDOW))
    return Split(series, y=labels, groups=groups)


def samples(split):
    """For each tree, the rows that it draws and the rows that it votes on."""
    sampler = Sampler().with_folds(split, split.y, N_TREES, seed=0)
    for tree in range(N_TREES):
        counts, may_vote = sampler.draw(len(split), tree, np.random.default_rng(tree))
        yield np.flatnonzero(counts), np.flatnonzero(may_vote)


def cascade(**options):
    return CascadeForestClassifier(n_estimators=N_TREES, n_jobs=1, random_state=0, **options)


ROWS = np.arange(60)
GROUP_LAYOUTS = {
    "two groups": (ROWS // 30, ROWS % 2),
    "many groups": (ROWS // 5, ROWS % 3),
    "one class in each group": (ROWS // 5, ROWS // 5 % 2),
    "one group for each class": (ROWS // 20, ROWS // 20),
    "a class in one group": (ROWS // 10, np.where(ROWS < 5, 2, ROWS % 2)),
}


@pytest.mark.parametrize("layout", GROUP_LAYOUTS)
def test_a_tree_votes_only_on_groups_that_it_did_not_see(layout):
    groups, labels = GROUP_LAYOUTS[layout]
    voted_on = set()
    for drawn, voted in samples(noise_groups(groups, labels)):
        assert not set(groups[drawn]) & set(groups[voted])
        voted_on.update(voted)
    assert voted_on == set(ROWS)


@pytest.mark.parametrize("run_lengths", [[40] * 10, [200, 200], [190, 20, 190]])
def test_a_tree_votes_only_on_windows_that_share_no_sample_with_its_own(tmp_path, run_lengths):
    split = noise_windows(tmp_path, np.repeat(np.arange(len(run_lengths)) % 2, run_lengths))
    voted_on = set()
    for drawn, voted in samples(split):
        distances = np.abs(split.starts[drawn, None] - split.starts[voted])
        assert distances.min() >= WINDOW
        voted_on.update(voted)
    assert len(voted_on) == len(split)


def test_overlapping_noise_scores_at_chance_at_every_layer(tmp_path):
    # Trees that see overlapping windows score 0.9 here.
    split = noise_windows(tmp_path, np.arange(1600) // 50 % 2)
    model = cascade(max_layers=3, patience=None).fit(split)
    np.testing.assert_allclose(model.layer_scores_, 0.5, atol=0.12)
    np.testing.assert_allclose(model.forest_scores_, 0.5, atol=0.12)


def test_groups_of_one_class_each_score_at_chance_at_every_layer():
    # Trees that see other series of the group score 1 here.
    groups = np.arange(400) // 5
    split = noise_groups(groups, groups % 2)
    model = cascade(max_layers=3, patience=None).fit(split.X, split.y, groups=groups)
    np.testing.assert_allclose(model.layer_scores_, 0.5, atol=0.16)
    np.testing.assert_allclose(model.forest_scores_, 0.5, atol=0.16)


@pytest.mark.parametrize(
    "layout", ["two groups", "one group for each class", "a class in one group"]
)
def test_folds_that_starve_a_class_give_one_layer_that_learns_from_all_series(layout):
    split = noise_groups(*GROUP_LAYOUTS[layout])
    model = cascade().fit(split)
    without_groups = cascade(max_layers=1).fit(split.X, split.y)

    assert len(model.layer_scores_) == 1
    assert model.layer_scores_[0] < 0.7
    np.testing.assert_array_equal(model.transform(split), without_groups.transform(split))


@pytest.mark.parametrize("run_lengths", [[190, 20, 190], [17, 17]])
def test_a_class_in_one_short_stretch_is_still_learned(tmp_path, run_lengths):
    labels = np.repeat(np.arange(len(run_lengths)) % 2, run_lengths)
    np.savez(tmp_path / "recording.npz", X=np.sin(np.arange(len(labels))) + 5 * labels, y=labels)
    split = load(tmp_path / "recording.npz", window=WINDOW, step=1).train
    predicted = cascade().fit(split).predict(split)
    assert predicted[split.y == 1].mean() > 0.8
    assert predicted[split.y == 0].mean() < 0.2


def test_groups_and_windows_that_share_nothing_change_no_tree(tmp_path):
    data = two_patterns(30, WINDOW)
    windows = noise_windows(tmp_path, np.arange(480) // 48 % 2, step=WINDOW)
    one_group = Split(data.X, data.y, groups=np.zeros(30))
    own_groups = Split(data.X, data.y, groups=np.arange(30))
    for split in (windows, one_group, own_groups):
        expected = cascade(max_layers=1).fit(split.X, split.y).transform(data.X)
        np.testing.assert_array_equal(cascade(max_layers=1).fit(split).transform(data.X), expected)
