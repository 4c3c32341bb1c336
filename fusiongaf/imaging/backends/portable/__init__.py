"""The back end in plain torch: any device, any float and any derivative.

Like the kernels, it resizes the series first and never builds an n x n matrix.
"""

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import Capabilities, Series, is_wide
from fusiongaf.imaging.backends.portable.distances import chunks
from fusiongaf.imaging.backends.portable.fields import AngularFields, RecurrencePlots
from fusiongaf.imaging.backends.portable.lines import quantify
from fusiongaf.imaging.backends.portable.resizing import paa
from fusiongaf.imaging.backends.portable.scaling import clean, prepare
from fusiongaf.imaging.kernel_config import KernelConfig

__all__ = [
    "CAPABILITIES",
    "describe",
    "differentiable_forward",
    "forward",
    "paa",
    "prepare",
    "quantify",
]

CAPABILITIES = Capabilities(float64=True)

_Table = AngularFields | RecurrencePlots


def describe() -> str:
    return "portable torch"


@torch.no_grad()
def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor) -> None:
    """Fill `out` a few samples and rows at a time, which keeps memory flat."""
    names = config.field_names
    batch, channels, length = rp_series.values.shape
    planes = out.unflatten(1, (channels, len(names)))
    for samples in chunks(batch, channels * max(length, config.size * config.columns)):
        gaf_part = gaf_series.part(samples)
        rp_part = gaf_part if rp_series is gaf_series else rp_series.part(samples)
        tables = _make_tables(gaf_part, rp_part, config, names)
        for rows in chunks(config.size, len(gaf_part.values) * channels * config.columns):
            for position, name in enumerate(names):
                planes[samples, :, position, rows] = _pixels(tables[name], name, rows, config)


def differentiable_forward(
    gaf_series: Series, rp_series: Series, config: KernelConfig, plots: Tensor | None
) -> Tensor:
    """The images as one expression. `plots`, if given, are the finished recurrence plots."""
    planes = {} if plots is None else {"rp": plots}
    missing = [name for name in config.field_names if name not in planes]
    tables = _make_tables(gaf_series, rp_series, config, missing)
    for name in missing:
        planes[name] = _pixels(tables[name], name, slice(None), config)
    images = torch.stack([planes[name] for name in config.field_names], 2).flatten(1, 2)
    return images.contiguous(memory_format=config.memory_format)


def _make_tables(
    gaf_series: Series, rp_series: Series, config: KernelConfig, names: list[str]
) -> dict[str, _Table]:
    """For each of the named fields, the table that gives its pixels."""
    cleaned = clean(gaf_series)
    tables: dict[str, _Table] = {}
    if config.has_gaf:
        tables["gasf"] = tables["gadf"] = AngularFields(cleaned, config)
    if "rp" in names:
        if rp_series is not gaf_series:
            cleaned = clean(rp_series)
        tables["rp"] = RecurrencePlots(cleaned, config, is_wide(rp_series.values.dtype))
    return tables


def _pixels(table: _Table, name: str, rows: slice, config: KernelConfig) -> Tensor:
    return table.pixels(name, rows).masked_fill(table.bad, torch.nan).to(config.dtype)
