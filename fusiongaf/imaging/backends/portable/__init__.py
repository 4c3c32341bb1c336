"""The back end in plain torch: any device, any float, and any derivative. It resizes first, as the kernels do."""

import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig
from ..interface import Capabilities, Series, is_wide
from .distances import slices
from .reading import prepare, clean, paa
from .tables import Angles, States

__all__ = ["CAPABILITIES", "describe", "forward", "paa", "prepare", "render"]

CAPABILITIES = Capabilities(float64=True)


def describe() -> str:
    return "portable torch"


def _tables(gaf_series: Series, rp_series: Series, config: KernelConfig, names: list[str]) -> dict[str, Angles | States]:
    frame = clean(gaf_series)
    tables: dict[str, Angles | States] = {}
    if config.has_gaf:
        tables["gasf"] = tables["gadf"] = Angles(frame, config)
    if "rp" in names:
        tables["rp"] = States(
            frame if rp_series is gaf_series else clean(rp_series), config, is_wide(rp_series.values.dtype)
        )
    return tables


def _field(table: Angles | States, name: str, rows: slice, config: KernelConfig) -> Tensor:
    return table.field(name, rows).masked_fill(table.bad, torch.nan).to(config.dtype)


def render(gaf_series: Series, rp_series: Series, config: KernelConfig, plot: Tensor | None) -> Tensor:
    """The images as one differentiable expression. `plot`, if given, stands in for the recurrence plots."""
    names = config.fields.split(",")
    painted = [name for name in names if name != "rp" or plot is None]
    tables = _tables(gaf_series, rp_series, config, painted)
    planes = [_field(tables[name], name, slice(None), config) if name in painted else plot for name in names]
    return torch.stack(planes, 2).flatten(1, 2).contiguous(memory_format=config.memory_format)  # type: ignore[arg-type]


@torch.no_grad()
def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor) -> None:
    names = config.fields.split(",")
    batch, channels, length = rp_series.values.shape
    planes = out.unflatten(1, (channels, len(names)))
    for samples in slices(batch, channels * max(length, config.size * config.columns)):
        first = gaf_series.part(samples)
        tables = _tables(first, first if rp_series is gaf_series else rp_series.part(samples), config, names)
        for rows in slices(config.size, len(first.values) * channels * config.columns):
            for plane, name in enumerate(names):
                planes[samples, :, plane, rows] = _field(tables[name], name, rows, config)
