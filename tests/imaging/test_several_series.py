"""Cross, multivariate and joint plots equal their definitions, on every back end."""

import numpy as np
import pytest
import torch

from fusiongaf import (
    cross_recurrence_plot,
    joint_recurrence_plot,
    multivariate_recurrence_plot,
    recurrence_plot,
)
from tests.imaging import oracle

RULES = [
    {},
    {"normalize": True},
    {"threshold": 3},
    {"threshold": "point"},
    {"threshold": "distance", "percentage": 30},
]


def random_walks(*shape):
    return torch.randn(*shape, dtype=torch.float64).cumsum(-1)


def cross_bounds(x, y, size, dimension=1, time_delay=1, resize="bilinear", data_range=None, **rule):
    if resize == "paa":
        count = size + (dimension - 1) * time_delay
        x = oracle.window_means(x, count) + x[0]
        y = oracle.window_means(y, count) + y[0]
    low, high = data_range or (min(x.min(), y.min()), max(x.max(), y.max()))
    rows = oracle.embed(x.clip(low, high), dimension, time_delay)
    columns = oracle.embed(y.clip(low, high), dimension, time_delay)
    largest = np.linalg.norm([high - low] * dimension, oracle.NORM_ORDERS[rule.get("norm", "l2")])
    shape = size or (len(rows), len(columns))
    return oracle.plot_of_states(rows, columns, shape, high - low, largest, **rule)


def multivariate_bounds(x, size, dimension=1, time_delay=1, resize="bilinear", **rule):
    if resize == "paa":
        count = size + (dimension - 1) * time_delay
        x = np.stack([oracle.window_means(channel, count) for channel in x])
    states = np.hstack([oracle.embed(channel, dimension, time_delay) for channel in x])
    spans = np.ptp(x, axis=1)
    largest = np.linalg.norm(
        np.repeat(spans, dimension), oracle.NORM_ORDERS[rule.get("norm", "l2")]
    )
    return oracle.plot_of_states(states, states, size or len(states), spans.max(), largest, **rule)


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize(
    ("lengths", "size", "options"),
    [
        ((30, 47), None, {}),
        ((47, 9), None, {"dimension": 2, "time_delay": 3, "norm": "l1"}),
        ((60, 45), 17, {"dimension": 3, "time_delay": 2}),
        ((60, 45), 17, {"dimension": 6, "resize": "paa", "data_range": (-3, 8)}),
    ],
    ids=str,
)
def test_cross(device, rule, lengths, size, options):
    x = random_walks(2, lengths[0]).round()
    y = (random_walks(2, lengths[1]) + 2).round()
    plots = cross_recurrence_plot(x.to(device), y.to(device), size, **options, **rule)
    for plot, rows, columns in zip(plots, x.numpy(), y.numpy(), strict=True):
        oracle.assert_between(plot, *cross_bounds(rows, columns, size, **options, **rule))


@pytest.mark.parametrize("threshold", ["point", "distance"])
def test_cross_of_longer_series(device, threshold):
    x = random_walks(300)
    y = random_walks(620)
    plot = cross_recurrence_plot(x.to(device), y.to(device), 40, threshold=threshold)
    oracle.assert_between(plot, *cross_bounds(x.numpy(), y.numpy(), 40, threshold=threshold))


def test_cross_broadcasts_and_keeps_bad_series_apart(device):
    x = random_walks(2, 3, 20).to(device)
    y = random_walks(12).float().to(device)
    x[1, 2, 5] = torch.nan
    plots = cross_recurrence_plot(x, y, memory_format=torch.channels_last)
    assert plots.isnan().flatten(2).any(-1).tolist() == [[False] * 3, [False, False, True]]
    torch.testing.assert_close(plots[0], (x[0, :, :, None] - y).abs().float())


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize(
    ("channels", "size", "options"),
    [
        (1, None, {}),
        (3, None, {"norm": "l1"}),
        (9, 17, {}),
        (2, 17, {"dimension": 2, "time_delay": 5, "norm": "linf"}),
        (4, 11, {"resize": "paa"}),
    ],
    ids=str,
)
def test_multivariate(device, rule, channels, size, options):
    x = random_walks(2, channels, 33).round() + 1e8 * torch.arange(channels)[:, None]
    plots = multivariate_recurrence_plot(x.to(device), size, **options, **rule)
    for plot, sample in zip(plots, x.numpy(), strict=True):
        oracle.assert_between(plot, *multivariate_bounds(sample, size, **options, **rule))


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_multivariate_in_float32_with_offsets_and_a_stuck_channel(device, rule):
    x = (random_walks(2, 4, 33).round() + torch.tensor([0, 101325, -7, 9.97e36])[:, None]).float()
    x[1, 2, 5] = torch.inf
    good, bad = multivariate_recurrence_plot(x.to(device), 17, **rule)
    oracle.assert_between(good, *multivariate_bounds(x[0].double().numpy(), 17, **rule))
    assert bad.isnan().all()


