import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fusiongaf.training.recipes import settle
from fusiongaf.training.series import moments, stretch, warp

LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=4)


def padded(lengths, rows):
    x = torch.full((len(lengths), 2, max(lengths)), torch.nan, dtype=torch.float64)
    for series, length in zip(x, lengths, strict=True):
        series[:, :length] = rows(length)
    return x, torch.tensor(lengths)


@settings(max_examples=40)
@given(LENGTHS, st.integers(2, 20))
def test_moments_and_stretching_agree_with_numpy(lengths, shortest):
    x, counts = padded(lengths, lambda length: torch.randn(2, length) + 1e3)
    spread, (stretched, new_lengths) = moments(x, counts), stretch(x, counts, shortest)
    np.testing.assert_allclose(spread.mean[..., 0], np.nanmean(x, 2))
    np.testing.assert_allclose(spread.variance[..., 0], np.nanvar(x, 2), atol=1e-12)
    for series, found, old, new in zip(x.numpy(), stretched, lengths, new_lengths.tolist(), strict=True):
        assert new == max(old, shortest)
        expected = np.interp(np.linspace(0, old - 1, new), range(old), series[1, :old])
        np.testing.assert_allclose(found[1, :new], expected, atol=1e-4 if old < new else 0)


@settings(max_examples=40)
@given(LENGTHS)
def test_the_warp_runs_forward_within_each_series(lengths):
    x, counts = padded(lengths, torch.arange)
    for times, length in zip(warp(x, counts, moments(x, counts)), lengths, strict=True):
        times = times[0, :length]
        assert (times.diff() >= 0).all()
        assert 0 <= times[0] <= 0.05 * length + 0.5
        assert 0.95 * (length - 1) - 0.5 <= times[-1] <= length - 1


def test_the_warp_moves_smooth_series_and_spares_fast_ones():
    times = torch.arange(256.0).expand(64, 1, -1)
    smooth, humming, noise = (times / 20).sin(), (times / 2).sin(), torch.randn(64, 1, 256)
    assert (warp(smooth, None, moments(smooth, None)) - smooth).abs().mean() > 0.1
    assert warp(humming, None, moments(humming, None)).var() == pytest.approx(humming.var().item(), rel=0.01)
    assert torch.equal(warp(noise, None, moments(noise, None)), noise)


def test_the_recipes():
    single, several = settle("auto", 1, 2, recipe="paper"), settle("auto", 9, 6, recipe="paper")
    described = [(s.network, s.dimension, s.time_delay, s.threshold, s.learning_rate) for s in (single, several)]
    assert described == [("densenet121", 3, 4, None, 1e-4), ("cnn-mha", 3, 2, "point", 5e-4)]
    assert (single.augment, single.weight_decay, single.levels, single.rate_share(0, 100)) == (0, 0, False, 1)

    tuned = settle("auto", 1, 2)
    shares = np.array([tuned.rate_share(step, 100) for step in range(100)])
    assert shares.argmax() == 9 and shares[9] == 1 and 0 < shares[-1] < 1e-3
    assert shares[54] == pytest.approx(0.5, abs=0.01)
    assert (tuned.epochs(1), tuned.epochs(232)) == (1500, 20)


@pytest.mark.parametrize(("length", "embedding"), [(100, (3, 4)), (12, (3, 2)), (8, (3, 1)), (3, (2, 1)), (2, (1, 4))])
def test_the_embedding_shrinks_to_fit(length, embedding):
    setup = settle("cnn", 1, 2, length=length)
    assert (setup.dimension, setup.time_delay) == embedding
