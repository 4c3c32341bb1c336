import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fusiongaf.training.series import antialias, moments, stretch, warp

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=4)


def padded(lengths, make_series):
    """A batch of two channels, with NaN past each series' end, and its lengths."""
    x = torch.full((len(lengths), 2, max(lengths)), torch.nan, dtype=torch.float64)
    for series, length in zip(x, lengths, strict=True):
        series[:, :length] = make_series(length)
    return x, torch.tensor(lengths)


def offset_noise(length):
    return torch.randn(2, length) + 1e3


@settings(max_examples=40)
@given(LENGTHS)
def test_moments_agree_with_numpy(lengths):
    x, counts = padded(lengths, offset_noise)
    stats = moments(x, counts)
    np.testing.assert_allclose(stats.mean[..., 0], np.nanmean(x, 2))
    np.testing.assert_allclose(stats.variance[..., 0], np.nanvar(x, 2), atol=1e-12)


@settings(max_examples=40)
@given(LENGTHS, st.integers(2, 20))
def test_stretching_agrees_with_numpy(lengths, min_length):
    x, counts = padded(lengths, offset_noise)
    stretched, new_lengths = stretch(x, counts, min_length)
    for index, old in enumerate(lengths):
        new = int(new_lengths[index])
        assert new == max(old, min_length)
        expected = np.interp(np.linspace(0, old - 1, new), range(old), x[index, 1, :old])
        np.testing.assert_allclose(stretched[index, 1, :new], expected, atol=1e-4 * (old < new))


@settings(max_examples=40)
@given(LENGTHS, st.integers(2, 8))
def test_antialiasing_blends_in_the_mean_over_a_fractional_window(lengths, size):
    x, counts = padded(lengths, offset_noise)
    smoothed = antialias(x, counts, size)
    for index, length in enumerate(lengths):
        window = max(length / size - 1, 1)
        distances = abs(np.subtract.outer(range(length), range(length)))
        weights = np.clip(window / 2 + 0.5 - distances, 0, 1)
        series = x[index, 1, :length].numpy()
        expected = (series + weights @ series / weights.sum(1)) / 2
        np.testing.assert_allclose(smoothed[index, 1, :length], expected, rtol=1e-12)


def test_antialiasing_keeps_a_constant_series_exactly():
    x = torch.full((1, 1, 1000), 0.1, dtype=torch.float64)
    assert torch.equal(antialias(x, None, 32), x)


@settings(max_examples=40)
@given(LENGTHS)
def test_the_warp_runs_forward_within_each_series(lengths):
    x, counts = padded(lengths, torch.arange)
    for series, length in zip(warp(x, counts, moments(x, counts)), lengths, strict=True):
        times = series[0, :length]
        assert (times.diff() >= 0).all()
        assert 0 <= times[0] <= 0.05 * length + 0.5
        assert 0.95 * (length - 1) - 0.5 <= times[-1] <= length - 1


def test_the_warp_moves_smooth_series_and_spares_fast_ones():
    def warped(x):
        return warp(x, None, moments(x, None))

    times = torch.arange(256.0).expand(64, 1, -1)
    smooth = (times / 20).sin()
    assert (warped(smooth) - smooth).abs().mean() > 0.1
    tone = (times / 2).sin()
    assert warped(tone).var() == pytest.approx(tone.var().item(), rel=0.01)
    noise = torch.randn(64, 1, 256)
    assert torch.equal(warped(noise), noise)
