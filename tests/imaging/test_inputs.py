"""What `fuse` takes, and what it says about the rest."""

import numpy as np
import pytest
import torch

from fusiongaf import fuse, gasf, joint_recurrence_plot, mtf

X = torch.randn(2, 3, 30, generator=torch.Generator().manual_seed(0), dtype=torch.float64)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((30,), (3, 8, 8)),
        ((4, 30), (4, 3, 8, 8)),
        ((4, 2, 30), (4, 6, 8, 8)),
        ((0, 2, 30), (0, 6, 8, 8)),
        ((0, 30), (0, 3, 8, 8)),
    ],
)
@pytest.mark.parametrize(
    "options",
    [{}, {"resize": "paa", "threshold": "point"}, {"fields": ["gasf", "mtf", "rp"]}],
    ids=str,
)
def test_shapes(shape, expected, options):
    assert fuse(torch.randn(shape), 8, **options).shape == expected
    assert fuse(torch.randn(shape, device="meta"), 8, **options).shape == expected


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def packed(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", "f8")])
    records["value"] = array
    return records["value"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        np.ndarray.tolist,
        list,
        read_only,
        packed,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.longdouble),
        lambda a: a.astype(object),
        lambda a: a[..., ::-1].copy()[..., ::-1],
        lambda a: [[torch.tensor(channel) for channel in sample] for sample in a],
    ],
)
def test_forms_of_the_same_values(form):
    assert torch.equal(fuse(form(X.numpy()), 8), fuse(X, 8))


def test_masked_values_are_bad_values():
    assert fuse(np.ma.masked_greater(np.arange(30.0), 28), 8).isnan().all()


def test_a_list_of_unequal_series(device):
    series = [torch.randn(2, length, device=device) for length in (40, 12, 25)]
    alone = [fuse(one[None], 8) for one in series]
    torch.testing.assert_close(fuse(series, 8), torch.cat(alone))


def test_unequal_lists_of_mixed_types_keep_their_digits():
    wide = [10**9, 10**9 + 1, 10**9 + 3]
    assert torch.equal(gasf([np.float32([1, 2]), wide], 3)[1], gasf(wide, 3))


def test_lengths_go_along_the_first_axis():
    x = torch.randn(2, 3, 4, 20)
    assert torch.equal(gasf(x, 5, lengths=[9, 20])[0], gasf(x[0, ..., :9], 5))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last], ids=str)
def test_out_is_filled_and_nothing_else_is_touched(device, memory_format):
    x = X.to(device, copy=True)
    for size in 3, 13:
        buffer = torch.full((4, 9, size, size), -77.0, device=device)
        buffer = buffer.contiguous(memory_format=memory_format)
        out = buffer[1:3]
        assert fuse(x, size, out=out) is out
        torch.testing.assert_close(out, fuse(x, size))
        assert (buffer[::3] == -77).all()
    assert torch.equal(x.cpu(), X)


def test_out_of_one_series_and_of_one_field():
    out = torch.empty(3, 8, 8)
    assert torch.equal(fuse(X[0, 0], 8, out=out), fuse(X[0, 0], 8))
    assert torch.equal(gasf(X[0], 8, out=out), gasf(X[0], 8))
    assert torch.equal(mtf(X[0], 8, out=out), mtf(X[0], 8))


@pytest.mark.parametrize("transform", [mtf, joint_recurrence_plot])
@pytest.mark.parametrize("layout", ["strided", "over the input"])
def test_transforms_with_no_operator_take_any_out(transform, layout):
    expected = transform(X.float(), 8)
    buffer = torch.zeros(*expected.shape, 2)
    x = X.float()
    if layout == "strided":
        out = buffer[..., 0]
    else:
        out = buffer.flatten()[: expected.numel()].view_as(expected)
        x = buffer.flatten()[: X.numel()].view_as(X).copy_(X)
    assert torch.equal(transform(x, 8, out=out), expected)


