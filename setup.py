"""Builds the CPU kernel. It uses Python's stable ABI and no torch headers, so it survives upgrades of both."""

import sys
from pathlib import Path

from setuptools import Extension, find_packages, setup

# Apple's compiler ships no OpenMP: there the kernel runs on one thread.
threads = ["-fopenmp"] if sys.platform == "linux" else []

setup(
    packages=[*find_packages(include=["fusiongaf*"]), "fusiongaf.csrc"],
    package_dir={"fusiongaf.csrc": "csrc/cuda"},  # ships as source, and is compiled at run time
    ext_modules=[
        Extension(
            "fusiongaf.imaging.backends._native",
            sources=["csrc/cpu/module.cpp"],
            depends=sorted(path.as_posix() for path in Path("csrc/cpu").glob("*.h")),
            extra_compile_args=[
                "-std=c++17",
                "-O3",
                "-g0",
                "-fno-math-errno",
                "-fno-trapping-math",
                "-Wno-psabi",
                *threads,
            ],
            extra_link_args=threads,
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            optional=True,  # with no compiler the install succeeds, and the portable back end serves
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
