"""`estimate_dimension` and its curve."""

import numpy as np
import pytest
import torch

from fusiongaf import estimate_delay, estimate_dimension, recurrence_plot, rqa
from fusiongaf.analysis import dimension as module
from fusiongaf.analysis.dimension import false_nearest_neighbors
from fusiongaf.analysis.series import EmbeddingWarning
from tests.analysis.systems import henon, logistic, lorenz, noisy, rossler, sine

pytestmark = pytest.mark.filterwarnings("error::fusiongaf.analysis.series.EmbeddingWarning")


def slow_share(x, delay, dimension):
    """The definition, a state at a time."""
    x = x / np.nanstd(x)
    median = np.nanquantile(np.abs(np.diff(x, 4)), 0.5, method="lower")
    noise = np.clip(median / 0.6745 / 70**0.5, 0.01, 0.08)
    times = np.arange(len(x) - dimension * delay)
    states = x[times[:, None] + delay * np.arange(dimension + 1)]
    whole = ~np.isnan(states).any(axis=1)
    times = times[whole]
    states = states[whole]
    verdicts = []
    for time, state in zip(times, states, strict=True):
        distances = np.linalg.norm(states[:, :-1] - state[:-1], axis=1)
        distances[(np.abs(times - time) <= delay) | (distances <= noise)] = np.inf
        if np.isfinite(distances.min()):
            neighbour = states[distances.argmin()]
            grows = abs(neighbour[-1] - state[-1]) > 10 * distances.min()
            verdicts.append(grows or np.linalg.norm(neighbour - state) > 2)
    return np.mean(verdicts) if len(verdicts) >= 10 else np.nan


@pytest.mark.parametrize("with_gaps", [False, True])
def test_the_curve_is_the_definition(with_gaps):
    x = np.stack(
        [lorenz()[0, :400], noisy(rossler()[0, :400], 0.04), henon()[0, :400], sine(77.7, 400)]
    )
    if with_gaps:
        x[:, [0, 17, 300, 301, 399]] = np.nan
    delays = [17, 14, 1, 90]
    expected = [
        [slow_share(series, delay, dimension) for dimension in range(1, 5)]
        for series, delay in zip(x, delays, strict=True)
    ]
    # Rounding may decide a state or two differently.
    np.testing.assert_allclose(
        false_nearest_neighbors(x, delays, max_dimension=4), expected, atol=0.006
    )


@pytest.mark.parametrize(("length", "noise"), [(1500, 0), (12_000, 0), (4000, 0.02), (4000, 0.04)])
def test_lorenz(length, noise):
    x = noisy(lorenz()[:4, :length], noise)
    assert estimate_dimension(x, estimate_delay(x)).tolist() == [3] * 4


def test_quantised_lorenz():
    assert estimate_dimension((2 * lorenz()[:2, :3000]).round(), 17).tolist() == [3, 3]


@pytest.mark.parametrize(("system", "dimension"), [(rossler, 3), (henon, 2), (logistic, 1)])
def test_other_systems(system, dimension):
    x = system()
    assert (estimate_dimension(x, estimate_delay(x)) == dimension).all()


@pytest.mark.parametrize("noise", [0, 0.03])
def test_sines_need_two_dimensions_even_where_their_states_repeat(noise):
    x = noisy(np.stack([sine(period) for period in (8, 20, 25, 40, 62.83, 100)]), noise)
    assert estimate_dimension(x, estimate_delay(x)).tolist() == [2] * 6


def test_noise_gets_about_the_fewest_false_neighbours_and_a_warning():
    x = np.random.default_rng(0).standard_normal(1000)
    with pytest.warns(EmbeddingWarning, match="in x, the false neighbours do not vanish"):
        dimension = estimate_dimension(x, 1)
    shares = false_nearest_neighbors(x, 1)
    assert 0.1 < shares.min() <= shares[dimension - 1] <= shares.min() + 0.015


def test_tolerance_and_max_dimension():
    x = lorenz()[0, :2000]
    assert estimate_dimension(x, 17, tolerance=0.1) == 2
    with pytest.warns(EmbeddingWarning):
        assert estimate_dimension(x, 17, max_dimension=2) == 2


def test_torchs_default_type_does_not_matter():
    x = lorenz()[0, :1500]
    torch.set_default_dtype(torch.float64)
    try:
        assert estimate_dimension(x, estimate_delay(x)) == 3
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_constant_series_gets_one():
    assert estimate_dimension([np.full(99, 0.1), sine(40)], 10).tolist() == [1, 2]
    assert estimate_dimension(np.zeros(99), 10) == 1


def test_a_series_gets_the_same_curve_in_any_batch(monkeypatch):
    monkeypatch.setattr(module, "MAX_QUERIES", 300)
    monkeypatch.setattr(module, "MAX_CANDIDATES", 400)
    monkeypatch.setattr(module, "_DISTANCES_IN_CACHE", 5000)
    x = np.stack(
        [*lorenz()[:3, :500], lorenz()[3, :500].round(), henon()[0, :500], sine(41.3, 500)]
    )
    lengths = [500, 350, 60, 280, 200, 300]
    delays = [17, 3, 15, 16, 1, 10]
    alone = [
        false_nearest_neighbors(series[:length], delay)
        for series, length, delay in zip(x, lengths, delays, strict=True)
    ]
    together = false_nearest_neighbors(x, delays, lengths=lengths)
    torch.testing.assert_close(together, torch.stack(alone), equal_nan=True)


def test_the_estimates_can_be_passed_straight_on():
    x = torch.tensor(lorenz()[0, :1500])
    delay = estimate_delay(x)
    dimension = estimate_dimension(x, delay)
    assert (dimension.shape, dimension.dtype) == ((), torch.int64)
    plain = {"dimension": 3, "time_delay": int(delay)}
    assert rqa(x, dimension=dimension, time_delay=delay) == rqa(x, **plain)
    plot = recurrence_plot(x, 32, dimension=dimension, time_delay=delay)
    assert torch.equal(plot, recurrence_plot(x, 32, **plain))

    batch = torch.tensor(lorenz()[:4, :1500]).view(2, 2, -1)
    assert estimate_dimension(batch, estimate_delay(batch)).tolist() == [[3, 3], [3, 3]]
    assert estimate_dimension(batch[:0], estimate_delay(batch[:0])).shape == (0, 2)


@pytest.mark.parametrize(
    ("time_delay", "options", "message"),
    [
        (0, {}, "time_delay must be a whole number, at least 1"),
        (2.0, {}, "time_delay must be a whole number"),
        ("auto", {}, "time_delay must"),
        ([3, 0], {}, "at least 1; got 0"),
        ([3.0, 2.0], {}, "time_delay must be whole numbers"),
        ([3, 3, 3], {}, r"one for each series, in shape \(2,\); got \(3,\)"),
        (
            [3, 50],
            {},
            r"x\[1\] is too short: it has 100 finite samples, and its time_delay needs 102",
        ),
        (10**30, {}, "too short"),
        (3, {"max_dimension": 0}, "max_dimension must be"),
        (3, {"tolerance": 5}, "tolerance must be a number from 0 to 1"),
    ],
)
def test_bad_options(time_delay, options, message):
    with pytest.raises(ValueError, match=message):
        estimate_dimension(lorenz()[:2, :100], time_delay, **options)


@pytest.mark.gpu
def test_on_a_gpu():
    x = torch.tensor(lorenz(), device="cuda")
    for part in (x[:, :1500], x[0], (2 * x[0]).round()):
        dimensions = estimate_dimension(part, estimate_delay(part))
        assert dimensions.is_cuda
        assert (dimensions == 3).all()
