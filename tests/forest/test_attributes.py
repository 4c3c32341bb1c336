import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusiongaf.forest.attributes import ATTRIBUTES, attribute
from fusiongaf.forest.intervals import periodograms
from fusiongaf.forest.trees import workspace
from tests.forest import reference

NO_BANK = np.zeros((0, 0), np.float32), np.zeros(0, np.int32)
# Runs of equal values, and sizes far apart.
lines = st.lists(st.sampled_from([0, 0, 1, -1e12, 2**-20]) | st.floats(-8, 8, width=16), min_size=1, max_size=70)


def measured(x, name, stretch=None, work=None):
    test = np.array([0, *(stretch or (0, len(x), len(x))), ATTRIBUTES.index(name)], np.int32)
    return attribute(np.asarray(x, np.float32), test, *NO_BANK, np.inf, workspace(len(x)) if work is None else work)


@pytest.fixture(scope="module", params=["generated", "real"])
def stored(request):
    real = request.param == "real"
    intervals = reference.real_intervals(request.getfixturevalue("ucr")) if real else reference.generated_intervals()
    return intervals, np.load(reference.STORED)[request.param]


@pytest.mark.parametrize("name", ATTRIBUTES[:22])
def test_catch22_matches_aeon(stored, name):
    intervals, answers = stored
    equal = np.isclose([measured(x, name) for x in intervals], answers[:, ATTRIBUTES.index(name)], 1e-5, 1e-9)
    differing = [x for x, same in zip(intervals, equal, strict=True) if not same]
    assert len(differing) <= 2
    for x in differing:
        if name == "periodicity":  # For an odd length, aeon's spline does not quite remove a straight line.
            assert len(x) % 2 and len(x) < 20
        else:  # A flat stretch has no fluctuation but rounding error, whose logarithm decides.
            assert name in ("rescaled_range", "detrended_fluctuation") and np.mean(np.diff(x) == 0) > 0.5


@given(lines)
def test_summaries_match_numpy(values):
    x = np.array(values, np.float32).astype(float)
    expected = {
        "mean": x.mean(),
        "deviation": x.std(),
        "slope": np.polyfit(range(len(x)), x, 1)[0] if len(x) > 1 else 0,
        "median": np.median(x),
        "interquartile_range": np.subtract(*np.quantile(x, [0.75, 0.25])),
        "minimum": x.min(),
        "maximum": x.max(),
    }
    assert {name: measured(x, name) for name in expected} == pytest.approx(expected, 1e-6, 1e-12 * abs(x).max())


@given(lines)
def test_attributes_are_finite_and_read_no_scratch_that_they_did_not_write(values):
    rows, width = workspace(len(values)).shape
    for name in ATTRIBUTES:
        fenced = [np.full((rows + 2, width), filler) for filler in (np.nan, 7.0)]
        first, second = (measured(values, name, work=work[1:-1]) for work in fenced)
        assert np.isfinite(first) and first == second, name
        assert (fenced[1][[0, -1]] == 7).all() and (fenced[1][:, -1] == 7).all(), name


def test_an_interval_keeps_its_share_of_a_line_of_another_length():
    ends = [[measured(np.arange(n), name, (50, 20, 100)) for name in ("minimum", "maximum")] for n in (100, 200, 5, 1)]
    assert ends == [[50, 69], [100, 139], [2, 4], [0, 0]]


def test_periodograms_peak_at_the_same_share_for_any_length():
    lengths = np.array([64, 100, 256])
    series = (5 + np.sin(np.arange(256) * np.pi / 4)) * (np.arange(256) < lengths[:, None, None])
    spectra, sizes = periodograms(series, lengths)
    assert ((spectra[:, 0].argmax(axis=1) + 1) / sizes).tolist() == [0.25] * 3
    np.testing.assert_allclose(spectra[0, 0, :32], abs(np.fft.fft(series[0, 0, :64]))[1:33], atol=1e-5)
