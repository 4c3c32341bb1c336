"""What is particular to the CUDA back end: what it launches, how it fails, and a real GPU."""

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
from fusiongaf.imaging import backends
from fusiongaf.imaging.backends.interface import BackendUnavailableError
from tests.imaging.oracle import assert_matches

cuda = pytest.importorskip("fusiongaf.imaging.backends.cuda", exc_type=ImportError)


@pytest.fixture
def fresh_plans(monkeypatch):
    """Each call makes its plan anew, and leaves none in the cache."""
    monkeypatch.setattr(cuda.plan, "forward_plan", cuda.plan.forward_plan.__wrapped__)


# ---- What is compiled and launched


def dry_run(architecture, root):
    command = [sys.executable, "-m", "tests.imaging.emulation.dry_run", str(architecture)]
    environment = dict(os.environ)
    environment.pop("TRITON_INTERPRET", None)
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("architecture", [80, 90])
def test_what_is_compiled_and_launched(architecture, pytestconfig):
    report = dry_run(architecture, pytestconfig.rootpath)
    names = {case: [launch["name"] for launch in launches] for case, launches in report.items()}

    for case in ("default", "bfloat16", "channels-last"):
        assert names[case] == ["fused_kernel"]
    assert names["point"] == ["minmax_kernel", "normalize_kernel", "select_256", "fused_kernel"]
    assert names["long"].count("count_digits") == 3
    assert report["again"] == report["default"]

    # The size search tries every size, so they must share a few compiled kernels.
    assert names["every size"] == ["fused_kernel"] * 97
    by_size = dict(zip(range(32, 129), report["every size"], strict=True))
    assert len({launch["hash"] for launch in by_size.values()}) <= 5

    for launch in (by_size[32], by_size[128], *report["bfloat16"]):
        assert launch["vector_stores"] > 0
    # A float64 division takes a few bytes of stack. More is a spill.
    for case, launches in report.items():
        assert max(launch.get("stack_bytes", 0) for launch in launches) <= 16, case


# ---- Paths that ordinary shapes do not reach


def test_upload_of_more_values_than_one_launch_holds(cuda_device):
    for values in (torch.arange(1203), torch.rand(7, 2, dtype=torch.float64)):
        assert torch.equal(cuda.upload.to_device(values, cuda_device).cpu(), values)


def test_64_bit_offsets(cuda_device, fresh_plans, monkeypatch):
    monkeypatch.setattr(cuda.plan, "MAX_INT32_ELEMENTS", 0)
    x = torch.randn(1, 1, 40)
    assert_matches(fuse(x.to(cuda_device), 131), x, 131)


def test_windows_wide_enough_to_share_between_programs(cuda_device):
    x = torch.randn(1, 1, 30_001).cumsum(-1)
    options = {"fields": ["gasf"], "resize": "paa"}
    assert_matches(fuse(x.to(cuda_device), 3, **options), x, 3, **options)


@pytest.mark.parametrize("length", [1200, pytest.param(200_000, marks=pytest.mark.gpu)])
def test_pair_counts_past_32_bits(cuda_device, length):
    # A step at 45% of the series makes 0.45² + 0.55² = 50.5% of the distances 0, and the rest 1.
    # In the longer series, each of the two is shared by 10¹⁰ distinct pairs.
    x = (torch.arange(length, device=cuda_device) < length * 45 // 100).float()
    options = {"fields": "rp", "dimension": 1, "threshold": "point"}
    just_under = fuse(x, 16, percentage=50.4, **options)[0].cpu()
    just_over = fuse(x, 16, percentage=50.6, **options)[0].cpu()

    before_step = (torch.arange(16) + 0.5) / 16 < 0.45
    assert torch.equal(just_under, (before_step[:, None] == before_step).float())
    assert torch.equal(just_over, torch.ones(16, 16))


def test_the_select_keeps_counts_and_ranks_in_64_bits(cuda_device):
    """One pass by itself, from counts so large that only a GPU could reach them in time."""
    length = 40
    samples = torch.zeros(length, device=cuda_device)
    stats = torch.tensor([0, 0, length], dtype=torch.float64, device=cuda_device)
    workspace = torch.zeros(cuda.select.WORKSPACE_WORDS, dtype=torch.int64, device=cuda_device)
    workspace[0] = 2**32 - 1  # the histogram's first bin, to which every pair of zeros adds
    workspace[700] = 2**35
    workspace[-1] = 2**34  # the rank
    params = cuda.select.SelectParams(
        samples=samples.data_ptr(),
        stats=stats.data_ptr(),
        workspaces=workspace.data_ptr(),
        series_count=1,
        length=length,
        dimension=1,
        delay=1,
        percentage=50,
        unknown_bits=20,
    )
    for name in ("count_digits", "choose_digit"):
        macros = ("NORM=2", "DIMENSION=1")
        cuda.launch.run("select.cu", name, params, blocks=1, threads=256, macros=macros)

    first_bin = 2**32 - 1 + length * (length - 1) // 2
    prefix, rank = workspace[-2:].tolist()
    assert prefix == 700
    assert rank == 2**34 - first_bin


# ---- Kernels that cannot be built or launched


@pytest.fixture
def failing_device(fresh_plans, monkeypatch):
    """A device that the CUDA back end serves until it fails. The failure is then forgotten."""
    device_type = "cuda" if torch.cuda.is_available() else "cpu"
    monkeypatch.setattr(backends, "_serving", {device_type: cuda})
    monkeypatch.setattr(backends, "_failures", {})
    return torch.device(device_type)


def assert_falls_back_with_one_warning(device, remedy, **options):
    x = torch.randn(2, 1, 40)
    with pytest.warns(RuntimeWarning, match=remedy) as caught:
        results = [fuse(x.to(device), 8, **options) for _ in range(2)]
    assert len(caught) == 1
    for images in results:
        assert_matches(images, x, 8, **options)


@pytest.mark.uses_gpu
@pytest.mark.parametrize("compiler", ["no-such-compiler", "false"])
def test_without_a_c_compiler_plain_torch_takes_over(failing_device, compiler, monkeypatch):
    def build_launcher(*arguments, **options):
        subprocess.check_call([compiler, "launcher.c"])  # as Triton does

    monkeypatch.setattr(cuda.plan.fused_kernel, "run", build_launcher)
    assert_falls_back_with_one_warning(failing_device, remedy="install gcc")


@pytest.mark.uses_gpu
def test_when_cuda_cpp_does_not_compile_plain_torch_takes_over(failing_device, monkeypatch):
    def compile_broken_source(file, macros, name, device):
        return cuda.launch.compile_source(file, ("long=broken",), "sm_90")

    monkeypatch.setattr(cuda.launch, "_function", compile_broken_source)
    if failing_device.type == "cpu":
        monkeypatch.setattr(cuda.launch, "_ensure_context", lambda device: None)
        monkeypatch.setattr(cuda.launch, "_current_device_and_stream", lambda: (0, 0))
    remedy = r"NVRTC did not compile upload\.cu.*Reinstall torch"
    assert_falls_back_with_one_warning(failing_device, remedy, lengths=[40, 30])


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (RuntimeError("Triton Error [CUDA]: out of memory"), torch.OutOfMemoryError),
        (torch.OutOfMemoryError("no room"), torch.OutOfMemoryError),
        (RuntimeError("Triton Error [CUDA]: no kernel image"), BackendUnavailableError),
        (AssertionError("libcuda.so cannot found!"), BackendUnavailableError),
        (PermissionError("the cache is read-only"), BackendUnavailableError),
    ],
)
def test_only_a_lack_of_memory_leaves_the_back_end_in_use(error, expected, monkeypatch):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(cuda.plan.normalize_kernel, "run", fail)
    launch = cuda.launch.TritonLaunch(cuda.plan.normalize_kernel, programs=1, BLOCK=1)
    with pytest.raises(expected, match="normalize_kernel"):
        launch()


