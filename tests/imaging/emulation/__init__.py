"""Runs the kernels in csrc/cuda on the CPU, in place of `launch.run`, by compiling them against cuda.h."""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

from fusiongaf.imaging.backends.cuda import launch


@functools.cache
def _library(file, macros):
    source = launch.source(file).decode()
    for name in re.findall(r"__global__ void (\w+)", source):
        source += f"""
            extern "C" void run_{name}(unsigned blocks, unsigned threads, void* job, unsigned size, int argument) {{
              launch({name}, blocks, threads, job, size, argument);
            }}"""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", *(f"-D{macro}" for macro in macros)]
        header = Path(__file__).with_name("cuda.h")
        subprocess.run(
            ["g++", *flags, "-include", header, "-xc++", "-", "-o", library], input=source.encode(), check=True
        )
        return ctypes.CDLL(library)


def run(file, macros, name, blocks, threads, job, argument=0):
    getattr(_library(file, macros), f"run_{name}")(blocks, threads, ctypes.byref(job), ctypes.sizeof(job), argument)
