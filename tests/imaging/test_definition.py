"""Every back end equals the textbook definition."""

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fusiongaf import fuse, gadf, gasf, recurrence_plot
from tests.imaging.oracle import assert_matches, distances

THRESHOLDS = [None, 1.5, "point", "distance"]


def random_walks(*shape, dtype=torch.float32):
    return torch.randn(*shape, dtype=dtype).cumsum(-1)


def is_interpreted(request, device):
    """Whether Triton's interpreter stands in for a GPU."""
    return request.node.callspec.params["device"] == "cuda" and device.type == "cpu"


def assert_fuse_matches(
    device, x, size, dtype=torch.float32, memory_format=torch.contiguous_format, **options
):
    images = fuse(x.to(device), size, dtype=dtype, memory_format=memory_format, **options)
    assert images.dtype == dtype
    assert images.device.type == device.type
    assert images.is_contiguous(memory_format=memory_format)
    assert_matches(images, x, size, **options)


@pytest.mark.parametrize(
    ("length", "size"),
    [(10, 1), (11, 7), (40, 32), (30, 50), (128, 64), (463, 97), (300, 128), (90, 150), (168, 160)],
)
def test_sizes(device, length, size):
    assert_fuse_matches(device, random_walks(2, 1, length), size)


@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("resize", ["bilinear", "paa"])
@pytest.mark.parametrize(
    ("dimension", "time_delay", "norm"),
    [(1, 1, "l2"), (3, 4, "l2"), (2, 3, "l1"), (4, 1, "linf"), (9, 2, "l2")],
)
def test_recurrence_options(device, threshold, resize, dimension, time_delay, norm):
    options = {
        "dimension": dimension,
        "time_delay": time_delay,
        "norm": norm,
        "normalize": dimension != 2,
    }
    assert_fuse_matches(
        device, random_walks(1, 2, 70), 21, threshold=threshold, resize=resize, **options
    )


@pytest.mark.parametrize("percentage", [0, 1, 2.5, 50, 99.9, 100])
@pytest.mark.parametrize("threshold", ["point", "distance"])
def test_percentages(device, threshold, percentage):
    assert_fuse_matches(
        device,
        random_walks(2, 1, 40).round(),
        32,
        fields=["rp"],
        threshold=threshold,
        percentage=percentage,
    )


@pytest.mark.parametrize("length", [300, 600, 1100])
@pytest.mark.parametrize("threshold", ["point", "distance"])
def test_thresholds_of_longer_series(device, length, threshold):
    x = random_walks(3, 1, length)
    x[1].round_()
    assert_fuse_matches(
        device,
        x,
        48,
        fields=["rp"],
        threshold=threshold,
        percentage=30,
        lengths=[length, length, 40],
    )


@pytest.mark.parametrize(
    "fields", [["gasf"], ["gadf"], ["rp"], ["rp", "gasf"], ["gadf", "rp", "gasf"]], ids="+".join
)
@pytest.mark.parametrize(("channels", "size"), [(1, 5), (1, 33), (3, 5), (5, 30)])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_fields_and_layouts(device, fields, channels, size, memory_format):
    assert_fuse_matches(
        device, random_walks(2, channels, 40), size, fields=fields, memory_format=memory_format
    )


@pytest.mark.parametrize(
    "options", [{"threshold": "point"}, {"resize": "paa"}, {"dimension": 6}], ids=str
)
@pytest.mark.parametrize(("channels", "size"), [(1, 130), (3, 20)])
def test_channels_last_with_other_options(device, options, channels, size):
    assert_fuse_matches(
        device, random_walks(1, channels, 140), size, memory_format=torch.channels_last, **options
    )


@pytest.mark.parametrize(
    ("offset", "scale", "dtype"),
    [
        (0, 1e-30, torch.float32),
        (0, 1e30, torch.float32),
        (101325, 1, torch.float32),
        (1e9, 1, torch.float64),
        (-1e9, 1e-3, torch.float64),
        (0, 1e-30, torch.float64),
    ],
)
@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("resize", ["bilinear", "paa"])
def test_offsets_and_scales(device, offset, scale, dtype, threshold, resize):
    if isinstance(threshold, float):
        threshold *= scale
    x = random_walks(1, 1, 50, dtype=dtype) * scale + offset
    assert_fuse_matches(device, x, 16, threshold=threshold, resize=resize, normalize=False)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
