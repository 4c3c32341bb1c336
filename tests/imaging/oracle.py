"""The definition of every image, one series at a time, in float64, with full n x n matrices.

It shares no code with the package. A thresholded pixel has two right answers when its pair lies
almost at the threshold, so each image comes as a lower and an upper bound.
"""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F

NORM_ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}


def window_means(x, count):
    edges = np.linspace(0, len(x), count + 1).astype(int)
    return np.array([(x[start:end] - x[0]).mean() for start, end in pairwise(edges)])


def resized(field, size):
    batch = torch.from_numpy(field)[None, None]
    return F.interpolate(batch, size, mode="bilinear", align_corners=False)[0, 0].numpy()


def angular_field(name, x, low, high, sample_range):
    share = (x - low) / (high - low) if high > low else np.zeros_like(x)
    cosine = sample_range[0] + share * (sample_range[1] - sample_range[0])
    angle = np.arccos(np.clip(cosine, -1, 1))
    return np.cos(angle[:, None] + angle) if name == "gasf" else np.sin(angle[:, None] - angle)


def embed(x, dimension, time_delay):
    count = len(x) - (dimension - 1) * time_delay
    return np.stack([x[k * time_delay : k * time_delay + count] for k in range(dimension)], -1)


def distances(x, dimension, time_delay, norm):
    states = embed(x, dimension, time_delay)
    return np.linalg.norm(states[:, None] - states, ord=NORM_ORDERS[norm], axis=-1)


def recurrences(distance, span, threshold, percentage, exact_ties):
    """Which pairs surely recur, and which may."""
    if threshold == "point":
        threshold = np.sort(distance, None)[int(percentage * (distance.size - 1) / 100)]
    elif threshold == "distance":
        threshold = distance.max() * percentage / 100
    margin = 1e-5 * threshold + 1e-6 * span
    surely = (distance <= threshold - margin) | (distance == 0)
    if exact_ties:
        surely |= np.isclose(distance, threshold, rtol=1e-15, atol=0)
    return surely.astype(float), (distance <= threshold + margin).astype(float)


def image(
    name,
    x,
    size,
    dimension=3,
    time_delay=4,
    norm="l2",
    threshold=None,
    percentage=10,
    normalize=True,
    sample_range=(-1, 1),
    data_range=None,
    resize="bilinear",
):
    """Lower and upper bounds on one field of one series."""
    if not np.isfinite(x).all():
        return np.full((2, size, size), np.nan)
    exact_ties = resize != "paa" and (x == x.round()).all()
    if resize == "paa":
        if data_range is not None:
            data_range = (data_range[0] - x[0], data_range[1] - x[0])
        x = window_means(x, size + (dimension - 1) * time_delay if name == "rp" else size)
    low, high = data_range or (x.min(), x.max())
    x = x.clip(low, high)
    tolerance = 1e-5
    if name != "rp":
        lower = upper = angular_field(name, x, low, high, sample_range)
    elif threshold is not None:
        distance = distances(x, dimension, time_delay, norm)
        lower, upper = recurrences(distance, high - low, threshold, percentage, exact_ties)
    elif normalize:
        largest = (high - low) * {"l1": dimension, "l2": dimension**0.5, "linf": 1}[norm]
        lower = upper = distances(x, dimension, time_delay, norm) / (largest or 1)
    else:
        lower = upper = distances(x, dimension, time_delay, norm)
        tolerance *= high - low
    return np.stack([resized(lower, size) - tolerance, resized(upper, size) + tolerance])


def limits(x, size, fields=("gasf", "gadf", "rp"), lengths=None, data_range=None, **options):
    """Lower and upper bounds on `fuse(x, size, ...)`, for `x` of shape (batch, channels, time)."""
    x = x.detach().cpu().double().numpy()
    batch, channels, length = x.shape
    ranges = [None] * channels
    if data_range is not None:
        lows, highs = (np.broadcast_to(end, channels) for end in data_range)
        ranges = list(zip(lows, highs, strict=True))
    if lengths is None:
        lengths = [length] * batch
    images = []
    for sample, own_length in zip(x, lengths, strict=True):
        for series, own_range in zip(sample[:, :own_length], ranges, strict=True):
            for name in fields:
                images.append(image(name, series, size, data_range=own_range, **options))
    return np.stack(images, 1).reshape(2, batch, -1, size, size)


def plot_of_states(
    rows, columns, shape, span, largest, norm="l2", threshold=None, percentage=10, normalize=False
):
    """Bounds on the plot between two arrays of states, each (count, components)."""
    distance = np.linalg.norm(rows[:, None] - columns, ord=NORM_ORDERS[norm], axis=-1)
    if threshold is not None:
        whole = (rows == rows.round()).all() and (columns == columns.round()).all()
        lower, upper = recurrences(distance, span, threshold, percentage, exact_ties=whole)
        tolerance = 1e-5
    else:
        lower = upper = distance / largest if normalize else distance
        tolerance = 1e-5 if normalize else 1e-5 * largest
    return np.stack([resized(lower, shape) - tolerance, resized(upper, shape) + tolerance])


def assert_matches(images, x, size, **options):
    assert_between(images, *limits(x, size, **options))


def assert_between(images, lower, upper):
    # A narrow type rounds once more, by at most half a unit in its last place.
    rounding = torch.finfo(images.dtype).eps / 2 * np.maximum(abs(lower), abs(upper))
    images = images.detach().cpu().double().numpy()
    assert images.shape == lower.shape
    np.testing.assert_array_equal(np.isnan(images), np.isnan(lower))
    excess = np.nan_to_num(np.maximum(lower - images, images - upper) - rounding, nan=-1)
    worst = np.unravel_index(excess.argmax(), excess.shape)
    assert excess.max() <= 0, (
        f"pixel {worst} is {images[worst]}, outside [{lower[worst]}, {upper[worst]}]"
    )
