"""A frozen timm network, read at its middle stages and pooled."""

import copy
import functools
import itertools
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, one_hot
from torch.nn.utils import fuse_conv_bn_eval

from fusiongaf.features.config import FeatureConfig
from fusiongaf.options.checks import must_be
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.devices import supports_bfloat16
from fusiongaf.training.randomness import drawing_from

# The three stages before the last, which in most networks have strides of 4, 8 and 16.
_STAGES = (-4, -3, -2)
_GRID = 4
_LAG_BANDS = 5

# timm's default weights for a name can change between its releases.
_WEIGHTS = {"resnet18": "resnet18.a1_in1k"}


class FrozenBackbone(nn.Module):
    """Images to features: for each stage, its maximum, a 4 × 4 grid of means, and 5 bands of lag.

    Attributes:
        widths: The features in each of those nine groups.
        is_folded: Whether the network's batch norm is merged into its convolutions.
        allows_bfloat16: Whether to compute in bfloat16 on a device that has instructions for it.
    """

    def __init__(self, config: FeatureConfig, network: nn.Module, is_folded: bool) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.is_folded = is_folded
        self.allows_bfloat16 = False
        self._bfloat16_copies: dict[torch.device, nn.Module] = {}
        image = torch.zeros(1, len(config.imaging.fields), config.size, config.size)
        try:
            stages = network(image.float())
        except (RuntimeError, AssertionError) as error:
            cause = f"the backbone {config.backbone} cannot take images of "
            raise ValueError(Message(cause, Option("size", config.size), f": {error}")) from error
        poolings = [_Pooling(*maps.shape[1:]) for maps in stages]
        self.poolings = nn.ModuleList(poolings)
        self.widths = [width for pooling in poolings for width in pooling.widths]

    @classmethod
    def create(cls, config: FeatureConfig, pretrained: bool | str) -> Self:
        """With published weights, those in a file, or random ones that are always the same."""
        planes = len(config.imaging.fields)
        if isinstance(pretrained, str):  # The file may have changed since the last fit.
            return cls(config, *_frozen_network(config.backbone, planes, pretrained))
        network, is_folded = _kept_network(config.backbone, planes, pretrained)
        return cls(config, copy.deepcopy(network), is_folded)

    @classmethod
    def empty(cls, config: FeatureConfig, is_folded: bool) -> Self:
        """With the layers of a saved backbone, to load its weights into."""
        network = _middle_stages(config.backbone, len(config.imaging.fields), pretrained=False)
        return cls(config, _fold_batch_norm(network) if is_folded else network, is_folded)

    def forward(self, images: Tensor) -> Tensor:
        may_round = self.allows_bfloat16 and not torch.compiler.is_compiling()
        if may_round and supports_bfloat16(images.device):
            stages = self._in_bfloat16(images.device)(images.bfloat16())
        else:
            stages = self.network(images)
        pairs = zip(self.poolings, stages, strict=True)
        pooled = torch.cat([pooling(maps) for pooling, maps in pairs], dim=1)
        return pooled.sign() * pooled.abs().sqrt()

    def _in_bfloat16(self, device: torch.device) -> nn.Module:
        if device not in self._bfloat16_copies:
            self._bfloat16_copies[device] = copy.deepcopy(self.network).bfloat16()
        return self._bfloat16_copies[device]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_bfloat16_copies": {}}


class _Pooling(nn.Module):
    """One stage's maps to their maxima, their grid of means and their means over bands of lag."""

    weights: Tensor

    def __init__(self, channels: int, rows: int, columns: int) -> None:
        super().__init__()
        if rows != columns:
            raise ValueError("the backbone must give square maps, with their channels first.")
        strips = adaptive_avg_pool2d(torch.eye(rows)[None], (min(_GRID, rows), rows))[0]
        grid = torch.kron(strips, strips)
        # A band of |row - column| stays the same when a pattern moves in time.
        lags = (torch.arange(rows)[:, None] - torch.arange(rows)).abs() / rows
        bands = one_hot((_LAG_BANDS * lags.sqrt()).long().flatten()).T.float()
        bands = bands[bands.any(dim=1)]
        bands = bands / bands.sum(dim=1, keepdim=True)
        self.register_buffer("weights", torch.cat([grid, bands]), persistent=False)
        self.widths = [channels, channels * len(grid), channels * len(bands)]

    def forward(self, maps: Tensor) -> Tensor:
        pixels = maps.flatten(2).transpose(1, 2).float()
        return torch.cat([pixels.amax(dim=1), (self.weights @ pixels).flatten(1)], dim=1)


@functools.lru_cache(maxsize=1)
def _kept_network(name: str, planes: int, pretrained: bool) -> tuple[nn.Module, bool]:
    """Kept, since building it takes longer than fitting a small set."""
    return _frozen_network(name, planes, pretrained)


def _frozen_network(name: str, planes: int, pretrained: bool | str) -> tuple[nn.Module, bool]:
    """The network, and whether its batch norm is folded."""
    with drawing_from(torch.Generator().manual_seed(0)):
        network = _middle_stages(name, planes, pretrained)
    folded = _fold_batch_norm(copy.deepcopy(network))
    is_folded = _agree(network, folded, planes)
    # Weights that bfloat16 holds exactly cut the gap between the two precisions to a third.
    return (folded if is_folded else network).bfloat16().float(), is_folded


def _middle_stages(name: str, planes: int, pretrained: bool | str) -> nn.Module:
    import timm  # It loads slowly, and only the image blocks need it.

    from fusiongaf.networks.backbone import create_timm_model

    if not timm.is_model(name):
        expected = "a name from timm.list_models(), such as resnet18 or densenet121"
        raise ValueError(must_be("backbone", expected, name))
    name = _WEIGHTS.get(name, name)
    if isinstance(pretrained, str):
        # Asked for features alone, timm would accept another network's file and load nothing.
        create_timm_model(name, pretrained, in_chans=planes)
    options = {"in_chans": planes, "features_only": True, "out_indices": _STAGES}
    return create_timm_model(name, pretrained, **options).float().eval().requires_grad_(False)


def _fold_batch_norm(network: nn.Module) -> nn.Module:
    """Merge each batch norm, in place, into the convolution that is registered just before it.

    A network may use its layers in another order, so check the result with `_agree`. Tracing would
    find the pairs exactly, but while it runs it changes `nn.Module` for every thread.
    """
    for parent in list(network.modules()):
        for (name, layer), (next_name, norm) in itertools.pairwise(list(parent.named_children())):
            if type(layer) is not nn.Conv2d or type(norm) is not nn.BatchNorm2d:
                continue
            if layer.out_channels == norm.num_features:
                parent.add_module(name, fuse_conv_bn_eval(layer, norm))
                parent.add_module(next_name, nn.Identity())
    return network


def _agree(network: nn.Module, folded: nn.Module, planes: int) -> bool:
    generator = torch.Generator().manual_seed(0)
    image = torch.randn(1, planes, 64, 64, dtype=torch.float32, generator=generator)
    try:
        expected = network(image)[-1]
    except (RuntimeError, AssertionError):  # It takes only one size, which is checked later.
        return False
    return bool((folded(image)[-1] - expected).norm() <= 1e-4 * expected.norm())