@pytest.mark.parametrize(
    ("step", "offset"), [(1, 0), (7, -3), (1, 10**9), (30011, 0), (123456789, 5)]
)
def test_whole_number_ties_recur(device, norm, step, offset):
    x = torch.randint(0, 6, (2, 1, 40)) * step + offset
    for threshold in (3 * step, "point", "distance"):
        assert_fuse_matches(
            device, x, 32, fields=["rp"], norm=norm, threshold=threshold, percentage=20
        )


def test_a_fractional_range_keeps_ties(device):
    x = torch.randint(1, 9, (1, 1, 40)).float() + 900
    assert_fuse_matches(device, x, 32, threshold=3, data_range=(0.3, 1000.7))


@pytest.mark.parametrize("sample_range", [(0, 1), (-1, 0), (-0.999999, 0.3), (0.99, 1)])
def test_sample_range(device, sample_range):
    assert_fuse_matches(device, random_walks(2, 1, 30), 30, sample_range=sample_range)


@pytest.mark.parametrize("resize", ["bilinear", "paa"])
@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize(
    "data_range", [(-2, 3), ([-1, 0.5, 40], [1, 9, 41]), (-4, np.array([1.0, 2, 3]))], ids=str
)
def test_data_range(device, resize, threshold, data_range):
    assert_fuse_matches(
        device,
        random_walks(2, 3, 40),
        12,
        data_range=data_range,
        resize=resize,
        threshold=threshold,
    )


def test_data_range_keeps_its_digits(device):
    x = 101325 + torch.rand(1, 1, 30, dtype=torch.float64) / 100
    assert_fuse_matches(device, x, 16, data_range=(101325.001, 101325.009))


@pytest.mark.parametrize("resize", ["bilinear", "paa"])
@pytest.mark.parametrize("threshold", THRESHOLDS)
def test_padding_has_no_effect(device, resize, threshold):
    x = random_walks(4, 2, 60)
    lengths = [60, 24, 37, 51]
    for series, length, padding in zip(x, lengths, [0, torch.nan, 1e30, torch.inf], strict=True):
        series[:, length:] = padding
    assert_fuse_matches(device, x, 16, lengths=lengths, resize=resize, threshold=threshold)


@pytest.mark.parametrize(
    "options", [{}, {"normalize": False}, {"threshold": "point"}, {"resize": "paa"}], ids=str
)
@pytest.mark.parametrize("data_range", [None, (-5, 5)])
def test_bad_and_constant_series_touch_no_other(device, options, data_range):
    x = random_walks(3, 2, 41)
    x[0, 0, 40] = torch.nan
    x[1, 1, 0] = torch.inf
    x[2, 0, 17] = -torch.inf
    x[2, 1] = 1013.3
    assert_fuse_matches(device, x, 4, data_range=data_range, **options)


@pytest.mark.parametrize(("length", "size"), [(128, 98), (500, 16), (9000, 2), (1031, 7)])
def test_window_bounds(device, length, size):
    assert_fuse_matches(device, random_walks(2, 1, length), size, fields=["gasf"], resize="paa")


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float16, torch.uint8, torch.int16, torch.int32, torch.bool]
)
def test_input_types(device, dtype):
    offset = 0 if dtype == torch.bool else 100
    x = torch.randint(0, 3, (2, 1, 30)) + offset
    assert_fuse_matches(device, x.to(dtype), 9)


def test_any_strides(device):
    x = random_walks(2, 3, 90).to(device)
    windows = x[0].unfold(1, 30, 20).transpose(0, 1)
    every_third = x[..., 1::3]
    time_first = x.permute(2, 1, 0).contiguous().permute(2, 1, 0)
    repeated = x[:1].expand(2, -1, -1)
    for view in every_third, time_first, repeated, windows:
        for resize in "bilinear", "paa":
            expected = fuse(view.contiguous(), 9, resize=resize)
            assert torch.equal(fuse(view, 9, resize=resize), expected)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_half_precision_rounds_once(request, device, dtype, memory_format):
    x = (random_walks(3, 2, 50) * torch.tensor([1e-6, 1, 1e5])[:, None, None]).to(device)
    x[1, 0, 3] = torch.nan
    options = {"normalize": False, "memory_format": memory_format}
    tolerance = {"rtol": 0, "atol": 0}
    if device.type == "cuda":
        # Each type has its own kernel, which may fuse its multiplications differently.
        tolerance = {"rtol": torch.finfo(dtype).eps, "atol": 1e-6}
    elif is_interpreted(request, device) and dtype == torch.bfloat16:
        # Triton's interpreter truncates to bfloat16, where a GPU rounds.
        tolerance = {"rtol": 2**-7, "atol": 0}
    for size in 5, 20:
        expected = fuse(x, size, **options).to(dtype)
        images = fuse(x, size, dtype=dtype, **options)
        torch.testing.assert_close(images, expected, equal_nan=True, **tolerance)


