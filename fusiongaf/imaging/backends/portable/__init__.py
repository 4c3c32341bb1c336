"""The back end in plain torch: any device, any float, and any derivative. It resizes first, as the kernels do."""

import torch
from torch import Tensor

from ...request import Request
from ..interface import Series, is_wide
from .distances import slices
from .reading import admit, clean, shorten
from .tables import Angles, States

__all__ = ["admit", "paint", "render", "shorten"]


def _tables(angular: Series, embedded: Series, request: Request, names: list[str]) -> dict[str, Angles | States]:
    frame = clean(angular)
    tables: dict[str, Angles | States] = {}
    if request.has_angles:
        tables["gasf"] = tables["gadf"] = Angles(frame, request)
    if "rp" in names:
        tables["rp"] = States(
            frame if embedded is angular else clean(embedded), request, is_wide(embedded.values.dtype)
        )
    return tables


def _field(table: Angles | States, name: str, rows: slice, request: Request) -> Tensor:
    return table.field(name, rows).masked_fill(table.bad, torch.nan).to(request.dtype)


def render(angular: Series, embedded: Series, request: Request, plot: Tensor | None) -> Tensor:
    """The images as one differentiable expression. `plot`, if given, stands in for the recurrence plots."""
    names = request.fields.split(",")
    painted = [name for name in names if name != "rp" or plot is None]
    tables = _tables(angular, embedded, request, painted)
    planes = [_field(tables[name], name, slice(None), request) if name in painted else plot for name in names]
    return torch.stack(planes, 2).flatten(1, 2).contiguous(memory_format=request.memory_format)  # type: ignore[arg-type]


@torch.no_grad()
def paint(angular: Series, embedded: Series, request: Request, out: Tensor) -> None:
    names = request.fields.split(",")
    batch, channels, length = embedded.values.shape
    planes = out.unflatten(1, (channels, len(names)))
    for samples in slices(batch, channels * max(length, request.size * request.columns)):
        first = angular.part(samples)
        tables = _tables(first, first if embedded is angular else embedded.part(samples), request, names)
        for rows in slices(request.size, len(first.values) * channels * request.columns):
            for plane, name in enumerate(names):
                planes[samples, :, plane, rows] = _field(tables[name], name, rows, request)
