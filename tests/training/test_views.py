import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import detrend

from fusiongaf.training.config import resolve_config
from fusiongaf.training.model import SeriesNetwork
from fusiongaf.training.views import condense, covering_places, take_crops


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(8, 30))
def test_crops_reach_from_each_series_start_to_its_own_end(lengths, crop):
    x = torch.arange(40.0).expand(len(lengths), 2, -1)
    both_ends = torch.tensor([0.0, 1.0]).expand(len(lengths), -1)
    crops = take_crops(x, torch.tensor(lengths), crop, both_ends)
    for length, (first, last) in zip(lengths, crops[:, :, 1].numpy(), strict=True):
        np.testing.assert_array_equal(first, np.resize(np.arange(length), crop))
        np.testing.assert_array_equal(last, np.resize(np.arange(length)[-crop:], crop))


@given(st.lists(st.integers(1, 900), min_size=1, max_size=4), st.integers(8, 30), st.integers(1, 5))
def test_the_crops_that_vote_leave_no_gap(lengths, crop, min_votes):
    x = torch.arange(max(lengths)).expand(len(lengths), 1, -1)
    places, voting = covering_places(x, torch.tensor(lengths), crop, min_votes)
    crops = take_crops(x, torch.tensor(lengths), crop, places)
    for index, length in enumerate(lengths):
        assert voting[index].sum() >= min_votes
        assert crops[index, voting[index]].unique().tolist() == list(range(length))


def test_a_higher_speed_drops_samples_and_stays_inside_the_series():
    x = torch.arange(20.0)[None, None]
    crops = take_crops(x, None, 8, places=torch.ones(1, 1), speed=torch.full((1, 1, 1), 1.5))
    assert crops.flatten().tolist() == [9, 10, 12, 13, 15, 16, 18, 19]


@given(st.integers(2, 12), st.integers(4, 9))
def test_each_value_is_a_mean_or_what_a_line_leaves(size, width):
    x = np.random.default_rng(size).standard_normal(size * width + size - 1)
    starts = range(0, len(x) - width + 1, width // 2)
    windows = np.array([x[start : start + width] for start in starts])
    np.testing.assert_allclose(condense(torch.from_numpy(x), size, "crops"), windows.mean(1))
    envelope = condense(torch.from_numpy(x), size, "envelope")
    np.testing.assert_allclose(envelope, np.linalg.norm(detrend(windows), axis=1))


def test_the_envelope_follows_a_carrier_s_amplitude_under_a_far_larger_drift():
    time = torch.arange(4096, dtype=torch.float64)
    amplitude = 1 + 0.8 * (time / 200).sin()
    drift = 1e5 + 50 * (time / 900).sin()
    envelope = condense(amplitude * (1.7 * time).sin() + drift, 128, "envelope")
    assert np.corrcoef(envelope, amplitude[16:-15:16])[0, 1] > 0.99


@pytest.mark.parametrize("length", [16, 17, 24, 33, 100, 419])
@pytest.mark.parametrize(
    ("view", "crop"), [("whole", None), ("crops", 8), ("crops", 31), ("envelope", 99)]
)
def test_every_sample_counts_in_the_tuned_recipe(view, crop, length):
    config = resolve_config("cnn", 1, 2, size=8, view=view, crop=crop, levels=False)
    x = torch.randn(1, 1, length, dtype=torch.float64, requires_grad=True)
    SeriesNetwork(config).eval()(x)[0, 0].backward()
    assert (x.grad != 0).all()