def test_float64_output_has_float64_precision():
    x = random_walks(40, dtype=torch.float64)
    plot = recurrence_plot(x, dimension=3, time_delay=2, dtype=torch.float64)
    np.testing.assert_allclose(plot, distances(x.numpy(), 3, 2, "l2"), rtol=0, atol=1e-13)


def test_a_long_series_is_scanned_to_its_ends(device):
    x = torch.rand(3, 1, 20_001)
    x[0, 0, -1] = 5
    x[1, 0, 9_999] = -5
    x[2, 0, 12_345] = torch.nan
    x = x.to(device)
    # Bilinear resizing reads 2 samples a line. Only the extremes depend on the rest.
    expected = [gasf(series, 16, data_range=(series.min(), series.max())) for series in x[:2]]
    images = gasf(x, 16)
    torch.testing.assert_close(images[:2], torch.stack(expected))
    assert images[2].isnan().all()


def test_taps_of_a_long_series_do_not_overflow(request, device):
    size = 2100
    length = 2**19 + 1  # Twice the product of the two is past 2³¹.
    ramp = torch.linspace(0, 1, length, device=device)
    if is_interpreted(request, device):
        pytest.skip("too many pixels to interpret")
    line = torch.arange(size) / size
    first_row = recurrence_plot(ramp, size)[0].cpu()
    torch.testing.assert_close(first_row[1:], line[1:], atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [(30,), (2, 30), (2, 3, 30), (2, 1, 2, 30)])
def test_single_fields_keep_leading_axes(device, shape):
    x = random_walks(*shape)
    textbook = {"dimension": 1, "time_delay": 1, "normalize": False}
    for function, field in (gasf, "gasf"), (gadf, "gadf"), (recurrence_plot, "rp"):
        images = function(x.to(device))
        assert images.shape == (*shape, 30)
        assert_matches(
            images.reshape(-1, 1, 30, 30), x.reshape(-1, 1, 30), 30, fields=[field], **textbook
        )


@pytest.mark.parametrize("length", [20, 170])
def test_a_full_resolution_plot_has_a_line_for_each_state(device, length):
    x = random_walks(1, 1, length)
    plot = recurrence_plot(x.to(device), dimension=3, time_delay=4, threshold="point")
    assert plot.unique().tolist() == [0, 1]
    assert_matches(plot, x, length - 8, fields=["rp"], threshold="point")


@st.composite
def calls(draw):
    """Series, a size and options for `fuse`."""
    options = {
        "fields": draw(st.lists(st.sampled_from(["gasf", "gadf", "rp"]), min_size=1, unique=True)),
        "dimension": draw(st.integers(1, 6)),
        "time_delay": draw(st.integers(1, 3)),
        "norm": draw(st.sampled_from(["l1", "l2", "linf"])),
        "threshold": draw(st.sampled_from([*THRESHOLDS, 0])),
        "percentage": draw(st.floats(0, 100)),
        "normalize": draw(st.booleans()),
        "resize": draw(st.sampled_from(["bilinear", "paa"])),
        "data_range": draw(st.sampled_from([None, (-1.5, 2.25)])),
        "memory_format": draw(st.sampled_from([torch.contiguous_format, torch.channels_last])),
    }
    size = draw(st.integers(1, 40))
    states = max(size, 2) if options["resize"] == "paa" else 2
    shortest = (options["dimension"] - 1) * options["time_delay"] + states
    lengths = draw(st.lists(st.integers(shortest, shortest + 60), min_size=1, max_size=2))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 999)))
    channels = draw(st.integers(1, 3))
    x = torch.randn(len(lengths), channels, max(lengths), generator=generator).cumsum(-1)
    if draw(st.booleans()):
        x = x.round()
    options["lengths"] = lengths if len(lengths) > 1 else None
    return x, size, options


@settings(
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.differing_executors],
)
@given(case=calls())
def test_any_options(device, case):
    x, size, options = case
    assert_fuse_matches(device, x, size, **options)
