"""Launching kernels on torch's current stream: Triton's, and the CUDA C++ in csrc/cuda.

Both kinds are compiled on first use. If one cannot be built, loaded or launched, the error becomes
a `BackendUnavailableError`, and the portable back end takes over.
"""

import ctypes
import functools
import re
import subprocess
from pathlib import Path
from typing import Any

import torch
from cuda.bindings import driver, nvrtc
from torch import Tensor

from fusiongaf.imaging.backends.interface import BackendUnavailableError
from fusiongaf.imaging.kernel_config import KernelConfig
from fusiongaf.options.imaging import NORMS

MAX_BLOCKS = 2**16  # past this, each block takes several tiles
_MAX_FIXED_DIMENSION = 4

_TRITON_REMEDY = (
    "Triton needs a C compiler and Python's headers: install gcc and python3-dev, or name a "
    "compiler in the variable CC. It also needs a cache folder that it can write "
    "(TRITON_CACHE_DIR), and a GPU and driver that this build of torch supports."
)
_NVRTC_REMEDY = (
    "Reinstall torch for this GPU and driver, so that its cuda-bindings and NVRTC match them."
)


def _root_cause(error: BaseException) -> str:
    """One line on what went wrong first."""
    while error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, subprocess.CalledProcessError):
        return f"{error.cmd[0]} failed"  # the whole command fills a screen
    # An error from Triton's compiler quotes the source first, and gives its reason last.
    last_line = str(error).strip().rpartition("\n")[2]
    return f"{type(error).__name__}: {last_line}"


def _translate(error: Exception, kernel_name: str, remedy: str) -> Exception:
    """The error to raise in place of one from building, loading or launching a kernel."""
    cause = _root_cause(error)
    # Triton passes on the driver's errors as text alone.
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "out of memory" in cause:
        return torch.OutOfMemoryError(f"{kernel_name} ran out of memory ({cause}).")
    return BackendUnavailableError(f"{kernel_name} could not be built or run ({cause}).", remedy)


class TritonLaunch:
    """A Triton kernel with its grid and all of its arguments bound, except the leading tensors.

    Triton's dispatch takes longer than imaging a small batch, so after the first call this goes
    straight to the compiled kernel. One instance must therefore always see the same device, and
    tensors of the same types and alignment.
    """

    def __init__(self, kernel: Any, *, programs: int, warps: int = 4, **arguments: Any) -> None:
        self.kernel = kernel
        self.grid = (programs, 1, 1)
        self.warps = warps
        self.arguments = tuple(arguments[name] for name in kernel.arg_names[-len(arguments) :])
        self.compiled: Any = None

    def __call__(self, *tensors: Tensor | None) -> None:
        try:
            if self.compiled is None:
                self._compile_and_launch(tensors)
            else:
                self.compiled(*tensors, *self.arguments)
        except Exception as error:  # Triton's failures have no common class
            raise _translate(error, self.kernel.fn.__name__, _TRITON_REMEDY) from error

    def _compile_and_launch(self, tensors: tuple[Tensor | None, ...]) -> None:
        compiled = self.kernel[self.grid](*tensors, *self.arguments, num_warps=self.warps)
        if compiled is not None:  # Triton's interpreter compiles nothing
            self.compiled = compiled[self.grid]


def _checked(reply: tuple[Any, ...]) -> Any:
    """The value in a reply from cuda-bindings, which comes after a status."""
    status, *values = reply
    if status == 0:
        return values[0] if values else None
    if status.name.endswith("OUT_OF_MEMORY"):
        raise torch.OutOfMemoryError(status.name)
    raise RuntimeError(status.name)


def source(file: str) -> bytes:
    """A file of csrc/cuda, with those that it includes. A wheel holds them inside the package."""
    package = Path(__file__).parents[3]
    path = package / "csrc" / file
    if not path.exists():
        path = package.parent / "csrc" / "cuda" / file
    return re.sub(rb'#include "(.+)"', lambda match: source(match[1].decode()), path.read_bytes())


def embedding_macros(config: KernelConfig) -> tuple[str, ...]:
    """What csrc/cuda/states.cuh is compiled for."""
    fixed_dimension = config.dimension if config.dimension <= _MAX_FIXED_DIMENSION else 0
    return f"NORM={NORMS.index(config.norm)}", f"DIMENSION={fixed_dimension}"


def compile_source(file: str, macros: tuple[str, ...], architecture: str) -> bytes:
    """The file's machine code, from NVRTC. This needs no GPU and no nvcc."""
    options = [f"--gpu-architecture={architecture}", "--std=c++17", "-default-device"]
    options += [f"-D{macro}" for macro in macros]
    encoded_options = [option.encode() for option in options]

    program = _checked(nvrtc.nvrtcCreateProgram(source(file), file.encode(), 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), encoded_options)
        if status != 0:
            log = bytes(_checked(nvrtc.nvrtcGetProgramLogSize(program)))
            _checked(nvrtc.nvrtcGetProgramLog(program, log))
            first_line, _, details = log.rstrip(b"\0").decode().partition("\n")
            error = RuntimeError(f"NVRTC did not compile {file} for {architecture}: {first_line}")
            error.add_note(details)
            raise error
        binary = bytes(_checked(nvrtc.nvrtcGetCUBINSize(program)))
        _checked(nvrtc.nvrtcGetCUBIN(program, binary))
        return binary
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@functools.cache
def _module(file: str, macros: tuple[str, ...], device: int) -> Any:
    major, minor = torch.cuda.get_device_capability(device)
    binary = compile_source(file, macros, f"sm_{major}{minor}")
    return _checked(driver.cuModuleLoadData(binary))


@functools.cache
def _function(file: str, macros: tuple[str, ...], name: str, device: int) -> Any:
    return _checked(driver.cuModuleGetFunction(_module(file, macros, device), name.encode()))


def _current_device_and_stream() -> tuple[int, int]:
    return torch.cuda.current_device(), torch.cuda.current_stream().cuda_stream


def _ensure_context(device: int) -> None:
    """A thread that has made no CUDA call yet has no context for the driver to use."""
    if not int(_checked(driver.cuCtxGetCurrent())):
        context = _checked(driver.cuDevicePrimaryCtxRetain(device))
        _checked(driver.cuCtxSetCurrent(context))


def run(
    file: str,
    name: str,
    params: ctypes.Structure,
    *,
    blocks: int,
    threads: int,
    macros: tuple[str, ...] = (),
) -> None:
    """Launch the CUDA C++ kernel `name(params)` on the current device. `params` is copied."""
    device, stream = _current_device_and_stream()
    grid = (blocks, 1, 1)
    block = (threads, 1, 1)
    shared_bytes = 0
    arguments = ((params,), (None,))  # values and their types; a structure needs none
    try:
        _ensure_context(device)
        function = _function(file, macros, name, device)
        _checked(driver.cuLaunchKernel(function, *grid, *block, shared_bytes, stream, arguments, 0))
    except Exception as error:  # such as a missing library, whose class is private to the loader
        raise _translate(error, file, _NVRTC_REMEDY) from error
