"""The parts of the features as one torch module, from raw series to a table."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Self, cast

import torch
from torch import Tensor, nn

from fusiongaf.features.backbone import FrozenBackbone
from fusiongaf.features.config import IMAGE_PARTS, FeatureConfig
from fusiongaf.features.convolutions import Convolutions
from fusiongaf.features.images import Differences, Images
from fusiongaf.features.levels import Levels
from fusiongaf.features.part import Batch, Part
from fusiongaf.features.spectra import Spectra
from fusiongaf.features.trends import Trends
from fusiongaf.storage import Arrays, Settings, add_prefix, strip_prefix

# Scaled values are clamped to this, so that a spectrum's squares stay finite in float32.
_LARGEST_VALUE = 1e12


class FeatureExtractor(nn.Module):
    """Gap-free series (N, d, n) to standardised features (N, width). It can be exported.

    Attributes:
        centre, unit: (d, 1), each channel's typical level and spread. They stay float64 and on the
            CPU, so that a small signal on a large offset keeps its digits.
    """

    def __init__(
        self, config: FeatureConfig, names: Collection[str], backbone: FrozenBackbone | None
    ) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone
        self.modules_by_part = nn.ModuleDict(
            {name: self._make_part(name, config) for name in names}
        )
        self.centre = torch.zeros(config.n_channels, 1, dtype=torch.float64)
        self.unit = torch.ones(config.n_channels, 1, dtype=torch.float64)
        self.float().eval()

    @classmethod
    def create(cls, config: FeatureConfig, pretrained: bool | str) -> Self:
        """An unfitted extractor with every part of the config's blocks."""
        backbone = FrozenBackbone.create(config, pretrained) if config.has_images else None
        return cls(config, config.parts, backbone)

    @property
    def parts(self) -> dict[str, Part]:
        return cast(dict[str, Part], dict(self.modules_by_part.items()))

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts.values())

    @property
    def device(self) -> torch.device:
        return next(self.buffers()).device

    @property
    def allows_bfloat16(self) -> bool:
        return self.backbone is not None and self.backbone.allows_bfloat16

    def allow_bfloat16(self, allowed: bool) -> None:
        if self.backbone is not None:
            self.backbone.allows_bfloat16 = allowed

    def keep_parts(self, names: Collection[str]) -> None:
        """Drop every other part, and the backbone if nothing then uses it."""
        for name in self.parts.keys() - names:
            del self.modules_by_part[name]
        if not any(name in IMAGE_PARTS for name in names):
            self.backbone = None

    def scale_channels(self, x: Tensor) -> Tensor:
        """Raw series as the parts take them, on the device that they came on."""
        scaled = (x - self.centre.to(x.device)) / self.unit.to(x.device)
        scaled = scaled.clamp(-_LARGEST_VALUE, _LARGEST_VALUE).float()
        # A single sample becomes a constant series, which has a step.
        return scaled.repeat(1, 1, 2) if x.shape[2] == 1 else scaled

    def measure(self, batch: Batch, names: Collection[str] | None = None) -> dict[str, Tensor]:
        """The features of some parts, or of all, before standardisation."""
        parts = self.parts
        return {name: parts[name].measure(batch) for name in (parts if names is None else names)}

    def standardise(self, measured: Mapping[str, Tensor]) -> Tensor:
        """What `measure` gave for every part, as one table."""
        tables = [part.standardise(measured[name]) for name, part in self.parts.items()]
        return torch.cat(tables, dim=1)

    def forward(self, x: Tensor) -> Tensor:
        return self.standardise(self.measure([self.scale_channels(x)]))

    def pack(self) -> tuple[Settings, Arrays]:
        """Everything for a model file, the backbone's weights included."""
        settings = {
            "config": asdict(self.config),
            "parts": list(self.parts),
            "is_folded": None if self.backbone is None else self.backbone.is_folded,
            "allows_bfloat16": self.allows_bfloat16,
        }
        state = {name: value.numpy(force=True) for name, value in self.state_dict().items()}
        scaling = {"centre": self.centre.numpy(), "unit": self.unit.numpy()}
        return settings, add_prefix("state.", state) | scaling

    @classmethod
    def unpack(cls, settings: Settings, arrays: Arrays) -> Self:
        config = FeatureConfig.from_dict(settings["config"])
        backbone = None
        if settings["is_folded"] is not None:
            backbone = FrozenBackbone.empty(config, settings["is_folded"])
        extractor = cls(config, settings["parts"], backbone)
        state = strip_prefix("state.", arrays)
        extractor.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
        extractor.centre = torch.tensor(arrays["centre"])
        extractor.unit = torch.tensor(arrays["unit"])
        extractor.allow_bfloat16(settings["allows_bfloat16"])
        return extractor

    def _make_part(self, name: str, config: FeatureConfig) -> Part:
        match name:
            case "image" | "difference":
                assert self.backbone is not None
                part_class = Images if name == "image" else Differences
                return part_class(config, self.backbone)
            case "levels":
                return Levels(config)
            case "series_spectra" | "envelope_spectra":
                return Spectra(config, of_envelope=name == "envelope_spectra")
            case "series_convolutions" | "slope_convolutions":
                return Convolutions(config, of_slope=name == "slope_convolutions")
            case "trends":
                return Trends(config)
        raise ValueError(f"the features {name!r} must come from a newer fusiongaf. Upgrade it.")
