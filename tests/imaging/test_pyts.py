"""Agreement with pyts, on generated series and on the archives in FUSIONGAF_DATA."""

import warnings

import numpy as np
import pytest
import torch

import fusiongaf
from fusiongaf.data import prepare
from tests.imaging import oracle

approximation = pytest.importorskip("pyts.approximation")
image = pytest.importorskip("pyts.image")
multivariate = pytest.importorskip("pyts.multivariate.image")

PAPER = ["FaceAll", "FiftyWords", "Fish", "OSULeaf", "SwedishLeaf", "TwoPatterns", "Wafer"]
MULTIVARIATE = ["BasicMotions", "JapaneseVowels", "Epilepsy", "RacketSports", "ERing", "PenDigits"]


@pytest.fixture(scope="module", params=["generated", *PAPER, *MULTIVARIATE])
def x(request):
    """Two samples of a set, (2, d, n), with at most three channels."""
    if request.param == "generated":
        return np.random.default_rng(0).normal(size=(2, 3, 128)).cumsum(-1).round(1)
    archive = "ucr" if request.param in PAPER else "uea"
    folder = request.getfixturevalue("ucr").with_name(archive)
    ready = prepare(fusiongaf.load(folder / f"{request.param}.zip").train[:2])
    return ready.X[:, :3, : ready.lengths.min()]


def run_ours(transform, device, x, *arguments, **options):
    return transform(torch.tensor(x, device=device), *arguments, **options).cpu().numpy()


def run_pyts(transformer, x):
    with warnings.catch_warnings(action="ignore"):  # It warns of equal quantiles.
        return transformer.transform(x)


def assert_same_but_for_ties(plots, expected, plots_of_channels, distances):
    """pyts leaves out the pairs at ε. Those are the farthest that we let in."""
    inside = plots_of_channels == 1
    farthest = np.where(inside, distances, 0).max((-2, -1), keepdims=True)
    margin = 2e-5 * farthest + 2e-6 * distances.max((-2, -1), keepdims=True)
    tied = (inside & (distances >= farthest - margin)).any(1)
    np.testing.assert_array_equal(plots[~tied], expected[~tied])


def test_angular_fields(device, x):
    size = x.shape[-1] * 3 // 4 if x.shape[-1] <= 128 else 98
    for transform, method in (fusiongaf.gasf, "summation"), (fusiongaf.gadf, "difference"):
        expected = run_pyts(image.GramianAngularField(size, method=method), x[:, 0])
        fields = run_ours(transform, device, x[:, 0], size, resize="paa")
        np.testing.assert_allclose(fields, expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 2, 7, 23, 49, 50])
def test_overlapping_windows(device, size):
    lengths = [50, 51, 73, 98, 99, 211]
    rows = [np.random.default_rng(length).normal(size=length) for length in lengths]
    series = [torch.tensor(row, device=device) for row in rows]
    fields = fusiongaf.fuse(series, size, fields=["gasf", "mtf"], overlapping=True).cpu()
    for row, (gasf, mtf) in zip(rows, fields, strict=True):
        angular = image.GramianAngularField(size, overlapping=True)
        markov = image.MarkovTransitionField(size, overlapping=True)
        np.testing.assert_allclose(gasf, run_pyts(angular, row[None])[0], atol=1e-5)
        np.testing.assert_allclose(mtf, run_pyts(markov, row[None])[0], atol=1e-6)


def test_recurrence_plots_take_overlapping_windows_too(device):
    rows = np.random.default_rng(0).normal(size=(2, 50))
    paa = approximation.PiecewiseAggregateApproximation(None, 12, overlapping=True)
    means = run_pyts(paa, rows)
    plots = run_ours(fusiongaf.recurrence_plot, device, rows, 12, overlapping=True)
    np.testing.assert_allclose(plots, run_pyts(image.RecurrencePlot(), means), atol=1e-5)
    x, y = torch.tensor(rows, device=device)
    cross = fusiongaf.cross_recurrence_plot(x, y, 12, overlapping=True).cpu()
    np.testing.assert_allclose(cross, abs(means[0, :, None] - means[1]), atol=1e-5)


