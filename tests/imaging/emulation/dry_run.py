"""Sends real calls through Triton's dispatch, its compiler and NVRTC, for a GPU that is not there.

`python -m tests.imaging.emulation.dry_run 90` prints, as JSON, what each case launched on sm_90.
Nothing is executed. It needs a process of its own, since one that interprets Triton cannot compile.
"""

import functools
import json
import re
import subprocess
import sys
import tempfile
import warnings
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from fusiongaf import cross_recurrence_plot, fuse, joint_recurrence_plot, rqa
from fusiongaf.imaging import backends
from fusiongaf.imaging.backends import cuda

# A launcher gets the grid, the stream, the function, metadata and hooks, and then the arguments.
FUNCTION_POSITION = 4
LEADING_ARGUMENTS = 9

launches = []


def resource_usage(binary):
    """What the disassembler says of a compiled kernel."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary)
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", file.name]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {
        "registers": int(re.search(r"REG:(\d+)", text)[1]),
        "stack_bytes": int(re.search(r"STACK:(\d+)", text)[1]),
        "vector_stores": text.count("STG.E.128"),
    }


def load_binary(name, binary, shared_bytes, device):
    """The kernel's resource usage stands in for its function handle."""
    usage = resource_usage(binary)
    module = object()
    spills = 0
    max_threads = 1024
    return module, usage, usage["registers"], spills, max_threads


class RecordingLauncher:
    def __init__(self, source, metadata):
        self.argument_count = len(source.fn.arg_names)
        self.metadata = metadata

    def __call__(self, *arguments):
        assert len(arguments) == LEADING_ARGUMENTS + self.argument_count
        usage = arguments[FUNCTION_POSITION]
        launches.append({"name": self.metadata.name, "hash": self.metadata.hash, **usage})


def pretend_gpu(architecture):
    """Sends every call to the CUDA back end, and records its launches."""
    utilities = SimpleNamespace(
        load_binary=load_binary,
        unload_module=lambda module: None,
        get_device_properties=lambda device: {"max_shared_mem": 48 * 1024},
    )
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        launcher_cls=RecordingLauncher,
        utils=utilities,
    )
    triton.runtime.driver.set_active(driver)
    compile_source = functools.cache(cuda.launch.compile_source)

    def run(file, name, params, *, blocks, threads, macros=()):
        assert name.encode() in compile_source(file, macros, f"sm_{architecture}")
        launches.append({"name": name})

    cuda.launch.run = run
    backends._for_device = lambda device_type: cuda


def every_size():
    for size in range(32, 129):
        fuse(torch.zeros(size % 5 + 1, size % 3 + 1, 3 * size), size)


def large_states():
    fuse(X, 128, dimension=4)
    fuse(X, 97, dimension=4)
    fuse(X, 128, dimension=9)


X = torch.zeros(2, 3, 200)
CASES = {
    "default": lambda: fuse(X),
    "again": lambda: fuse(X),
    "every size": every_size,
    "bfloat16": lambda: fuse(X.bfloat16(), dtype=torch.bfloat16),
    "large states": large_states,
    "point": lambda: fuse(X, threshold="point"),
    "channels-last": lambda: fuse(X[:, 0], memory_format=torch.channels_last),
    "grouped": lambda: fuse(
        X.long(),
        33,
        fields=["rp", "gadf"],
        threshold=2,
        dtype=torch.float16,
        memory_format=torch.channels_last,
    ),
    "unequal lengths": lambda: fuse(
        X.double(),
        lengths=[90, 200],
        data_range=(0, 1),
        resize="paa",
        norm="l1",
        threshold="distance",
    ),
    "overlapping": lambda: fuse(X, overlapping=True),
    "long": lambda: fuse(torch.zeros(50_000), 200, dimension=20, threshold="point"),
    "tiny": lambda: fuse(X[..., ::2], 1, dimension=1, normalize=False, resize="paa"),
    "cross": lambda: cross_recurrence_plot(X, X[..., 3:]),
    "joint": lambda: joint_recurrence_plot(X, 64),
    "rqa": lambda: rqa(X, dimension=3),
    "cross rqa": lambda: rqa(X.double(), X.double(), multivariate=True, dimension=2, threshold=1),
    # Nothing writes this output, so it takes no real memory.
    "64-bit offsets": lambda: fuse(torch.zeros(40_000), 20_000, dtype=torch.float16),
}


def main():
    warnings.simplefilter("error", RuntimeWarning)  # the portable back end must not take over
    pretend_gpu(int(sys.argv[1]))
    report = {}
    for case, call in CASES.items():
        call()
        report[case] = launches.copy()
        launches.clear()
    print(json.dumps(report))


if __name__ == "__main__":
    main()
