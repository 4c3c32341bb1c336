"""Builds the CPU kernel, once for each instruction set.

It uses Python's stable ABI and no torch headers, so it survives upgrades of both.
"""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, find_packages, setup

# Apple's compiler has no OpenMP, so there the kernel runs on one thread.
OPENMP = ["-fopenmp"] if sys.platform == "linux" else []

FLAGS = [
    "-std=c++17",
    "-O3",
    "-g0",
    "-fvisibility=hidden",  # so that one build never calls into another
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-Wno-psabi",
    "-Wno-maybe-uninitialized",  # GCC 12 warns of its own AVX-512 headers
    *OPENMP,
]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]


def kernel(name: str, vector_bytes: int, instructions: list[str]) -> Extension:
    """One build. `backends/native.py` loads the widest one that the CPU can run."""
    return Extension(
        f"fusiongaf.imaging.backends.{name}",
        sources=["csrc/cpu/module.cpp"],
        depends=sorted(path.as_posix() for path in Path("csrc/cpu").glob("*.h")),
        define_macros=[
            ("Py_LIMITED_API", "0x030B0000"),
            ("MODULE_INIT", f"PyInit_{name}"),
            ("VECTOR_BYTES", str(vector_bytes)),
        ],
        extra_compile_args=FLAGS + instructions,
        extra_link_args=OPENMP,
        py_limited_api=True,
        optional=True,  # With no compiler the install succeeds, and plain torch makes the images.
    )


kernels = [kernel("_native", vector_bytes=16, instructions=[])]
if sysconfig.get_platform().endswith("x86_64"):
    kernels.append(kernel("_native_avx2", vector_bytes=32, instructions=AVX2))
    kernels.append(kernel("_native_avx512", vector_bytes=64, instructions=AVX512))

setup(
    packages=[*find_packages(include=["fusiongaf*"]), "fusiongaf.csrc"],
    # The CUDA C++ ships as source, and is compiled at run time.
    package_dir={"fusiongaf.csrc": "csrc/cuda"},
    ext_modules=kernels,
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