@pytest.mark.parametrize("threshold", [None, "point", "distance"])
def test_recurrence_and_joint_plots(device, x, threshold):
    x = x[..., :120]
    options = {"dimension": 2, "time_delay": 3, "threshold": threshold, "percentage": 30}
    distances = np.stack([run_pyts(image.RecurrencePlot(2, 3), sample) for sample in x])
    plots = run_ours(fusiongaf.recurrence_plot, device, x, **options)
    joint = run_ours(fusiongaf.joint_recurrence_plot, device, x, **options)
    expected = run_pyts(image.RecurrencePlot(**options), x[:, 0])
    expected_joint = run_pyts(multivariate.JointRecurrencePlot(**options), x)
    if threshold is None:
        np.testing.assert_allclose(plots, distances, atol=1e-5 * np.ptp(x))
        np.testing.assert_allclose(joint, expected_joint, atol=1e-5 * expected_joint.max())
    else:
        assert_same_but_for_ties(plots[:, 0], expected, plots[:, :1], distances[:, :1])
        assert_same_but_for_ties(joint, expected_joint, plots, distances)


@pytest.mark.parametrize("strategy", ["quantile", "uniform", "normal"])
def test_markov_fields(x, strategy):
    rows = x.reshape(-1, x.shape[-1])
    for size, n_bins in (x.shape[-1], 8), (7, 5), (x.shape[-1] // 2, 3):
        expected = run_pyts(image.MarkovTransitionField(size, n_bins, strategy), rows)
        fields = fusiongaf.mtf(rows, size, n_bins=n_bins, strategy=strategy)
        np.testing.assert_allclose(fields, expected, atol=1e-6)


@pytest.mark.parametrize("strategy", ["quantile", "uniform", "normal"])
@pytest.mark.parametrize("n_bins", [2, 3, 7, 10, 12, 49])
def test_markov_fields_with_ties_and_flat_stretches(strategy, n_bins):
    random = np.random.default_rng(n_bins)
    for length in 11, 31, 50, 99:
        rows = random.integers(-3, 8, (40, length)) / random.choice([1, 3, 10], (40, 1))
        rows[:10, : length // 2] = 0.1
        rows[10] = 7
        rows[11:20] = random.normal(size=(9, length))
        rows[20:25] += random.normal(size=(5, length)) * 1e-10
        expected = run_pyts(image.MarkovTransitionField(9, n_bins, strategy), rows)
        fields = fusiongaf.mtf(rows, 9, n_bins=n_bins, strategy=strategy)
        np.testing.assert_allclose(fields, expected, atol=1e-6)


def test_fused_fields_match_the_oracle(device, x):
    series = torch.tensor(x, device=device)
    options = {"dimension": 2, "time_delay": 2}
    oracle.assert_matches(fusiongaf.fuse(series, **options), series, 64, **options)


def test_the_multivariate_plot_matches_the_oracle(device, x):
    sample = torch.tensor(x[0], device=device)
    plot = fusiongaf.multivariate_recurrence_plot(sample, 32, threshold="point")
    states = x[0].T
    span = np.ptp(x[0], axis=1).max()
    bounds = oracle.plot_of_states(states, states, 32, span=span, largest=span, threshold="point")
    oracle.assert_between(plot, *bounds)


def test_the_cross_plot_matches_the_oracle(device, x):
    rows = x[0, 0]
    columns = x[1, 0, 2:]
    plot = fusiongaf.cross_recurrence_plot(
        torch.tensor(rows, device=device), torch.tensor(columns, device=device), 32
    )
    span = np.ptp(x[:, 0])
    bounds = oracle.plot_of_states(rows[:, None], columns[:, None], 32, span=span, largest=span)
    oracle.assert_between(plot, *bounds)
