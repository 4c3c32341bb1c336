"""Small cases with known answers, on points where imaging often surprises its users."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fusiongaf import fuse, gadf, gasf, inverse_gasf, mtf, recurrence_plot
from fusiongaf.imaging import backends


def test_amplitude_survives_a_data_range(device):
    x = torch.tensor([[60, 140], [60, 200]], device=device)
    fields = gasf(x, data_range=(60, 200))
    assert fields[:, 1, 1].tolist() == pytest.approx([-0.9592, 1], abs=1e-4)
    assert gasf(x)[:, 1, 1].tolist() == [1, 1]


def test_new_data_is_clamped_to_the_range(device):
    x = torch.tensor([[60, 140, 400], [60, 140, 200]], device=device)
    over, at = fuse(x, 3, dimension=1, data_range=(60, 200))
    assert torch.equal(over, at)


def test_each_sensor_gets_its_own_triple(device):
    x = torch.randn(2, 3, 128, device=device)
    triples = [fuse(x[:, sensor], 16) for sensor in range(3)]
    assert torch.equal(fuse(x, 16), torch.cat(triples, 1))


@pytest.mark.parametrize(
    ("transform", "shape"),
    [(fuse, (200, 1)), (gasf, (200, 1)), (mtf, (200, 1)), (fuse, (8, 128, 9))],
)
def test_time_first_is_refused(transform, shape):
    with pytest.raises(ValueError, match="Time must be the last axis"):
        transform(torch.randn(shape))


def test_padding_stays_out(device):
    x = torch.tensor([[5, 6, 7, 0, 0]], device=device)
    assert gasf(x, size=3, lengths=[3])[0, 0, 0] == 1
    assert gasf(x)[0, 0, 0].item() == pytest.approx(-0.63, abs=0.01)


def test_back_from_a_picture(device):
    field = gasf(torch.tensor([2, 4, 10], device=device), sample_range=(0, 1))
    assert inverse_gasf(field).tolist() == pytest.approx([0, 0.25, 1])


def test_window_means_back_from_a_picture(device):
    x = torch.tensor([0, 2, 9, 9, 3, 3], device=device)
    field = gasf(x, 3, sample_range=(0, 1), resize="paa")
    assert inverse_gasf(field).tolist() == pytest.approx([0, 1, 0.25])


def test_a_stuck_sensor(device):
    x = torch.full((5,), 1013.3, dtype=torch.float64, device=device)
    assert gasf(x, size=2, resize="paa").tolist() == [[1, 1], [1, 1]]


@pytest.mark.parametrize(("threshold", "ones"), [("distance", 17), ("point", 5)])
def test_the_two_thresholds(device, threshold, ones):
    x = torch.tensor([0, 1, 2, 3, 100], device=device)
    assert recurrence_plot(x, threshold=threshold, percentage=20).sum() == ones


def test_only_bilinear_enlarges():
    assert fuse(torch.randn(30), 64).shape == (3, 64, 64)
    with pytest.raises(ValueError, match="'paa' cannot enlarge"):
        fuse(torch.randn(30), 64, resize="paa")
    with pytest.raises(ValueError, match="Markov transition field cannot enlarge"):
        mtf(torch.randn(30), 64)


def test_small_markov_fields():
    # Bins 0 0 1 1 0: from 0, half the steps stay; from 1, half the steps stay.
    assert mtf([1, 2, 9, 8, 0], n_bins=2, strategy="uniform").unique().tolist() == [0.5]
    assert mtf([0, 9, 0, 9], n_bins=2).tolist() == [[0, 1, 0, 1], [1, 0, 1, 0]] * 2


def test_a_markov_field_among_the_others(device):
    x = torch.randn(3, 2, 40, device=device)
    lengths = [40, 17, 25]
    x[2, 1, 3] = torch.nan
    images = fuse(
        x,
        16,
        fields=["gadf", "mtf", "rp"],
        n_bins=4,
        lengths=lengths,
        memory_format=torch.channels_last,
    )
    assert images.is_contiguous(memory_format=torch.channels_last)
    for image, sample, length in zip(images, x, lengths, strict=True):
        alone = sample[:, :length]
        fields = gadf(alone, 16), mtf(alone, 16, n_bins=4), fuse(alone, 16, fields="rp")[:, 0]
        assert_close(image, torch.stack(fields, 1).flatten(0, 1), equal_nan=True)
    assert images[2, 3:].isnan().all()


def test_a_markov_field_does_not_depend_on_scale():
    x = torch.randn(50, dtype=torch.float64)
    assert torch.equal(mtf(x * 2.0**-100, 10), mtf(x, 10))


def test_row_wise_fields_read_strided_views_in_place(monkeypatch):
    addresses = []
    forward = backends.forward

    def record_address(series, config, out):
        addresses.append(series.values.data_ptr())
        forward(series, config, out)

    monkeypatch.setattr(backends, "forward", record_address)
    recording = np.random.default_rng(0).normal(size=(2, 5, 60))
    across = gasf(recording.swapaxes(-1, -2))
    windows = gasf(np.lib.stride_tricks.sliding_window_view(recording, 20, -1)[..., ::5, :], 8)
    assert addresses == [recording.ctypes.data] * 2
    assert torch.equal(across[1, 7], gasf(recording[1, :, 7]))
    assert torch.equal(windows[1, 3, 2], gasf(recording[1, 3, 10:30], 8))
