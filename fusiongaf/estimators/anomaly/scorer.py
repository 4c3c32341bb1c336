"""The score of gap-free series, as one torch module that can be exported."""

from typing import NamedTuple, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.estimators.anomaly.channels import ChannelExtractor
from fusiongaf.estimators.anomaly.neighbours import References, soft_log
from fusiongaf.estimators.anomaly.statistics import STATISTICS, HealthyRange
from fusiongaf.features.config import PARTS
from fusiongaf.storage import Arrays, Settings


class _Distance(NamedTuple):
    """A weighted mean of the parts' log distances, and how it becomes a z-score.

    Attributes:
        usual_deviation: Its standard deviation in most data, which a few series cannot outweigh.
        least_deviation: Added to the deviation in quadrature.
        allowance: Taken off the z-score.
    """

    weights: dict[str, float]
    usual_deviation: float
    least_deviation: float
    allowance: float


_PATTERN_WEIGHTS = {
    "image": 1.0,
    "difference": 0.5,
    "levels": 0.25,
    "series_spectra": 0.25,
    "envelope_spectra": 0.25,
    "series_convolutions": 1.0,
    "slope_convolutions": 0.5,
}
_PATTERN = _Distance(_PATTERN_WEIGHTS, usual_deviation=0.15, least_deviation=0.03, allowance=0)
_LEVELS = _Distance({"levels": 1}, usual_deviation=0.4, least_deviation=0.2, allowance=0.75)

# The usual deviation counts as much as this many series.
_PRIOR_SERIES = 10

# A series this near to a reference, in every channel, is that reference. Rounding grows
# with a reference's squared norm, so this is a share of 1 more than that.
_COPY_SQUARED_DISTANCE = 5e-5

_CHANNELS_IN_A_PASS = 1024

MEASURES = ("pattern", "levels", *STATISTICS)
"""What is scored in each channel. Without the `levels` block there is only the first."""


