"""Each part of the features, against a slow definition in NumPy or SciPy."""

import copy
import itertools

import numpy as np
import pytest
import scipy.signal
import timm
import torch
from safetensors.torch import save_file

from fusiongaf import FusionFeatures, fuse
from fusiongaf.features import backbone
from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.convolutions import Convolutions
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.images import Images
from fusiongaf.features.levels import Levels
from fusiongaf.features.part import MAX_GROUP_WIDTH, ChannelSketch
from fusiongaf.features.slope import slope, slope_length
from fusiongaf.features.spectra import welch


def make_config(n_channels=1, length=40, **options):
    params = FusionFeatures(16, backbone="test_resnet").set_params(**options).get_params()
    return FeatureConfig.from_options(params, n_channels, length)


def fitted(part, x):
    part.fit([x], torch.Generator().manual_seed(0))
    return part


def convolutions_by_definition(part, series):
    """One series (d, n), a kernel at a time, in float64."""
    shares = []
    for index, dilation in enumerate(part.dilations):
        reach = 4 * dilation
        for kernel, peaks in enumerate(itertools.combinations(range(9), 3)):
            weights = np.zeros(2 * reach + 1)
            weights[::dilation] = [2 if tap in peaks else -1 for tap in range(9)]
            mixed = series[part.mixes[index, kernel].numpy()].sum(axis=0, dtype=np.float64)
            if (index + kernel) % 2 == 0 or len(mixed) <= 2 * reach:
                mixed = np.pad(mixed, reach)
            responses = np.correlate(mixed, weights, "valid")
            shares.extend(np.mean(responses[:, None] > part.biases[index, kernel].numpy(), axis=0))
    return np.array(shares)


@pytest.mark.parametrize(
    ("n_channels", "trained_length", "length"),
    [(1, 2, 2), (1, 64, 64), (3, 33, 33), (12, 100, 7), (2, 20, 131)],
)
def test_the_convolution_kernel_and_its_torch_form_follow_the_definition(
    n_channels, trained_length, length
):
    config = make_config(n_channels, trained_length)
    part = fitted(Convolutions(config, of_slope=False), torch.randn(5, n_channels, trained_length))
    x = torch.randn(2, n_channels, length)
    expected = convolutions_by_definition(part, x[1].numpy())
    for shares in (part.measure([x]), part.shares_in_torch(x)):
        # Rounding may put one response in thousands on the other side of its bias.
        assert np.count_nonzero(np.abs(shares[1].numpy() - expected) > 1e-6) <= 2


def test_quantised_series_have_no_ties_for_rounding_to_decide():
    x = torch.randint(3, (6, 2, 50)) * 0.1 + 0.7
    part = fitted(Convolutions(make_config(2, 50), of_slope=False), x)
    torch.testing.assert_close(part.measure([x]), part.shares_in_torch(x))


def test_the_convolution_kernel_gives_the_same_on_several_threads(monkeypatch):
    batch = [torch.randn(7, 2, 300), torch.randn(1, 2, 90)]
    part = fitted(Convolutions(make_config(2, 300), of_slope=True), batch[0])
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    expected = part.measure(batch)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(part.measure(batch), expected)


@pytest.mark.parametrize(("length", "segment"), [(64, 16), (32, 32), (10, 16)])
def test_welch_agrees_with_scipy(length, segment):
    x = torch.randn(2, 3, length, dtype=torch.float64)
    width = min(length, segment)
    _, _, spectra = scipy.signal.spectrogram(
        x.numpy(), window="hann", nperseg=width, noverlap=width // 2, nfft=segment, mode="complex"
    )
    # SciPy divides by the window's energy, which is 3/8 of its width.
    expected = 3 / 8 * np.mean(np.abs(spectra) ** 2, axis=-1)
    np.testing.assert_allclose(welch(x, segment), expected, atol=1e-12)