@pytest.mark.parametrize("stuck", [False, True])
def test_multivariate_in_float32_with_a_channel_that_ends_as_it_begins(device, stuck):
    x = random_walks(3, 33).float() + torch.tensor([0, 101325, -7])[:, None]
    if stuck:
        x[1] = 1e30
    plot = multivariate_recurrence_plot(x.to(device), 17)
    oracle.assert_between(plot, *multivariate_bounds(x.double().numpy(), 17))
    x[0, -1] = x[0, 0]
    plot = multivariate_recurrence_plot(x.to(device), 17)
    oracle.assert_between(plot, *multivariate_bounds(x.double().numpy(), 17))


def test_multivariate_at_its_channel_limit(device):
    x = random_walks(256, 12)
    plot = multivariate_recurrence_plot(x.to(device), 8)
    oracle.assert_between(plot, *multivariate_bounds(x.numpy(), 8))
    with pytest.raises(ValueError, match=r"at most 256 channels.*last axis"):
        multivariate_recurrence_plot(random_walks(257, 12))


@pytest.mark.parametrize("size", [None, 9, 50])
@pytest.mark.parametrize(("dimension", "time_delay"), [(1, 1), (3, 2)])
def test_joint(device, size, dimension, time_delay):
    x = random_walks(2, 3, 30).round()
    thresholds = ["point", 4, "distance"]
    percentages = [40, 10, 60]
    plots = joint_recurrence_plot(
        x.to(device),
        size,
        threshold=thresholds,
        percentage=percentages,
        dimension=dimension,
        time_delay=time_delay,
    )
    for plot, sample in zip(plots, x.numpy(), strict=True):
        product = 1
        for series, threshold, percentage in zip(sample, thresholds, percentages, strict=True):
            distances = oracle.distances(series, dimension, time_delay, "l2")
            recurs, _ = oracle.recurrences(distances, 0, threshold, percentage, exact_ties=True)
            product = product * recurs
        expected = oracle.resized(product, size or len(product))
        np.testing.assert_allclose(plot.cpu(), expected, atol=1e-5)


@pytest.mark.parametrize(
    "options", [{"resize": "paa"}, {"data_range": ([-1, -2], [1, 3]), "normalize": True}], ids=str
)
def test_joint_distances_are_a_product(device, options):
    batch = 70 if device.type == "cuda" else 2
    x = random_walks(batch, 2, 100).to(device)
    size = 20 if "resize" in options else None
    expected = recurrence_plot(x, size, **options).prod(1)
    torch.testing.assert_close(joint_recurrence_plot(x, size, **options), expected)


def test_joint_plots_are_the_same_in_any_batch():
    x = random_walks(70, 2, 100)
    alone = torch.stack([joint_recurrence_plot(sample, 64, threshold="point") for sample in x])
    assert torch.equal(joint_recurrence_plot(x, 64, threshold="point"), alone)


@pytest.mark.parametrize("transform", [joint_recurrence_plot, multivariate_recurrence_plot])
@pytest.mark.parametrize(
    "options",
    [{"normalize": True}, {"threshold": "point", "dimension": 2}, {"resize": "paa"}],
    ids=str,
)
def test_unequal_lengths_and_bad_samples(device, transform, options):
    samples = [random_walks(2, length).to(device) for length in (31, 12, 20)]
    samples[2][1, 7] = torch.inf
    plots = transform(samples, 10, **options)
    alone = [transform(sample, 10, **options) for sample in samples[:2]]
    torch.testing.assert_close(plots[:2], torch.stack(alone))
    assert plots[2].isnan().all()


def cross_plot_of_two_channels(x, size, **options):
    return cross_recurrence_plot(x[:, 0], x[:, 1], size, **options)


@pytest.mark.parametrize(
    "transform", [joint_recurrence_plot, multivariate_recurrence_plot, cross_plot_of_two_channels]
)
def test_out_empty_batches_and_gradients(transform):
    x = random_walks(3, 2, 9)
    out = torch.empty(3, 5, 5, dtype=torch.bfloat16)
    assert transform(x, 5, dtype=torch.bfloat16, out=out) is out
    assert torch.equal(out, transform(x, 5).bfloat16())
    assert transform(x[:0], 5).shape == (0, 5, 5)
    assert torch.autograd.gradcheck(
        lambda x: transform(x, 5, normalize=True, dtype=torch.float64), x.requires_grad_()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_recurrence_plot(torch.ones(2, 9), torch.ones(3, 9)), "broadcast"),
        (
            lambda: cross_recurrence_plot(random_walks(9), random_walks(3), dimension=3),
            "length 3 are too short",
        ),
        (
            lambda: cross_recurrence_plot(random_walks(1, 9), random_walks(1, 9), 4, lengths=[5]),
            "once for each pair",
        ),
        (lambda: joint_recurrence_plot(random_walks(9)), "channels, time"),
        (
            lambda: joint_recurrence_plot(random_walks(3, 9), threshold=[1, 2]),
            "each of the 3 channels",
        ),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