class AnomalyScorer(nn.Module):
    """Gap-free series (N, d, n) to their scores (N,), which are higher for normal series.

    In each part of the features, each channel has a distance to its nearest reference series, and
    so have all channels together. These give a z-score for the pattern and one for the levels.
    Each level statistic gives another, from its healthy range. The score is -log(1 + z) for the
    largest of them all, or log(1 - z) if that is negative.

    Attributes:
        mean, deviation: (d + 1, distances), among the held-out reference series.
        held_out: (references, d + 1, measures), each reference's own z-scores when it was held
            out. It gets those again, since it would otherwise be its own nearest neighbour.
        is_unique: (references,), False for one that the training set held more than once.
    """

    weights: Tensor
    allowances: Tensor
    mean: Tensor
    deviation: Tensor
    held_out: Tensor
    is_unique: Tensor

    def __init__(self, extractor: ChannelExtractor, n_references: int) -> None:
        super().__init__()
        n_channels = extractor.config.n_channels
        has_levels = "levels" in extractor.parts
        self.extractor = extractor
        self.references = nn.ModuleList(
            References(n_references, n_channels, width, of_levels=name == "levels")
            for name, width in extractor.widths.items()
        )
        self.healthy_range = HealthyRange(n_channels) if has_levels else None
        self._kinds = [_PATTERN, _LEVELS] if has_levels else [_PATTERN]
        weights = [
            [kind.weights.get(name, 0.0) for kind in self._kinds] for name in extractor.parts
        ]
        n_measures = len(MEASURES) if has_levels else 1
        self.register_buffer("weights", torch.tensor(weights / np.sum(weights, axis=0)))
        self.register_buffer(
            "allowances", torch.tensor([float(kind.allowance) for kind in self._kinds])
        )
        self.register_buffer("mean", torch.zeros(n_channels + 1, len(self._kinds)))
        self.register_buffer("deviation", torch.ones(n_channels + 1, len(self._kinds)))
        self.register_buffer("held_out", torch.zeros(n_references, n_channels + 1, n_measures))
        self.register_buffer("is_unique", torch.ones(n_references, dtype=torch.bool))
        self.float().eval()

    def forward(self, x: Tensor) -> Tensor:
        return self.with_channels(x)[0]

    def with_channels(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The scores (N,), and each channel's own (N, d)."""
        details = self.details(self.extractor(x))
        return details.amin(dim=(1, 2)), details[:, :-1].amin(dim=2)

    def details(self, features: Tensor) -> Tensor:
        """(N, d + 1, measures): a score for each of `MEASURES`, in each channel and then in all."""
        distances = self._distances(features)
        z_scores = (self._log_distances(distances) - self.mean) / self.deviation - self.allowances
        if self.healthy_range is not None:
            z_scores = _with_range(z_scores, self.healthy_range(self._parts(features)["levels"]))
        is_copy, nearest = self._find_copies(distances)
        return -soft_log(torch.where(is_copy[:, None, None], self.held_out[nearest], z_scores))

    def fit(self, features: Tensor, is_related: Tensor, is_unique: Tensor) -> np.ndarray:
        """Keep the references, and return their held-out scores.

        `is_related` is (references, references): those that are held out along with each.
        """
        parts = self._parts(features)
        for references, values in zip(self._references(), parts.values(), strict=True):
            references.fit(values)
        step = max(1, _CHANNELS_IN_A_PASS // features.shape[1])
        passes = []
        for rows, related in zip(features.split(step), is_related.split(step), strict=True):
            distances = [part.masked_fill(related, torch.inf) for part in self._distances(rows)]
            passes.append(self._log_distances(distances))
        values = torch.cat(passes)

        # The moments are held out too, or a few series would set their own standard.
        others = 1 - torch.eye(len(values)).to(values)
        mean, deviation = self._moments(values, others)
        self.held_out = (values - mean) / deviation - self.allowances
        self.mean, self.deviation = self._moments(values, values.new_ones(len(values)))
        if self.healthy_range is not None:
            of_range = self.healthy_range.fit(parts["levels"], is_related)
            self.held_out = _with_range(self.held_out, of_range)
        self.is_unique = is_unique
        return (-soft_log(self.held_out)).amin(dim=(1, 2)).numpy(force=True).astype(np.float64)

    def pack(self) -> tuple[Settings, Arrays]:
        """All but the extractor, for a model file."""
        arrays = {}
        for name, value in self.state_dict().items():
            if not name.startswith("extractor."):
                stored = value.half() if name.endswith(".points") else value
                arrays[name] = stored.numpy(force=True)
        return {"n_references": len(self.held_out)}, arrays

    @classmethod
    def unpack(cls, extractor: ChannelExtractor, settings: Settings, arrays: Arrays) -> Self:
        scorer = cls(extractor, settings["n_references"])
        state = {name: torch.tensor(value) for name, value in arrays.items()}
        scorer.load_state_dict(state | extractor.state_dict(prefix="extractor."))
        return scorer

    def _references(self) -> list[References]:
        return cast(list[References], list(self.references))

    def _parts(self, features: Tensor) -> dict[str, Tensor]:
        widths = self.extractor.widths
        return dict(zip(widths, features.split(list(widths.values()), dim=2), strict=True))

    def _distances(self, features: Tensor) -> list[Tensor]:
        """For each part, (d, N, references), squared."""
        pairs = zip(self._references(), self._parts(features).values(), strict=True)
        return [references(values) for references, values in pairs]

    def _find_copies(self, distances: list[Tensor]) -> tuple[Tensor, Tensor]:
        """A mask (N,) of the series that are a unique reference, and which one each would be."""
        smooth: list[Tensor] = []
        counted: list[Tensor] = []
        for name, references, part in zip(
            self.extractor.parts, self._references(), distances, strict=True
        ):
            kind = counted if name in PARTS["convolutions"] else smooth
            kind.append(part / (1 + references.norms))
        # The convolutions count comparisons, which rounding can decide.
        least, nearest = torch.cat(smooth or counted).amax(dim=0).min(dim=1)
        return (least < _COPY_SQUARED_DISTANCE) & self.is_unique[nearest], nearest

    def _log_distances(self, distances: list[Tensor]) -> Tensor:
        """(N, d + 1, kinds), to the nearest references."""
        nearest = []
        for references, part in zip(self._references(), distances, strict=True):
            together = part.mean(dim=0, keepdim=True)
            least = torch.cat([part.amin(dim=2), together.amin(dim=2)])
            nearest.append(least.T + references.least_squared_distance)
        return torch.stack(nearest, dim=2).log() @ self.weights / 2

    def _moments(self, values: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the deviation of the series that have a 1 in the mask, or in each row."""
        count = len(values)
        weights = mask / mask.sum(dim=-1, keepdim=True)
        centre = values.mean(dim=0)
        mean = torch.tensordot(weights, values - centre, dims=1)
        variance = torch.tensordot(weights, (values - centre).square(), dims=1) - mean.square()
        usual = values.new_tensor([kind.usual_deviation for kind in self._kinds])
        least = values.new_tensor([kind.least_deviation for kind in self._kinds])
        variance = (count * variance + _PRIOR_SERIES * usual**2) / (count + _PRIOR_SERIES)
        return centre + mean, (variance + least**2).sqrt()


def _with_range(z_scores: Tensor, of_range: Tensor) -> Tensor:
    """Add the statistics' z-scores. All channels together take the channels' mean."""
    of_range = torch.cat([of_range, of_range.mean(dim=1, keepdim=True)], dim=1)
    return torch.cat([z_scores, of_range], dim=2)
