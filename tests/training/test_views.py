import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import detrend

from fusiongaf.training.views import condense, cut


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.integers(8, 30))
def test_crops_reach_from_each_series_start_to_its_own_end(lengths, crop):
    x = torch.arange(40.0).expand(len(lengths), 2, -1)
    crops = cut(x, torch.tensor(lengths), crop, torch.tensor([0.0, 1.0]).expand(len(lengths), -1))
    for length, (first, last) in zip(lengths, crops[:, :, 1].numpy(), strict=True):
        np.testing.assert_array_equal(first, np.resize(np.arange(length), crop))
        np.testing.assert_array_equal(last, np.resize(np.arange(length)[-crop:], crop))


def test_a_faster_pace_drops_samples_and_stays_inside_the_series():
    crops = cut(torch.arange(20.0)[None, None], None, 8, torch.ones(1, 1), torch.full((1, 1, 1), 1.5))
    assert crops.flatten().tolist() == [9, 10, 12, 13, 15, 16, 18, 19]


@given(st.integers(2, 12), st.integers(4, 9))
def test_each_pixel_is_a_mean_or_what_a_line_leaves(size, width):
    x = np.random.default_rng(size).standard_normal(size * width + size - 1)
    pixels = np.array([x[start : start + width] for start in range(0, len(x) - width + 1, width // 2)])
    np.testing.assert_allclose(condense(torch.from_numpy(x), size, "crops"), pixels.mean(1))
    np.testing.assert_allclose(condense(torch.from_numpy(x), size, "envelope"), np.linalg.norm(detrend(pixels), axis=1))


def test_the_envelope_follows_a_carrier_s_amplitude_under_a_far_larger_drift():
    time = torch.arange(4096, dtype=torch.float64)
    amplitude = 1 + 0.8 * (time / 200).sin()
    envelope = condense(amplitude * (1.7 * time).sin() + 1e5 + 50 * (time / 900).sin(), 128, "envelope")
    assert np.corrcoef(envelope, amplitude[16:-15:16])[0, 1] > 0.99
