import math
import os
import signal
import threading
import time

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fusiongaf
from fusiongaf import rqa
from fusiongaf.analysis import quantification
from fusiongaf.analysis.quantification import MEASURES
from fusiongaf.imaging import backends
from tests.analysis import rqa_oracle
from tests.imaging.conftest import use


@pytest.fixture(params=["native", "portable", "cuda"])
def device(request, monkeypatch):
    return use(request.param, monkeypatch)


def walk(*shape, seed=0):
    """Whole numbers, so that ties are exact, with lines of many lengths."""
    steps = np.random.default_rng(seed).integers(-2, 3, shape)
    return torch.from_numpy(steps.cumsum(-1) % 40).float()


def table(result):
    """(..., 9)"""
    assert tuple(result) == MEASURES
    return torch.stack(list(result.values()), -1).cpu().numpy()


def assert_same(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_a_case_worked_by_hand(device):
    result = rqa(torch.tensor([0, 0, 0, 5], device=device), threshold=1)
    vertical_entropy = 0
    expected = [10 / 16, 4 / 6, 2, 0, 2, 0.9, 3, vertical_entropy, 3]
    assert_same(table(result), expected)
    assert result["determinism"].shape == ()
    assert result["determinism"].device.type == device.type


def test_a_ratio_with_nothing_to_count_is_nan(device):
    result = table(rqa(torch.arange(9.0, device=device), threshold=0.5))
    assert_same(result, [1 / 9, math.nan, math.nan, 0, 0, 0, math.nan, 0, 1])


def test_a_constant_series_recurs_everywhere(device):
    x = torch.full((300,), 7.0, device=device)
    assert_same(table(rqa(x, theiler=0)), rqa_oracle.measures(x.cpu(), theiler=0))


OPTIONS = st.fixed_dictionaries(
    {
        "dimension": st.sampled_from([1, 3, 5]),
        "time_delay": st.integers(1, 4),
        "norm": st.sampled_from(["l1", "l2", "linf"]),
        "threshold": st.sampled_from([0, 2, 5.5, 1000, "point", "distance"]),
        "percentage": st.sampled_from([0, 3, 25, 100]),
        "theiler": st.sampled_from([0, 1, 2, 7, 1000]),
        "min_diagonal": st.integers(1, 4),
        "min_vertical": st.integers(1, 4),
    }
)
STATE_COUNTS = st.sampled_from([2, 3, 63, 64, 65, 66, 128, 131, 257, 300]) | st.integers(2, 100)


@pytest.mark.parametrize("multivariate", [False, True])
@pytest.mark.parametrize("cross", [False, True])
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(options=OPTIONS, rows=STATE_COUNTS, columns=STATE_COUNTS)
def test_it_matches_the_oracle(device, cross, multivariate, options, rows, columns):
    span = (options["dimension"] - 1) * options["time_delay"]
    channels = (2,) if multivariate else ()
    series = [walk(2, *channels, rows + span, seed=rows)]
    if cross:
        series.append(walk(2, *channels, columns + span, seed=rows + 1))
    result = rqa(*(x.to(device) for x in series), multivariate=multivariate, **options)
    expected = [rqa_oracle.measures(*own, **options) for own in zip(*series, strict=True)]
    assert_same(table(result), expected)


@pytest.mark.parametrize("threshold", [0.3, "point", "distance"])
def test_it_measures_the_plot_that_recurrence_plot_gives(device, threshold):
    x = (1e4 + torch.randn(150, dtype=torch.float64).cumsum(0) / 5).to(device)
    options = {"dimension": 3, "time_delay": 2, "threshold": threshold}
    plot = fusiongaf.recurrence_plot(x, **options).cpu().numpy() > 0.5
    assert_same(table(rqa(x, **options)), rqa_oracle.measures_of_plot(plot))


def test_long_lines_are_counted_whole(device):
    """They cross the kernels' words, blocks and tiles."""
    x = torch.cat([walk(90), torch.zeros(1100), walk(110, seed=1)])
    result = rqa(x.to(device), threshold=1)
    assert_same(table(result), rqa_oracle.measures(x, threshold=1))


@pytest.mark.parametrize("multivariate", [False, True])
def test_each_series_is_measured_to_its_own_length(device, multivariate):
    lengths = [90, 17, 64]
    x = walk(3, 2, 90)
    series = [own[:, :length] for own, length in zip(x, lengths, strict=True)]
    options = {"dimension": 3, "time_delay": 2, "multivariate": multivariate}
    expected = [table(rqa(own.to(device), **options)) for own in series]
    x[1, :, 17:] = torch.nan
    assert_same(table(rqa(x.to(device), lengths=lengths, **options)), expected)
    assert_same(table(rqa([own.to(device) for own in series], **options)), expected)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("threshold", [2, "point"])
def test_a_bad_series_spoils_only_itself(device, bad, threshold):
    x = walk(3, 50).to(device)
    expected = table(rqa(x, threshold=threshold))
    expected[1] = np.nan
    x[1, 20] = bad
    assert_same(table(rqa(x, threshold=threshold)), expected)
    assert np.isnan(table(rqa(x[0], x[1], threshold=threshold))).all()
    assert np.isnan(table(rqa(x, multivariate=True, threshold=threshold))).all()


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.int16, torch.uint8])
def test_any_real_type_is_read(device, dtype):
    x = walk(2, 40).to(device)
    assert_same(table(rqa(x.to(dtype), threshold=2)), table(rqa(x, threshold=2)))


