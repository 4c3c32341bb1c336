"""The score of gap-free series, as one torch module that can be exported."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.estimators.anomaly.channels import ChannelExtractor
from fusiongaf.estimators.anomaly.neighbours import References, soft_log
from fusiongaf.storage import Arrays, Settings

_PART_WEIGHTS = {
    "image": 1.0,
    "difference": 0.5,
    "levels": 0.25,
    "series_spectra": 0.25,
    "envelope_spectra": 0.1,
    "series_convolutions": 1.0,
    "slope_convolutions": 0.5,
}

# It is added to a squared distance, so that rounding cannot decide the logarithm.
_LEAST_SQUARED_DISTANCE = 1e-3
_LEAST_SQUARED_LEVEL_DISTANCE = 0.1
_LEAST_DEVIATION = 0.05
_LEVEL_WEIGHT = 0.8

# A series this near to a reference, in every part and channel, is that reference.
_COPY_SQUARED_DISTANCE = 1e-4


class AnomalyScorer(nn.Module):
    """Gap-free series (N, d, n) to their scores (N,), which are higher for normal series.

    In each part of the features, each channel has a distance to its nearest reference series, and
    so have all channels together. Their logarithms give two measures: one of the pattern, from
    all parts, and one of the levels alone. Each becomes a z-score among held-out healthy series,
    and the largest decides.

    Attributes:
        mean, deviation: (d + 1, measures), of the held-out series' measures.
        held_out: (references, d + 1, measures), each reference's own z-scores when it was held
            out. It gets those again, since it would otherwise be its own nearest neighbour.
        is_unique: (references,), False for one that the training set held more than once.
    """

    weights: Tensor
    gains: Tensor
    floors: Tensor
    mean: Tensor
    deviation: Tensor
    held_out: Tensor
    is_unique: Tensor

    def __init__(self, extractor: ChannelExtractor, n_references: int) -> None:
        super().__init__()
        n_channels = extractor.config.n_channels
        self.extractor = extractor
        self.references = nn.ModuleList(
            References(n_references, n_channels, width, of_levels=name == "levels")
            for name, width in extractor.widths.items()
        )
        is_levels = torch.tensor([name == "levels" for name in extractor.parts])
        weights = torch.tensor([_PART_WEIGHTS[name] for name in extractor.parts])
        weights = torch.stack([weights / weights.sum(), is_levels.to(weights)], dim=1)
        floors = torch.where(is_levels, _LEAST_SQUARED_LEVEL_DISTANCE, _LEAST_SQUARED_DISTANCE)
        self.register_buffer("weights", weights)
        self.register_buffer("gains", torch.tensor([1, _LEVEL_WEIGHT]))
        self.register_buffer("floors", floors)
        self.register_buffer("mean", torch.zeros(n_channels + 1, 2))
        self.register_buffer("deviation", torch.ones(n_channels + 1, 2))
        self.register_buffer("held_out", torch.zeros(n_references, n_channels + 1, 2))
        self.register_buffer("is_unique", torch.ones(n_references, dtype=torch.bool))
        self.float().eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.with_channels(x)[0]

    def with_channels(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The scores (N,), and each channel's own (N, d)."""
        details = self.details(self.extractor(x))
        return details.amin(dim=(1, 2)), details[:, :-1].amin(dim=2)

    def details(self, features: Tensor) -> Tensor:
        """(N, d + 1, 2): scores of the pattern and the levels, in each channel and then in all."""
        distances = self._distances(features)
        z_scores = (self._measures(distances) - self.mean) / self.deviation
        largest = torch.stack([part.amax(dim=0) for part in distances]).amax(dim=0)
        least, nearest = largest.min(dim=1)
        is_copy = (least < _COPY_SQUARED_DISTANCE) & self.is_unique[nearest]
        return self._as_scores(
            torch.where(is_copy[:, None, None], self.held_out[nearest], z_scores)
        )

    def fit(self, features: Tensor, is_related: Tensor, is_unique: Tensor) -> np.ndarray:
        """Keep the references, and return their held-out scores.

        `is_related` is (references, references): those that are held out along with each.
        """
        for references, values in zip(self.references, self._by_part(features), strict=True):
            assert isinstance(references, References)
            references.fit(values)
        step = max(1, 1024 // features.shape[1])
        measures = []
        for rows, related in zip(features.split(step), is_related.split(step), strict=True):
            distances = [part.masked_fill(related, torch.inf) for part in self._distances(rows)]
            measures.append(self._measures(distances))
        values = torch.cat(measures)
        self.mean, self.deviation = _moments(values, torch.ones_like(is_related[0]))
        # The moments are held out too, or a few series would set their own standard.
        mean, deviation = _moments(values, ~torch.eye(len(values), dtype=torch.bool).to(is_related))
        self.held_out = (values - mean) / deviation
        self.is_unique = is_unique
        return self._as_scores(self.held_out).amin(dim=(1, 2)).numpy(force=True).astype(np.float64)

    def pack(self) -> tuple[Settings, Arrays]:
        """All but the extractor, for a model file."""
        arrays = {}
        for name, value in self.state_dict().items():
            if not name.startswith("extractor."):
                arrays[name] = (value.half() if name.endswith(".points") else value).numpy(
                    force=True
                )
        return {"n_references": len(self.held_out)}, arrays

    @classmethod
    def unpack(cls, extractor: ChannelExtractor, settings: Settings, arrays: Arrays) -> Self:
        scorer = cls(extractor, settings["n_references"])
        state = {name: torch.tensor(value) for name, value in arrays.items()}
        scorer.load_state_dict(state | extractor.state_dict(prefix="extractor."))
        return scorer

    def _by_part(self, features: Tensor) -> tuple[Tensor, ...]:
        return features.split(list(self.extractor.widths.values()), dim=2)

    def _distances(self, features: Tensor) -> list[Tensor]:
        """For each part, (d, N, references), squared."""
        pairs = zip(self.references, self._by_part(features), strict=True)
        return [references(values) for references, values in pairs]

    def _measures(self, distances: list[Tensor]) -> Tensor:
        nearest = []
        for part in distances:
            together = part.mean(dim=0, keepdim=True)
            nearest.append(torch.cat([part.amin(dim=2), together.amin(dim=2)]).T)
        return (torch.stack(nearest, dim=2) + self.floors).log() @ self.weights / 2

    def _as_scores(self, z_scores: Tensor) -> Tensor:
        return -soft_log(z_scores * self.gains)


def _moments(values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the deviation over the series that the mask marks, or each of its rows marks."""
    weights = mask.to(values.dtype) / mask.sum(dim=-1, keepdim=True)
    centre = values.mean(dim=0)
    mean = torch.tensordot(weights, values - centre, dims=1)
    variance = torch.tensordot(weights, (values - centre).square(), dims=1) - mean.square()
    return centre + mean, (variance + _LEAST_DEVIATION**2).sqrt()
