"""The CUDA back end. Everything runs on the current stream, and nothing waits for the device.

plan.py    which kernels a call launches, with the tiles of tiles.py
kernels/   the Triton kernels
select.py  thresholds that depend on the data, in CUDA C++
lines.py   the lines of recurrence plots, in CUDA C++
upload.py  lengths and ranges from the host, in CUDA C++
launch.py  compiling and launching both kinds of kernel
"""

import torch
from torch import Tensor

from fusiongaf.imaging.backends.cuda import lines, plan, upload
from fusiongaf.imaging.backends.cuda.layout import Layout
from fusiongaf.imaging.backends.interface import Capabilities, LineConfig, Series, is_wide
from fusiongaf.imaging.kernel_config import KernelConfig

if torch.version.hip:
    raise ImportError("this is a ROCm build of torch")

CAPABILITIES = Capabilities()

# The kernels read these as they are. Any other type is converted first.
_INPUT_DTYPES = (
    torch.float32,
    torch.float64,
    torch.bfloat16,
    torch.float16,
    torch.int16,
    torch.int32,
    torch.int64,
)


def describe() -> str:
    return "Triton and CUDA C++"


def _on_device(tensor: Tensor | None, device: torch.device) -> Tensor | None:
    if tensor is None:
        return None
    tensor = tensor.contiguous()
    return upload.to_device(tensor, device) if tensor.is_cpu else tensor


def prepare(series: Series) -> Series:
    values = series.values
    if values.dtype not in _INPUT_DTYPES:
        values = values.to(torch.float64 if is_wide(values.dtype) else torch.float32)
    elif series.lengths is None and series.bounds is None:
        return series
    with torch.cuda.device_of(values):
        lengths = _on_device(series.lengths, values.device)
        bounds = _on_device(series.bound_rows(), values.device)
    return Series(values, lengths, bounds, series.min_length)


def paa(series: Series, origin: Tensor, count: int, overlapping: bool) -> Tensor:
    run = plan.paa_plan(Layout.of(series), count, overlapping)
    with torch.cuda.device_of(origin):
        return run(series, origin)


def forward(gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor) -> None:
    rp_layout = None if rp_series is gaf_series else Layout.of(rp_series)
    out_is_aligned = out.data_ptr() % 16 == 0
    run = plan.forward_plan(Layout.of(gaf_series), rp_layout, config, out_is_aligned)
    with torch.cuda.device_of(out):
        run(gaf_series, rp_series, out)


def quantify(series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
    run = lines.lines_plan(Layout.of(series), config, line_config)
    with torch.cuda.device_of(series.values):
        return run(series)
