"""Sends real calls through Triton's real dispatch and compiler, for a GPU that is not there.

`python -m tests.imaging.emulation.dry_run 90` prints, as JSON, what each case launched on sm_90. It runs in a
process of its own, since one that interprets Triton cannot compile it.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

import fusiongaf
from fusiongaf.imaging import backends
from fusiongaf.imaging.backends import cuda

launches = []


class Launcher:
    def __init__(self, source, metadata):
        self.source, self.metadata = source, metadata

    def __call__(self, *arguments):
        assert len(arguments) == 9 + len(self.source.fn.arg_names)  # the grid, stream, function and hooks come first
        launches.append({"name": self.metadata.name, "hash": self.metadata.hash, **resources[arguments[4]]})


resources = []


def load_binary(name, binary, shared, device):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(binary), file.flush()
        tool = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", file.name]
        text = subprocess.run(tool, capture_output=True, text=True, check=True).stdout
    registers, stack = (int(re.search(rf"{name}:(\d+)", text)[1]) for name in ("REG", "STACK"))
    resources.append({"registers": registers, "stack": stack, "wide_stores": len(re.findall(r"STG\.E\.128", text))})
    return object(), len(resources) - 1, registers, 0, 1024


def stand_in(architecture):
    utilities = SimpleNamespace(
        load_binary=load_binary,
        unload_module=lambda _: None,
        get_device_properties=lambda _: {"max_shared_mem": 48 << 10},
    )
    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", architecture, 32),
        launcher_cls=Launcher,
        utils=utilities,
    )
    triton.runtime.driver.set_active(driver)
    compiled = {}

    def run(file, macros, name, *_):
        if (file, macros) not in compiled:
            compiled[file, macros] = cuda.launch.compile_source(file, macros, f"sm_{architecture}")
        assert name.encode() in compiled[file, macros]
        launches.append({"name": name})

    cuda.launch.run, backends._for_device = run, lambda _: cuda


def cases():
    fuse, last = fusiongaf.fuse, {"memory_format": torch.channels_last}
    x = torch.zeros(2, 3, 200)
    yield "default", lambda: fuse(x)
    yield "again", lambda: fuse(x)
    yield (
        "every size",
        lambda: [fuse(torch.zeros(size % 5 + 1, size % 3 + 1, 3 * size), size) for size in range(32, 129)],
    )
    yield "bfloat16", lambda: fuse(x.bfloat16(), dtype=torch.bfloat16)
    yield "large states", lambda: [fuse(x, size, dimension=m) for size, m in ((128, 4), (97, 4), (128, 9))]
    yield "point", lambda: fuse(x, threshold="point")
    yield "channels-last", lambda: fuse(x[:, 0], **last)
    yield "grouped", lambda: fuse(x.long(), 33, fields=["rp", "gadf"], threshold=2, dtype=torch.float16, **last)
    yield (
        "ragged",
        lambda: fuse(x.double(), lengths=[90, 200], data_range=(0, 1), resize="paa", norm="l1", threshold="distance"),
    )
    yield "long", lambda: fuse(torch.zeros(50_000), 200, dimension=20, threshold="point")
    yield "tiny", lambda: fuse(x[..., ::2], 1, dimension=1, normalize=False, resize="paa")
    yield "cross", lambda: fusiongaf.cross_recurrence_plot(x, x[..., 3:])
    yield "joint", lambda: fusiongaf.joint_recurrence_plot(x, 64)
    yield "wide", lambda: fuse(torch.zeros(40_000), 20_000, dtype=torch.float16)  # never touched, so never resident


if __name__ == "__main__":
    stand_in(int(sys.argv[1]))
    report = {}
    for case, call in cases():
        call()
        report[case], launches[:] = launches[:], []
    print(json.dumps(report))
