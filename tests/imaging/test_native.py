"""What is particular to the CPU kernel: loading, threads, forks, and the paths that only it has."""

import multiprocessing
import os
import subprocess
import sys
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from fusiongaf import fuse, joint_recurrence_plot, mtf
from fusiongaf.imaging import backends


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.mark.skipif(not os.environ.get("CI"), reason="only CI is sure to have had a compiler")
def test_the_kernel_loaded():
    assert backends.describe()["cpu"].startswith("native")


def test_without_the_kernel_torch_serves_and_says_so_once():
    script = (
        "import sys, warnings; warnings.simplefilter('always');"
        "sys.modules['fusiongaf.imaging.backends._native'] = None;"
        "from fusiongaf import gasf; print([gasf([0, 1])[0, 1].item() for _ in range(2)])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "[-1.0, -1.0]\n"
    assert result.stderr.count("kernel did not load") == 1


def test_a_cpu_call_loads_torch_alone():
    script = "import sys, fusiongaf; assert 'torch' not in sys.modules; fusiongaf.fuse(range(30)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"triton", "torch._dynamo", "sympy", "matplotlib", "polars", "sklearn"}.intersection(loaded)


@pytest.mark.parametrize(
    ("shape", "size", "options"),
    [
        ((37, 2, 128), 61, {}),
        ((1, 1, 700), 603, {}),
        ((1, 3, 400), 250, {"memory_format": torch.channels_last}),
        ((2, 1, 2000), 64, {"threshold": "point"}),
        ((1, 1, 2000), 64, {"threshold": "distance"}),
        ((1, 1, 500_000), 64, {}),
        ((1, 1, 500_000), 64, {"resize": "paa"}),
    ],
    ids=str,
)
def test_the_thread_count_changes_no_bit(threads, shape, size, options):
    x = torch.randn(shape).cumsum(-1)
    threads(1)
    alone = fuse(x, size, **options)
    threads(3)
    assert torch.equal(fuse(x, size, **options), alone)


def test_pair_counts_past_32_bits(threads):
    # Of 70,000² pairs, 50.5% are 0 and the rest are 1. A count that wrapped would put the edge elsewhere.
    x = (torch.arange(70_000) % 20 < 9).float()
    threads(2)
    under, over = (fuse(x, 16, fields="rp", dimension=1, threshold="point", percentage=p) for p in (50.4, 50.6))
    assert under.min() == 0
    assert over.min() == 1


def image(x):
    return fuse(np.asarray(x)).numpy()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_do_not_hang(threads, monkeypatch):
    monkeypatch.undo()  # poisoning outputs uses torch's own threads, which do hang after a fork
    threads(2)
    x = torch.randn(64, 128)
    expected = image(x)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(image, [x.numpy()]).get(30), expected)
    loader = DataLoader(x, batch_size=32, num_workers=1, collate_fn=fuse, timeout=30, multiprocessing_context="fork")
    np.testing.assert_array_equal(torch.cat(list(loader)), expected)


def in_plain_torch(call):
    with mock.patch.object(backends, "_for_device", lambda _: backends.portable):
        return call()


@st.composite
def jobs(draw):
    """Series in any layout, and options that reach every branch of the kernel."""
    channels, length, dimension = draw(st.integers(1, 3)), draw(st.integers(24, 70)), draw(st.integers(1, 5))
    x = torch.randn(2, length, channels, generator=torch.Generator().manual_seed(draw(st.integers(0, 99)))).double().mT
    choices = {
        "size": st.integers(1, 24),
        "norm": st.sampled_from(["l1", "l2", "linf"]),
        "threshold": st.sampled_from([None, None, 1.0, "point"]),
        "normalize": st.booleans(),
        "sample_range": st.sampled_from([(-1, 1), (0.1, 0.9)]),
        "data_range": st.sampled_from([None, (-1, 1.5)]),
        "lengths": st.sampled_from([None, [length, 24]]),
        "memory_format": st.sampled_from([torch.contiguous_format, torch.channels_last]),
    }
    options = draw(st.fixed_dictionaries(choices)) | {"dimension": dimension, "time_delay": 2, "dtype": torch.float64}
    return draw(st.sampled_from([x, x.contiguous()])), options


@given(jobs(), st.sampled_from([("gasf", "gadf", "rp"), ("rp", "gadf"), ("gasf",)]), st.booleans())
def test_the_kernel_s_gradient_is_autograd_s(job, fields, narrow):
    x, options = job
    x, options = (x.float(), options | {"dtype": torch.float32}) if narrow else (x, options)

    def both():
        images = fuse(x.requires_grad_(), fields=fields, **options)
        upstream = torch.randn(images.shape, generator=torch.Generator().manual_seed(0)).to(images.dtype)
        return images, torch.autograd.grad(images, x, upstream.mT if narrow else upstream)[0]

    assert "NativeGradient" in both()[0].grad_fn.name() or not backends.describe()["cpu"].startswith("native")
    tolerance = 2e-3 if narrow else 1e-10
    torch.testing.assert_close(both(), in_plain_torch(both), rtol=tolerance, atol=tolerance)


@given(jobs(), st.sampled_from(["bilinear", "paa"]))
def test_the_kernel_s_joint_plot_is_plain_torch_s(job, resize):
    x, options = job
    thresholds = [options.pop("threshold"), "distance", None][: x.shape[1]]
    options["size"] = min(options["size"], 16)
    plot = partial(joint_recurrence_plot, x, threshold=thresholds, percentage=40, resize=resize, **options)
    with mock.patch.object(backends, "for_direct_call", lambda *_: backends.portable):  # as under a tracer
        from_corners = plot()
    torch.testing.assert_close([plot(), from_corners], [in_plain_torch(plot)] * 2, rtol=1e-12, atol=1e-12)


@given(jobs(), st.sampled_from([2, 3, 8, 70]), st.sampled_from(["quantile", "uniform", "normal"]), st.integers(0, 3))
def test_the_kernel_s_markov_field_is_plain_torch_s_even_at_ties(job, n_bins, strategy, kind):
    x, options = job
    x = [x, (3 * x).round() / 10, x.sign(), x.repeat(1, 1, 100).cumsum(-1) ** 5][kind]
    options = {name: options[name] for name in ("size", "data_range", "lengths", "dtype")}
    field = partial(mtf, x, n_bins=n_bins, strategy=strategy, **options)
    torch.testing.assert_close(field(), in_plain_torch(field), rtol=0, atol=1e-14)


def test_a_gradient_can_be_taken_for_many_outputs_at_once():
    x = torch.randn(20, dtype=torch.float64)
    image = partial(fuse, size=3, dtype=torch.float64)
    batched = torch.autograd.functional.jacobian(image, x, vectorize=True)
    torch.testing.assert_close(batched, torch.autograd.functional.jacobian(image, x))