@pytest.mark.parametrize(("length", "step"), [(2, 0), (30, 1), (30, 4), (5, 9), (1000, 40)])
def test_the_slope_of_a_ramp_is_its_rise_over_a_step(length, step):
    found = slope(torch.arange(float(length))[None, None], step)
    assert found.shape == (1, 1, slope_length(length, step))
    torch.testing.assert_close(found, torch.full_like(found, max(1, min(step, length // 2))))


def test_levels_estimate_a_laplacian_kernel_of_the_quantiles():
    x = torch.randn(12, 2, 25) * torch.rand(12, 1, 1) + torch.randn(12, 2, 1)
    part = fitted(Levels(make_config(2, 25)), x)
    values = x.numpy()
    shares = np.linspace(0, 1, 17)
    columns = [*np.quantile(values, shares, axis=2), *np.quantile(np.diff(values), shares, axis=2)]
    columns += [values.mean(axis=2), np.log(values.std(axis=2) + 1e-4)]
    scores = np.arcsinh((np.stack(columns, axis=2) - part.centre.numpy()) / part.spread.numpy())
    distances = np.abs(scores[:, None] - scores).sum(axis=(2, 3))
    features = part.measure([x])
    expected = np.exp(-distances / distances.mean())
    np.testing.assert_allclose(features @ features.T / 2048, expected, atol=0.07)


def test_a_sketch_bounds_the_width_and_keeps_inner_products():
    sketch = ChannelSketch(n_channels=201, width=300)
    sketch.fit(torch.Generator().manual_seed(0))
    values = torch.randn(4, 201, 300) + torch.randn(4, 1, 300) + 1
    sketched = sketch(values)
    assert sketched.shape[1] <= MAX_GROUP_WIDTH
    exact = values.flatten(1) @ values.flatten(1).T
    assert (sketched @ sketched.T - exact).abs().max() < 0.15 * exact.max()


def test_image_features_are_pooled_stages_of_the_network_in_the_file(tmp_path):
    network = timm.create_model("test_resnet").eval()
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1.5)
            module.running_mean.normal_(0, 0.1)
    save_file(network.state_dict(), tmp_path / "weights.safetensors")
    config = make_config(length=60, size=32)
    frozen = backbone.FrozenBackbone.create(config, str(tmp_path / "weights.safetensors"))
    assert frozen.is_folded

    x = torch.randn(3, 1, 60).cumsum(dim=2)
    images = fuse(x, 32, sample_range=(-0.95, 0.95))
    images = torch.stack([1.7 * images[:, 0], 1.7 * images[:, 1], 5 * (images[:, 2] - 0.3)], dim=1)
    with torch.no_grad():
        (maps,) = network.forward_intermediates(images, indices=[1], intermediates_only=True)
    maxima, grid, bands = Images(config, frozen).measure([x]).split(frozen.widths, dim=1)[:3]
    expected_grid = torch.nn.functional.avg_pool2d(maps, 2).permute(0, 2, 3, 1).flatten(1)
    diagonal = maps.diagonal(dim1=2, dim2=3).mean(dim=2)
    # The frozen weights are rounded to bfloat16.
    tolerance = {"atol": 0.02 * float(maps.max()), "rtol": 0}
    torch.testing.assert_close(maxima.square(), maps.amax(dim=(2, 3)), **tolerance)
    torch.testing.assert_close(grid.square(), expected_grid, **tolerance)
    torch.testing.assert_close(bands[:, : maps.shape[1]].square(), diagonal, **tolerance)


def test_a_network_that_uses_its_layers_out_of_order_is_not_folded(monkeypatch):
    class NormFirst(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = torch.nn.Conv2d(3, 3, 3)
            self.norm = torch.nn.BatchNorm2d(3)
            self.norm.running_mean.fill_(1)

        def forward(self, images):
            return [self.conv(self.norm(images))]

    monkeypatch.setattr(backbone, "_middle_stages", lambda *_: NormFirst().eval())
    monkeypatch.setattr(backbone, "_kept_network", backbone._kept_network.__wrapped__)
    assert not backbone.FrozenBackbone.create(make_config(), pretrained=False).is_folded


def test_every_part_stays_on_its_device():
    """The meta device stands in for a GPU: torch refuses to mix its tensors with the CPU's."""
    extractor = FeatureExtractor.create(make_config(40, 300), pretrained=False).to("meta")
    batch = [torch.empty(2, 40, length, device="meta") for length in (3, 300)]
    for part in extractor.parts.values():
        part.fit(batch, torch.Generator())
        part.fit_standardisation(part.measure(batch))
    features = extractor.standardise(extractor.measure(batch))
    assert (features.device.type, features.shape) == ("meta", (4, extractor.width))
    assert {buffer.device.type for buffer in extractor.buffers()} == {"meta"}


def test_the_extractor_exports_with_a_free_batch_size():
    X = torch.randn(9, 2, 20).cumsum(dim=2)
    model = FusionFeatures(8, backbone="test_resnet", pretrained=False, device="cpu")
    extractor = copy.deepcopy(model.fit(X.numpy()).extractor_)
    extractor.allow_bfloat16(False)
    program = torch.export.export(extractor, (X[:3],), dynamic_shapes=[{0: torch.export.Dim("n")}])
    # Rounding may move one of the convolutions' counts. A series' features have a norm near 2.6.
    assert (program.module()(X) - extractor(X)).norm(dim=1).max() < 0.02