@pytest.mark.parametrize("transform", [fuse, gasf, mtf, joint_recurrence_plot])
def test_autograd_notices_that_out_was_overwritten(transform):
    out = torch.zeros_like(transform(X, 8))
    weight = torch.ones(1, requires_grad=True)
    loss = (out * weight).sum()
    transform(X, 8, out=out)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"size": 0}, ValueError, "size must be a whole number from 1"),
        ({"size": 0.5}, TypeError, "size must be a whole number"),
        ({"size": True}, TypeError, "size must be a whole number"),
        ({"size": 10**6}, ValueError, "GB of memory"),
        ({"fields": ["gaf"]}, ValueError, "fields must be one of"),
        ({"fields": []}, ValueError, "one or more"),
        ({"fields": ["rp", "rp"]}, ValueError, "each once"),
        ({"fields": {"rp", "gasf"}}, TypeError, "tuple or list"),
        ({"fields": "mtf", "n_bins": 1}, ValueError, "n_bins must be a whole number from 2"),
        ({"fields": "mtf", "strategy": "kmeans"}, ValueError, "strategy must be one of"),
        ({"dimension": 0}, ValueError, "dimension"),
        ({"dimension": 9}, ValueError, "dimension=9, time_delay=4, which need 34 samples"),
        ({"time_delay": -1}, ValueError, "time_delay"),
        ({"norm": 2}, ValueError, "norm must be one of 'l1'"),
        ({"threshold": -1}, ValueError, "threshold must be"),
        ({"threshold": float("nan")}, ValueError, "threshold must be"),
        ({"threshold": "points"}, ValueError, "threshold must be"),
        ({"threshold": True}, TypeError, "threshold must be a finite number"),
        ({"percentage": 101}, ValueError, "percentage"),
        ({"normalize": "no"}, TypeError, "normalize"),
        ({"sample_range": (0, 2)}, ValueError, "sample_range"),
        ({"sample_range": None}, TypeError, "sample_range must be a pair"),
        ({"data_range": (1, 1)}, ValueError, "low < high"),
        ({"data_range": (0, np.inf)}, ValueError, "finite"),
        ({"data_range": ([0, 0], [1, 1])}, ValueError, "3 channels"),
        ({"data_range": ([0, 0], [1, 1, 1])}, ValueError, "alike"),
        ({"data_range": 5}, TypeError, "data_range must be a pair"),
        ({"resize": "nearest"}, ValueError, "resize"),
        ({"lengths": [30]}, ValueError, r"shape \(2,\)"),
        ({"lengths": [30, 31]}, ValueError, "only 30 samples"),
        ({"lengths": [30, 9]}, ValueError, "as low as 9"),
        ({"lengths": [30.0, 20.5]}, TypeError, "whole numbers"),
        ({"lengths": [30, 20], "size": None}, ValueError, "need a size"),
        ({"dtype": torch.uint8}, ValueError, "dtype"),
        ({"memory_format": torch.preserve_format}, ValueError, "memory_format"),
        ({"out": torch.empty(2, 9, 8, 7)}, ValueError, "out must have shape"),
        ({"out": torch.empty(2, 9, 8, 8).half()}, ValueError, "dtype=torch.float32"),
        ({"out": torch.empty(2, 9, 8, 16)[..., ::2]}, ValueError, "contiguous"),
        ({"out": np.empty((2, 9, 8, 8))}, TypeError, "out must be a tensor"),
        ({"x": X.clone().requires_grad_(), "out": torch.empty(2, 9, 8, 8)}, ValueError, "gradient"),
        ({"x": X[None]}, ValueError, "flatten"),
        ({"x": 3.0}, ValueError, "single number"),
        ({"x": X.cfloat()}, TypeError, "real numbers"),
        ({"x": ["a", "b"]}, TypeError, "real numbers"),
        ({"x": [X[0], X[1, :2]]}, ValueError, "only in length"),
        ({"x": [X[0], X[1, :, 1:]], "lengths": [20, 20]}, ValueError, "their own lengths"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_cause(options, error, message):
    with pytest.raises(error, match=message):
        fuse(**{"x": X, "size": 8, **options})


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match="no option 'image_size'"):
        gasf(X, image_size=8)


@pytest.mark.parametrize(
    ("samples", "overlaps"),
    [
        (slice(80, 100), False),
        (slice(81, 101), True),
        (slice(60, 100, 2), False),
        (slice(62, 102, 2), True),
        (slice(150, 170), True),
        (slice(291, 311), True),
        (slice(292, 312), False),
    ],
    ids=str,
)
def test_out_may_touch_the_input_but_not_overlap_it(samples, overlaps):
    buffer = torch.randn(400)
    x = buffer[samples]
    out = buffer[100:292].view(3, 8, 8)
    if overlaps:
        with pytest.raises(ValueError, match="shares memory"):
            fuse(x, 8, out=out)
    else:
        assert torch.equal(fuse(x, 8), fuse(x, 8, out=out))


@pytest.mark.parametrize("resize", ["bilinear", "paa"])
@pytest.mark.parametrize("threshold", [None, "point"])
def test_unreadable_bad_lengths_and_ranges_give_nan(device, monkeypatch, resize, threshold):
    monkeypatch.setattr("fusiongaf.imaging.inputs._on_host", lambda tensor: False)
    x = torch.randn(4, 4, 30, device=device)
    options = {"resize": resize, "threshold": threshold}
    images = fuse(x, 4, lengths=torch.tensor([20, -5, 9, 10**12], device=device), **options)
    assert images[1:].isnan().all()
    torch.testing.assert_close(images[:1], fuse(x[:1, :, :20], 4, **options))
    ends = torch.tensor([[-1, 2, torch.nan, 0], [1, 2, 1, torch.inf]], device=device)
    images = fuse(x[:1], 4, data_range=ends, **options)
    assert images[:, 3:].isnan().all()
    torch.testing.assert_close(images[:, :3], fuse(x[:1, :1], 4, data_range=(-1, 1), **options))
