"""What is particular to the CPU kernel: its builds, threads, forks, and the paths only it has."""

import multiprocessing
import os
import subprocess
import sys
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from fusiongaf import cross_recurrence_plot, fuse, joint_recurrence_plot, mtf, recurrence_plot
from fusiongaf.imaging import backends
from tests.imaging import oracle

if os.environ.get("CI"):  # Only CI is sure to have had a compiler.
    from fusiongaf.imaging.backends import native
else:
    native = pytest.importorskip("fusiongaf.imaging.backends.native", exc_type=ImportError)

FIELD_CHOICES = [("gasf", "gadf", "rp"), ("rp", "gadf"), ("rp",), ("gasf",)]
for_each_build = settings(
    max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture(params=native.supported_instruction_sets())
def build(request, monkeypatch):
    """Each vector width that this CPU can run."""
    monkeypatch.setattr(native, "_kernel", native.load_kernel(request.param))


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def run_python(script, **environment):
    command = [sys.executable, "-c", script]
    environment = os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, check=True, env=environment)


def in_plain_torch(call):
    with mock.patch.object(backends, "_for_device", lambda _: backends.portable):
        return call()


def test_the_widest_build_serves():
    assert native.supported_instruction_sets()[0] == native.INSTRUCTION_SET
    assert backends.describe()["cpu"] == native.describe()


def test_a_cpu_call_loads_torch_alone_and_follows_its_instruction_set():
    script = """
import sys, fusiongaf
assert 'torch' not in sys.modules
fusiongaf.fuse(range(30))
print(*sys.modules)
"""
    loaded = set(run_python(script, ATEN_CPU_CAPABILITY="default").stdout.split())
    assert not loaded & {"triton", "torch._dynamo", "sympy", "matplotlib", "polars", "sklearn"}
    builds = {name for name in loaded if name.startswith("fusiongaf.imaging.backends._native")}
    assert builds == {"fusiongaf.imaging.backends._native"}


def test_without_the_kernel_torch_serves_and_says_so_once():
    script = f"""
import sys, warnings
warnings.simplefilter('always')
for name in {list(native.BUILDS.values())}:
    sys.modules['fusiongaf.imaging.backends.' + name] = None
from fusiongaf import gasf
print([gasf([0, 1])[0, 1].item() for _ in range(2)])
"""
    result = run_python(script)
    assert result.stdout == "[-1.0, -1.0]\n"
    assert result.stderr.count("kernel did not load") == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("fields", FIELD_CHOICES, ids="+".join)
def test_sizes_around_every_vector_width(build, fields, dtype):
    x = torch.randn(1, 2, 45).cumsum(-1)
    for size in [*range(1, 19), 31, 32, 33, 37, 45, 53]:
        oracle.assert_matches(fuse(x, size, fields=fields, dtype=dtype), x, size, fields=fields)


@pytest.mark.parametrize("channels", [1, 2, 5, 6, 11])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_layout_and_type_only_move_and_round_pixels(build, channels, dtype):
    x = torch.randn(2, channels, 50).cumsum(-1)
    for fields in FIELD_CHOICES:
        for size in (1, 3, 7, 15, 16, 17, 41):
            expected = fuse(x, size, fields=fields).to(dtype)
            for layout in (torch.contiguous_format, torch.channels_last):
                # The samples on either side of `out` show any store that strays.
                memory = torch.full((4, *expected.shape[1:]), -77, dtype=dtype)
                memory = memory.contiguous(memory_format=layout)
                fuse(x, size, fields=fields, dtype=dtype, out=memory[1:3])
                assert torch.equal(memory[1:3], expected)
                assert (memory[[0, 3]] == -77).all()


def test_plots_that_are_too_large_to_keep_have_the_same_bits(build):
    x = torch.randn(1, 20, 300).cumsum(-1)
    assert torch.equal(fuse(x, 130, memory_format=torch.channels_last), fuse(x, 130))


@pytest.mark.parametrize("length", [3, 17, 40, 300, 700])
@pytest.mark.parametrize("kind", ["walk", "quantized", "outlier"])
def test_percentiles_of_listed_and_recomputed_pairs(build, set_threads, length, kind):
    set_threads(2)
    x = torch.randn(length, dtype=torch.float64).cumsum(0)
    if kind == "quantized":
        x = (x / 3).round()
    if kind == "outlier":
        x[length // 2] = 1e3
    y = x.flip(0)[: length // 2 + 2]
    span = (x.max() - x.min()).item()
    rows = oracle.embed(x.numpy(), 2, 1)
    for percentage in (0.5, 10, 83, 100):
        options = {"threshold": "point", "percentage": percentage}
        own = recurrence_plot(x, dimension=2, **options)
        cross = cross_recurrence_plot(x, y, dimension=2, **options)
        for plot, columns in [(own, rows), (cross, oracle.embed(y.numpy(), 2, 1))]:
            bounds = oracle.plot_of_states(rows, columns, plot.shape, span, None, **options)
            oracle.assert_between(plot, *bounds)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((37, 2, 128), 61, {}),
        ((1, 1, 700), 403, {}),
        ((1, 1, 700), 603, {}),
        ((1, 3, 400), 250, {"memory_format": torch.channels_last}),
        ((2, 1, 2000), 64, {"threshold": "point"}),
        ((1, 1, 2000), 64, {"threshold": "distance"}),
        ((1, 1, 500_000), 64, {}),
        ((1, 1, 500_000), 64, {"resize": "paa"}),
    ],
    ids=str,
)
def test_the_thread_count_changes_no_bit(build, set_threads, shape, size, options):
    x = torch.randn(shape).cumsum(-1)
    set_threads(1)
    alone = fuse(x, size, **options)
    set_threads(3)
    assert torch.equal(fuse(x, size, **options), alone)


