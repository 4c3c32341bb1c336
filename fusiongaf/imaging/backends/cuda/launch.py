"""Starting kernels on torch's current stream: Triton's, and those in csrc/cuda, which NVRTC compiles at run time."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc
from torch import Tensor


class Launch:
    """A Triton kernel with all but its tensors bound.

    Going through Triton's dispatch takes longer than painting a small batch, so after the first call this goes
    straight to the compiled kernel. One instance must therefore see one device, and tensors of the same kind.
    """

    def __init__(self, kernel: Any, programs: int, *scalars: Any, warps: int = 4) -> None:
        self.kernel, self.grid, self.scalars, self.warps = kernel, (programs, 1, 1), scalars, warps
        self.compiled: Any = None

    def __call__(self, *tensors: Tensor | None) -> None:
        if self.compiled is not None:
            self.compiled(*tensors, *self.scalars)
        elif (kernel := self.kernel[self.grid](*tensors, *self.scalars, num_warps=self.warps)) is not None:
            self.compiled = kernel[self.grid]


def _checked(reply: tuple[Any, ...]) -> Any:
    status, *values = reply
    if status != 0:
        raise RuntimeError(f"CUDA answered {status!r}.")
    return values[0] if values else None


def source(file: str) -> bytes:
    package = Path(__file__).parents[3]
    installed, checked_out = package / "csrc" / file, package.parent / "csrc" / "cuda" / file
    return (installed if installed.exists() else checked_out).read_bytes()


def compile_source(file: str, macros: tuple[str, ...], architecture: str) -> bytes:
    """Needs no GPU, and no nvcc."""
    program = _checked(nvrtc.nvrtcCreateProgram(source(file), file.encode(), 0, [], []))
    try:
        options = [
            f"--gpu-architecture={architecture}",
            "--std=c++17",
            "-default-device",
            *(f"-D{macro}" for macro in macros),
        ]
        if nvrtc.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])[0] != 0:
            log = bytes(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            _checked(nvrtc.nvrtcGetProgramLog(program, log))
            raise RuntimeError(f"{file} did not compile for {architecture}:\n{log.decode()}")
        binary = bytes(_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, binary))
        return binary
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@functools.cache
def _module(file: str, macros: tuple[str, ...], device: int) -> Any:
    major, minor = torch.cuda.get_device_capability(device)
    return _checked(driver.cuModuleLoadData(compile_source(file, macros, f"sm_{major}{minor}")))


@functools.cache
def _function(file: str, macros: tuple[str, ...], name: str, device: int) -> Any:
    return _checked(driver.cuModuleGetFunction(_module(file, macros, device), name.encode()))


def run(
    file: str, macros: tuple[str, ...], name: str, blocks: int, threads: int, job: ctypes.Structure, *ints: int
) -> None:
    """Start `name(job, *ints)` on the current device."""
    device = torch.cuda.current_device()
    # A thread that has made no CUDA call yet has no context for the driver to use.
    if not int(_checked(driver.cuCtxGetCurrent())):
        _checked(driver.cuCtxSetCurrent(_checked(driver.cuDevicePrimaryCtxRetain(device))))
    function, stream = _function(file, macros, name, device), torch.cuda.current_stream().cuda_stream
    arguments = (job, *ints), (None, *[ctypes.c_int] * len(ints))
    _checked(driver.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, 0))


class _Parcel(ctypes.Structure):
    WORDS = 500
    _fields_ = (("to", ctypes.c_void_p), ("count", ctypes.c_int64), ("words", ctypes.c_int64 * WORDS))


def deliver(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a small contiguous CPU tensor of 8-byte values to `device`, with no wait, and safely under graph capture."""
    copy = torch.empty_like(tensor, device=device)
    for start in range(0, tensor.numel(), _Parcel.WORDS):
        parcel = _Parcel(copy.data_ptr() + 8 * start, min(_Parcel.WORDS, tensor.numel() - start))
        ctypes.memmove(parcel.words, tensor.data_ptr() + 8 * start, 8 * parcel.count)
        run("deliver.cu", (), "deliver", 1, 128, parcel)
    return copy
