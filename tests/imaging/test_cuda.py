"""What is particular to the CUDA back end: what it compiles and launches, and how it behaves on a real GPU."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing import assert_close

import fusiongaf
from fusiongaf import fuse

cuda = pytest.importorskip("fusiongaf.imaging.backends.cuda", exc_type=ImportError)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("architecture", [80, 90])
def test_what_is_compiled_and_launched(architecture, pytestconfig):
    command = [sys.executable, "-m", "tests.imaging.emulation.dry_run", str(architecture)]
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    result = subprocess.run(command, cwd=pytestconfig.rootpath, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    names = {case: [launch["name"] for launch in launches] for case, launches in report.items()}

    assert names["default"] == names["bfloat16"] == names["channels-last"] == ["fused_kernel"]
    assert report["again"] == report["default"]
    assert names["every size"] == ["fused_kernel"] * 97
    assert len({launch["hash"] for launch in report["every size"]}) <= 5
    assert names["point"] == ["survey_kernel", "normalize_kernel", "select_256", "fused_kernel"]
    assert names["long"].count("count_digits") == 3
    assert report["default"][0]["wide_stores"] > 0
    assert report["bfloat16"][0]["wide_stores"] > 0
    # A float64 division takes a few bytes of stack. More is a spill.
    assert max(launch.get("stack", 0) for launches in report.values() for launch in launches) <= 16


def test_host_values_are_delivered_in_parcels(cuda_device):
    for values in torch.arange(1203), torch.rand(7, 2, dtype=torch.float64):
        assert torch.equal(cuda.launch.deliver(values, cuda_device).cpu(), values)


def test_wide_offsets(cuda_device, monkeypatch):
    x = torch.randn(1, 40, device=cuda_device)
    expected = fuse(x, 131)
    monkeypatch.setattr(cuda.plan, "LARGEST_NARROW", 0)
    monkeypatch.setattr(cuda.plan, "painter", cuda.plan.painter.__wrapped__)
    assert_close(fuse(x, 131), expected)


def test_windows_wide_enough_to_share_between_programs(cuda_device):
    x = torch.randn(1, 30_001).cumsum(-1)
    expected = fusiongaf.gasf(x, 3, resize="paa", dtype=torch.float64).float()
    assert_close(fusiongaf.gasf(x.to(cuda_device), 3, resize="paa").cpu(), expected)


CALLS = [
    lambda x: fuse(x),
    lambda x: fuse(x, 33, memory_format=torch.channels_last),
    lambda x: fuse(x, threshold="point", lengths=[2000, 100, 700, 1500]),
    lambda x: fuse(x[..., :200], threshold="point", data_range=([-1, -2], [1, 2])),
    lambda x: fuse(x, 150, resize="paa", threshold="distance"),
    lambda x: fusiongaf.cross_recurrence_plot(x, x[..., :99], 64),
    lambda x: fusiongaf.multivariate_recurrence_plot(x, 64),
    lambda x: fusiongaf.mtf(x, 64),
]


@needs_gpu
@pytest.mark.parametrize("call", CALLS)
def test_no_synchronisation_and_graph_replay(call):
    x = torch.randn(4, 2, 2000, device="cuda")
    call(x)
    torch.cuda.set_sync_debug_mode("error")
    try:
        call(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        images = call(x)
    x.normal_()
    graph.replay()
    assert_close(images, call(x))


@needs_gpu
@pytest.mark.parametrize("call", CALLS)
def test_any_stream_thread_and_device(call):
    x = torch.randn(4, 2, 2000, device="cuda")
    expected = call(x)
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        late = torch.zeros_like(x)
        torch.cuda._sleep(10**8)  # work on any other stream would now see zeros
        images = call(late.copy_(x))
    torch.cuda.synchronize()
    assert_close(images, expected)
    with ThreadPoolExecutor() as pool:
        assert_close(pool.submit(call, x).result(), expected)
    assert_close(call(x.to(torch.cuda.device_count() - 1)).to(x.device), expected)


@needs_gpu
@pytest.mark.parametrize("options", [{}, {"dtype": torch.bfloat16}, {"memory_format": torch.channels_last}], ids=str)
def test_every_size_matches_the_cpu(options):
    x = torch.randn(300, 2, 211).cumsum(-1)
    for size in [*range(32, 129), 224, 301]:
        assert_close(fuse(x.cuda(), size, **options).cpu(), fuse(x, size, **options))


@needs_gpu
def test_pair_counts_past_32_bits():
    x = (torch.arange(200_000, device="cuda") % 20 < 9).float()
    under, over = (fuse(x, 16, fields="rp", dimension=1, threshold="point", percentage=p) for p in (50.4, 50.6))
    assert (under.min(), over.min()) == (0, 1)


@needs_gpu
@pytest.mark.parametrize(("count", "size"), [(180_000, 64), (1, 27_000)])
def test_outputs_past_32_bit_offsets(count, size):
    if torch.cuda.mem_get_info()[0] < 8e9:
        pytest.skip("needs 8 GB")
    x = torch.randn(100, device="cuda")
    images = fuse(x.expand(count, -1), size, dtype=torch.float16)
    assert_close(images[-1, -1, -1], fuse(x, size, fields="rp", dtype=torch.float16)[0, -1])