def test_pair_counts_past_32_bits(set_threads):
    # Of 70,000² pairs, 50.5% are 0 and the rest are 1. A count that wrapped would move that edge.
    x = (torch.arange(70_000) % 20 < 9).float()
    set_threads(2)
    plot = partial(recurrence_plot, x, 16, threshold="point")
    assert plot(percentage=50.4).min() == 0
    assert plot(percentage=50.6).min() == 1


def fuse_array(x):
    return fuse(np.asarray(x)).numpy()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_do_not_hang(set_threads, monkeypatch):
    monkeypatch.undo()  # Marking fresh outputs uses torch's own threads, which hang after a fork.
    set_threads(2)
    x = torch.randn(64, 128)
    expected = fuse_array(x)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        in_child = pool.apply_async(fuse_array, [x.numpy()]).get(30)
    np.testing.assert_array_equal(in_child, expected)
    loader = DataLoader(
        x, batch_size=32, num_workers=1, collate_fn=fuse, timeout=30, multiprocessing_context="fork"
    )
    np.testing.assert_array_equal(torch.cat(list(loader)), expected)


@st.composite
def calls(draw):
    """Series in any layout, and options that reach every branch of the kernel."""
    channels = draw(st.integers(1, 3))
    length = draw(st.integers(24, 70))
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    strided = torch.randn(2, length, channels, generator=generator).double().mT
    choices = {
        "size": st.integers(1, 24),
        "dimension": st.integers(1, 5),
        "time_delay": st.just(2),
        "norm": st.sampled_from(["l1", "l2", "linf"]),
        "threshold": st.sampled_from([None, None, 1.0, "point"]),
        "normalize": st.booleans(),
        "sample_range": st.sampled_from([(-1, 1), (0.1, 0.9)]),
        "data_range": st.sampled_from([None, (-1, 1.5)]),
        "lengths": st.sampled_from([None, [length, 24]]),
        "dtype": st.just(torch.float64),
        "memory_format": st.sampled_from([torch.contiguous_format, torch.channels_last]),
    }
    x = draw(st.sampled_from([strided, strided.contiguous()]))
    return x, draw(st.fixed_dictionaries(choices))


@for_each_build
@given(
    call=calls(),
    fields=st.sampled_from(FIELD_CHOICES[:2] + FIELD_CHOICES[3:]),
    single=st.booleans(),
)
def test_the_gradient_equals_autograd(build, call, fields, single):
    x, options = call
    if single:
        x = x.float()
        options = options | {"dtype": torch.float32}

    def images_and_gradient():
        images = fuse(x.requires_grad_(), fields=fields, **options)
        generator = torch.Generator().manual_seed(0)
        grad_output = torch.randn(images.shape, generator=generator).to(images.dtype)
        if single:
            grad_output = grad_output.mT
        return images, torch.autograd.grad(images, x, grad_output)[0]

    images, gradient = images_and_gradient()
    assert "NativeGradient" in images.grad_fn.name()
    tolerance = 2e-3 if single else 1e-10
    expected = in_plain_torch(images_and_gradient)
    torch.testing.assert_close((images, gradient), expected, rtol=tolerance, atol=tolerance)


@for_each_build
@given(call=calls(), resize=st.sampled_from(["bilinear", "paa"]))
def test_the_joint_plot_equals_plain_torch(build, call, resize):
    x, options = call
    thresholds = [options["threshold"], "distance", None][: x.shape[1]]
    options = options | {"threshold": thresholds, "size": min(options["size"], 16)}
    plot = partial(joint_recurrence_plot, x, percentage=40, resize=resize, **options)
    expected = in_plain_torch(plot)
    torch.testing.assert_close(plot(), expected, rtol=1e-12, atol=1e-12)
    # Under a tracer, torch multiplies the corners that the kernel gives for each channel.
    with mock.patch.object(backends, "for_direct_call", lambda *_: backends.portable):
        torch.testing.assert_close(plot(), expected, rtol=1e-12, atol=1e-12)


SERIES_KINDS = {
    "noise": lambda x: x,
    "quantized": lambda x: (3 * x).round() / 10,
    "two values": lambda x: x.sign(),
    "long and skewed": lambda x: x.repeat(1, 1, 100).cumsum(-1) ** 5,
}


@for_each_build
@given(
    call=calls(),
    n_bins=st.sampled_from([2, 3, 8, 20, 70]),
    strategy=st.sampled_from(["quantile", "uniform", "normal"]),
    kind=st.sampled_from(list(SERIES_KINDS)),
)
def test_the_markov_field_equals_plain_torch_even_at_ties(build, call, n_bins, strategy, kind):
    x, options = call
    options = {name: options[name] for name in ("size", "data_range", "lengths", "dtype")}
    field = partial(mtf, SERIES_KINDS[kind](x), n_bins=n_bins, strategy=strategy, **options)
    torch.testing.assert_close(field(), in_plain_torch(field), rtol=0, atol=1e-14)


def test_a_gradient_can_be_taken_for_many_outputs_at_once():
    x = torch.randn(20, dtype=torch.float64)
    image = partial(fuse, size=3, dtype=torch.float64)
    batched = torch.autograd.functional.jacobian(image, x, vectorize=True)
    torch.testing.assert_close(batched, torch.autograd.functional.jacobian(image, x))