@pytest.mark.parametrize("samples_at_once", [1, 100, 400, 10**6])
@pytest.mark.parametrize("multivariate", [False, True])
def test_windows_of_a_view_are_measured_in_parts(monkeypatch, samples_at_once, multivariate):
    monkeypatch.setattr(quantification, "_SAMPLES_AT_ONCE", samples_at_once)
    windows = walk(2, 3, 70).unfold(-1, 30, 10).transpose(1, 2)
    result = table(rqa(windows, multivariate=multivariate, lengths=[30, 20]))
    for index in np.ndindex(result.shape[:-1]):
        length = [30, 20][index[0]]
        assert_same(result[index], rqa_oracle.measures(windows[index][..., :length]))


def test_the_leading_axes_of_a_cross_plot_broadcast():
    x = walk(3, 1, 40)
    y = walk(2, 25, seed=1)
    result = table(rqa(x, y))
    assert result.shape == (3, 2, 9)
    assert_same(result[2, 1], rqa_oracle.measures(x[2, 0], y[1]))


def test_an_empty_batch_gives_empty_measures():
    assert table(rqa(torch.empty(0, 3, 50))).shape == (0, 3, 9)


def test_arrays_and_series_with_gradients_are_taken():
    x = walk(50)
    assert_same(table(rqa(x.numpy())), table(rqa(x.clone().requires_grad_())))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": None}, "threshold must be a distance"),
        ({"theiler": -1}, "theiler must be"),
        ({"min_diagonal": 0}, "min_diagonal must be"),
        ({"min_vertical": 2.5}, "min_vertical must be"),
        ({"multivariate": "yes"}, "multivariate must be"),
        ({"dimension": 9, "time_delay": 9}, "too short for dimension=9"),
        ({"lengths": [20]}, r"lengths must have shape \(2,\)"),
        ({"lengths": [20, 51]}, "only 50 samples"),
        ({"y": torch.ones(2, 30), "lengths": [20, 20]}, "a cross plot takes one length"),
        ({"y": torch.ones(3, 30)}, "broadcast"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        rqa(walk(2, 50), **options)


def test_an_option_may_be_a_tensor_whose_value_changes():
    x = walk(60)
    delay = torch.tensor(1)
    for _ in range(2):
        delay += 1
        expected = rqa_oracle.measures(x, dimension=3, time_delay=int(delay))
        assert_same(table(rqa(x, dimension=3, time_delay=delay)), expected)


@pytest.mark.parametrize("percentage", [0.06, 5, 50, 99.99, 100])
@pytest.mark.parametrize("kind", ["noise", "quantised", "outlier"])
def test_the_percentile_of_a_long_series_is_exact(kind, percentage):
    """From two million pairs on, the CPU kernel first narrows it down from a sample."""
    x = torch.randn(2100)
    if kind == "quantised":
        x = x.round()
    if kind == "outlier":
        x[7] = 1e6
    for y in (None, x.flip(0)[:1500] + 0.5):
        distances = (x[:, None] - (x if y is None else y)).abs().flatten().numpy()
        rank = int(percentage * (len(distances) - 1) / 100)
        threshold = np.partition(distances, rank)[rank]
        recurrences = float(rqa(x, y, percentage=percentage)["recurrence_rate"]) * len(distances)
        assert (distances <= threshold).sum() <= round(recurrences)
        assert round(recurrences) <= (distances <= threshold * (1 + 1e-5)).sum()


@pytest.fixture
def native():
    return pytest.importorskip("fusiongaf.imaging.backends.native", exc_type=ImportError)


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_every_build_and_number_of_threads_counts_the_same(native, monkeypatch, norm):
    x = walk(2, 1500)
    options = {"dimension": 3, "time_delay": 5, "norm": norm, "percentage": 20}
    with monkeypatch.context() as patch:
        patch.setattr(backends, "_for_device", lambda _: backends.portable)
        expected = table(rqa(x, **options))
    for instruction_set in native.supported_instruction_sets():
        monkeypatch.setattr(native, "_kernel", native.load_kernel(instruction_set))
        for threads in (1, 3):
            monkeypatch.setattr(native, "_threads", lambda threads=threads: threads)
            assert_same(table(rqa(x, **options)), expected)


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_counts_go_past_32_bits(native, where):
    """Samples alternate, so half of the 10¹⁰ pairs recur, each on a vertical line of its own."""
    length = 100_000
    result = rqa(torch.arange(length, device=where) % 2, threshold=0.5, min_vertical=1)
    diagonal_lines = length / 2 - 1
    expected = [0.5, 1, length / 2, math.log(diagonal_lines), length - 2, 1, 1, 0, 1]
    assert_same(table(result), expected)


@pytest.mark.parametrize("threshold", [0.1, "point"])
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_series(native, monkeypatch, threshold, threads):
    monkeypatch.setattr(native, "_threads", lambda: threads)
    x = torch.randn(3_000_000)  # It would take minutes.
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        rqa(x, threshold=threshold)
    assert time.monotonic() - start < 60
    assert rqa(x[:100])["longest_vertical"] >= 1
