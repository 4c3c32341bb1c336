"""The CUDA back end. Nothing here waits for the device, and everything runs on the current stream."""

import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig
from ..interface import Capabilities, Series, is_wide
from . import launch, plan

if torch.version.hip:
    raise ImportError("this is a ROCm build of torch")

CAPABILITIES = Capabilities()

_READABLE = (torch.float32, torch.float64, torch.bfloat16, torch.float16, torch.int16, torch.int32, torch.int64)


def describe() -> str:
    return "Triton and CUDA C++"


def _bring(tensor: Tensor, values: Tensor) -> Tensor:
    tensor = tensor.contiguous()
    return launch.deliver(tensor, values.device) if tensor.is_cpu else tensor


def prepare(series: Series) -> Series:
    values, lengths, bounds, shortest = series
    if values.dtype not in _READABLE:
        values = values.to(torch.float64 if is_wide(values.dtype) else torch.float32)
    elif lengths is None and bounds is None:
        return series
    with torch.cuda.device_of(values):
        lengths = None if lengths is None else _bring(lengths, values)
        bounds = None if bounds is None else _bring(series.bound_rows(), values)  # type: ignore[arg-type]
    return Series(values, lengths, bounds, shortest)


def paa(series: Series, origin: Tensor, count: int) -> Tensor:
    kernel, parts = plan.shortener(plan.Layout.of(series), count)
    means = origin.new_empty(*series.values.shape[:2], count, parts)
    with torch.cuda.device_of(means):
        kernel(series.values, series.lengths, origin.contiguous(), means)
    return means.sum(-1) if parts > 1 else means.squeeze(-1)


def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor) -> None:
    second = None if rp_series is gaf_series else plan.Layout.of(rp_series)
    painter = plan.painter(plan.Layout.of(gaf_series), second, config, out.data_ptr() % 16 == 0)
    with torch.cuda.device_of(out):
        painter(gaf_series, rp_series, out)
