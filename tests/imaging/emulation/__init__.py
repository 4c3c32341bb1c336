"""Runs the kernels of csrc/cuda on the CPU, by compiling them as plain C++ against cuda.h."""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

from fusiongaf.imaging.backends.cuda import launch

HEADER = Path(__file__).with_name("cuda.h")
# Without the last flag, libraries built with different macros would share their static variables.
FLAGS = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique"]


@functools.cache
def _library(file, macros):
    source = launch.source(file).decode()
    for name in re.findall(r"__global__ void (\w+)", source):
        source += f"\nEXPORT_LAUNCHER({name})"
    definitions = [f"-D{macro}" for macro in macros]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        command = ["g++", *FLAGS, *definitions, "-include", HEADER, "-xc++", "-", "-o", library]
        subprocess.run(command, input=source.encode(), check=True)
        return ctypes.CDLL(library)


def run(file, name, params, *, blocks, threads, macros=()):
    """Stands in for `launch.run`."""
    launcher = getattr(_library(file, macros), f"launch_{name}")
    params_size = launcher(blocks, threads, ctypes.byref(params), ctypes.sizeof(params))
    assert params_size == ctypes.sizeof(params), "the C++ and ctypes structures differ"