# ---- A real GPU

CALLS = {
    "default": lambda x: fuse(x),
    "channels-last": lambda x: fuse(x, 33, memory_format=torch.channels_last),
    "lengths": lambda x: fuse(x, threshold="point", lengths=[2000, 100, 700, 1500]),
    "data_range": lambda x: fuse(x[..., :200], threshold="point", data_range=([-1, -2], [1, 2])),
    "paa": lambda x: fuse(x, 150, resize="paa", threshold="distance"),
    "cross": lambda x: fusiongaf.cross_recurrence_plot(x, x[..., :99], 64),
    "multivariate": lambda x: fusiongaf.multivariate_recurrence_plot(x, 64),
    "mtf": lambda x: fusiongaf.mtf(x, 64),
    "rqa": lambda x: torch.stack(list(fusiongaf.rqa(x, dimension=3).values())),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS.keys())


@pytest.fixture
def x():
    return torch.randn(4, 2, 2000, device="cuda")


@pytest.mark.gpu
def test_the_kernels_serve_the_gpu(x):
    """Every other test would also pass on the portable back end."""
    for call in CALLS.values():
        call(x)
    assert backends.choose(x, torch.float32) is cuda


@pytest.mark.gpu
@each_call
def test_no_synchronisation(call, x):
    expected = call(x)
    torch.cuda.set_sync_debug_mode("error")
    try:
        images = call(x)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert_close(images, expected)


@pytest.mark.gpu
@each_call
def test_graph_replay(call, x):
    call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        images = call(x)
    x.normal_()
    graph.replay()
    assert_close(images, call(x))


@pytest.mark.gpu
@each_call
def test_a_side_stream(call, x):
    expected = call(x)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        late_copy = torch.zeros_like(x)
        torch.cuda._sleep(10**8)  # a kernel on any other stream would now read zeros
        images = call(late_copy.copy_(x))
    torch.cuda.synchronize()
    assert_close(images, expected)


@pytest.mark.gpu
@each_call
def test_another_thread_and_the_last_device(call, x):
    expected = call(x)
    with ThreadPoolExecutor() as pool:
        assert_close(pool.submit(call, x).result(), expected)
    last_device = torch.device("cuda", torch.cuda.device_count() - 1)
    assert_close(call(x.to(last_device)).to(x.device), expected)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "options", [{}, {"dtype": torch.bfloat16}, {"memory_format": torch.channels_last}], ids=str
)
def test_every_size_matches_the_cpu(options):
    x = torch.randn(150, 2, 211).cumsum(-1)
    for size in [*range(32, 129), 224, 301]:
        assert_close(fuse(x.cuda(), size, **options), fuse(x, size, **options).cuda())


@pytest.mark.gpu
@pytest.mark.parametrize(("count", "size"), [(180_000, 64), (1, 27_000)])
def test_outputs_past_32_bit_offsets(count, size):
    torch.cuda.empty_cache()
    free_bytes, _ = torch.cuda.mem_get_info()
    if free_bytes < 8e9:
        pytest.skip("needs 8 GB")
    x = torch.randn(100, device="cuda")
    images = fuse(x.expand(count, -1), size, dtype=torch.float16)
    assert images.numel() > 2**31
    plot_alone = fuse(x, size, fields="rp", dtype=torch.float16)
    assert_close(images[-1, -1, -1], plot_alone[0, -1])
