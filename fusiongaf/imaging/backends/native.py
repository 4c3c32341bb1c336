"""The CPU back end: hands addresses to the C++ kernel in csrc/cpu."""

import functools
import os
from collections.abc import Sequence

import torch  # before the extension, so that both share one OpenMP runtime
from torch import Tensor

from ..request import DTYPES, NORMS, RULES, Request
from . import _native  # type: ignore[attr-defined]
from .interface import Series, is_wide

_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


os.register_at_fork(after_in_child=_note_fork)


def _threads() -> int:
    # OpenMP's threads do not survive a fork, and a child that asked for them would wait for ever.
    return 1 if _forked else torch.get_num_threads()


def admit(series: Series) -> Series:
    values, lengths, bounds, shortest = series
    if values.dtype not in (torch.float32, torch.float64):
        values = values.to(torch.float64 if is_wide(values.dtype) else torch.float32)
    elif lengths is None:
        return series
    return Series(values, None if lengths is None else lengths.contiguous(), bounds, shortest)


def _batch(series: Series, rows: Tensor | None) -> tuple[int, ...]:
    values, lengths = series.values, series.lengths
    return (
        *(values.data_ptr(), values.dtype == torch.float64, *values.shape, *values.stride()),
        *(0 if lengths is None else lengths.data_ptr(), series.shortest),
        *((0, 0) if rows is None else (rows.data_ptr(), rows.numel() // 2)),
    )


@functools.lru_cache(maxsize=256)
def _settings(request: Request) -> tuple[float, ...]:
    return (
        *(request.size, request.columns, request.field_count, *request.planes),
        *(request.dimension, request.time_delay, request.split),
        *(NORMS.index(request.norm), RULES.index(request.rule), request.level, request.floor, request.ceiling),
        *(DTYPES.index(request.dtype), request.channels_last, request.corners),
    )


def shorten(series: Series, origin: Tensor, count: int) -> Tensor:
    origin = origin.contiguous()
    means = origin.new_empty(*series.values.shape[:2], count)
    _native.shorten(_batch(series, None), origin.data_ptr(), count, means.data_ptr(), _threads())
    return means


def paint(angular: Series, embedded: Series, request: Request, out: Tensor, factors: Sequence[Request] = ()) -> None:
    """Given `factors`, a request for each channel, it paints joint plots."""
    rows = angular.bound_rows()
    first = _batch(angular, rows)
    second = first if embedded is angular else _batch(embedded, rows)
    _native.paint(
        first, second, _settings(request), tuple(map(_settings, factors)), out.data_ptr(), out.nbytes, _threads()
    )


def pull_back(series: Series, request: Request, upstream: Tensor) -> Tensor:
    """The gradient of the series, from that of their bilinear images."""
    series, upstream = admit(series), upstream.to(torch.promote_types(request.dtype, torch.float32))
    rows, gradient = series.bound_rows(), series.values.new_zeros(series.values.shape)
    pixels = (upstream.data_ptr(), *upstream.stride())
    _native.pull_back(_batch(series, rows), _settings(request), pixels, gradient.data_ptr(), _threads())
    return gradient


def markov(series: Series, request: Request, n_bins: int, strategy: int, edges: Tensor | None) -> Tensor:
    """Markov transition fields, (batch, channels, size, size). `edges`, in float64, are for the normal strategy."""
    series = admit(series)
    rows, binning = series.bound_rows(), (n_bins, strategy, 0 if edges is None else edges.data_ptr())
    out = series.values.new_empty(*series.values.shape[:2], request.size, request.size, dtype=request.dtype)
    _native.markov(_batch(series, rows), _settings(request), binning, out.data_ptr(), out.nbytes, _threads())
    return out
