"""`estimate_delay` and its curve."""

import itertools
import math
import warnings
from collections import Counter

import numpy as np
import pytest
import torch

from fusiongaf import estimate_delay
from fusiongaf.analysis import delay as module
from fusiongaf.analysis.delay import mutual_information
from fusiongaf.analysis.series import EmbeddingWarning
from tests.analysis.systems import henon, logistic, lorenz, noisy, rossler, sine

pytestmark = pytest.mark.filterwarnings("error::fusiongaf.analysis.series.EmbeddingWarning")


def slow_information(x, delay):
    """The definition, a pair at a time: 32 bins, with each sample shared by the nearest two."""
    places = 31 * (x - np.nanmin(x)) / (np.nanmax(x) - np.nanmin(x))
    pairs = [pair for pair in zip(places, places[delay:], strict=False) if not np.isnan(sum(pair))]
    joint, firsts, seconds = Counter(), Counter(), Counter()
    for first, second in pairs:
        for row, column in itertools.product(*[(int(at), int(at) + 1) for at in (first, second)]):
            weight = (1 - abs(first - row)) * (1 - abs(second - column)) / len(pairs)
            joint[row, column] += weight
            firsts[row] += weight
            seconds[column] += weight
    return sum(p * math.log(p / firsts[row] / seconds[at]) for (row, at), p in joint.items() if p)


@pytest.mark.parametrize("with_gaps", [False, True])
def test_the_curve_is_the_definition(with_gaps):
    x = lorenz()[0, :600].copy()
    if with_gaps:
        x[[0, 17, 300, 301, 599]] = np.nan
    delays = [0, 1, 7, 17, 590]
    expected = [slow_information(x, delay) for delay in delays]
    np.testing.assert_allclose(mutual_information(x, delays), expected, atol=1e-4)
    assert mutual_information(x, [600, 10**12]).isnan().all()


def test_the_curve_of_gaussian_noise_follows_its_correlation():
    """This series is long enough that only some of its pairs are read."""
    noise = np.random.default_rng(0).standard_normal(200_003)
    x = np.convolve(noise, np.ones(4), "valid")
    expected = [-0.5 * math.log(1 - correlation**2) for correlation in (0.75, 0.5, 0.25, 0)]
    np.testing.assert_allclose(mutual_information(x, range(1, 5)), expected, atol=0.03)


@pytest.mark.parametrize(("length", "noise"), [(1000, 0), (3000, 0), (12_000, 0), (12_000, 0.03)])
def test_lorenz(length, noise):
    delays = estimate_delay(noisy(lorenz()[:, :length], noise))
    assert set(delays.tolist()) <= {16, 17, 18}


def test_quantised_readings_and_a_spike():
    x = lorenz()[0]
    spiked = x.copy()
    spiked[5000] = 1e9
    assert 16 <= estimate_delay(x.round().astype(np.int16)) <= 18
    assert 16 <= estimate_delay(spiked) <= 20


def test_rossler_gets_about_a_quarter_of_a_turn():
    assert set(estimate_delay(rossler()).tolist()) <= {13, 14, 15, 16}


@pytest.mark.parametrize("period", [4, 8, 12, 20, 25, 40, 62.83, 100])
def test_a_sine_gets_about_a_quarter_of_its_period(period):
    assert abs(estimate_delay(sine(period)) - period / 4) <= 1.25


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_slow_sine_is_not_stopped_by_the_flat_start_of_its_curve(noise):
    assert 0.16 * 2000 <= estimate_delay(noisy(sine(2000, 30_000), noise)) <= 0.3 * 2000


def test_maps_noise_and_constants_get_one():
    noise = np.random.default_rng(0).standard_normal(2000)
    series = [henon()[0], logistic()[0], noise, np.full(50, 3.0), np.zeros(50)]
    assert estimate_delay(series).tolist() == [1] * 5


def test_a_curve_that_is_still_falling_gives_the_limit_and_a_warning():
    with pytest.warns(EmbeddingWarning, match=r"in 2 of 3 series, such as x\[1\], .*still falling"):
        delays = estimate_delay([sine(12), *lorenz()[:2]], max_delay=8)
    assert delays.tolist() == [3, 8, 8]


def test_scale_offset_and_type_do_not_matter():
    x = torch.tensor(lorenz()[0, :3000])
    variants = [x.float().requires_grad_(), x.half(), 1e12 + x, 1e-200 * x, 5e306 * x, x.tolist()]
    assert {int(estimate_delay(variant)) for variant in variants} == {int(estimate_delay(x))}


def test_a_series_gets_the_same_delay_in_any_batch(monkeypatch):
    warnings.simplefilter("ignore", EmbeddingWarning)
    monkeypatch.setattr(module, "MAX_PAIRS", 700)
    monkeypatch.setattr(module, "_VALUES_IN_BATCH", 2000)
    x = np.stack([*lorenz()[:3, :900], *rossler()[:, :900], sine(40, 900), sine(300, 900)])
    lengths = [900, 60, 500, 750, 300, 16, 650]
    cut = [series[:length] for series, length in zip(x, lengths, strict=True)]
    expected = [int(estimate_delay(series)) for series in cut]
    padded = np.where(np.arange(900) < np.array(lengths)[:, None], x, np.nan)

    assert estimate_delay(cut).tolist() == expected
    assert estimate_delay(padded).tolist() == expected
    with_channels = estimate_delay(np.stack([x, -x], axis=1), lengths=lengths)
    assert with_channels.T.tolist() == [expected, expected]


def test_shapes_and_types():
    windows = torch.tensor(lorenz()[:2]).unfold(-1, 2000, 5000)
    before = windows.clone()
    delays = estimate_delay(windows)
    assert (delays.shape, delays.dtype) == ((2, 3), torch.int64)
    assert estimate_delay(windows[1, 2]).shape == ()
    assert estimate_delay(windows[:0]).shape == (0, 3)
    assert mutual_information(windows, range(5)).shape == (2, 3, 5)
    assert torch.equal(windows, before)


def test_gaps_are_left_out():
    x = lorenz()[0].copy()
    x[::50] = np.nan
    x[7] = np.inf
    assert 16 <= estimate_delay(x) <= 18


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones(5), {}, "x is too short: it has 5 finite samples, and an estimate needs 16"),
        (np.ones((100, 3)), {}, "Time must be the last axis"),
        (np.ones((2, 0)), {}, "has 0 finite"),
        ([sine(9), sine(9) * np.nan], {}, r"x\[1\] is too short: it has 0 finite"),
        (np.ones((2, 50)), {"lengths": [50, -3]}, r"x\[1\] is too short"),
        (np.ones((2, 50)), {"lengths": [50, 51]}, "lengths holds 51"),
        (sine(9), {"max_delay": 0}, "max_delay must be"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_delay(x, **options)


@pytest.mark.gpu
def test_on_a_gpu():
    x = torch.tensor(lorenz()).repeat(1, 6)
    for part in (x[:, :3000], x[0]):
        assert estimate_delay(part.cuda()).is_cuda
        assert (estimate_delay(part.cuda()).cpu() - estimate_delay(part)).abs().max() <= 1
