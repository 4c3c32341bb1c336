"""DrCIF's attributes and periodograms, against aeon's stored values and NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusiongaf.forest.attributes import Attribute, interval_attribute
from fusiongaf.forest.intervals import periodograms
from fusiongaf.forest.trees import make_workspace
from tests.forest import reference

CATCH22 = list(Attribute)[:22]
FLUCTUATION_ANALYSES = [
    Attribute.SC_FluctAnal_2_rsrangefit_50_1_logi_prop_r1,
    Attribute.SC_FluctAnal_2_dfa_50_1_2_logi_prop_r1,
]

# These give runs of equal values, and values of very different sizes.
samples = st.sampled_from([0, 0, 1, -1e12, 2**-20]) | st.floats(-8, 8, width=16)
signals = st.lists(samples, min_size=1, max_size=70)


def compute(x, attribute, interval=None, workspace=None):
    """`interval` is a start, a length and a source length. By default it is all of `x`."""
    if interval is None:
        interval = (0, len(x), len(x))
    if workspace is None:
        workspace = make_workspace(len(x))
    return interval_attribute(
        signal=np.asarray(x, np.float32),
        feature=np.array([0, *interval, attribute], np.int32),
        references=np.zeros((0, 0), np.float32),
        reference_lengths=np.zeros(0, np.int32),
        threshold=np.inf,
        workspace=workspace,
    )


@pytest.fixture(scope="module", params=["generated", "real"])
def intervals_and_aeon_values(request):
    if request.param == "real":
        intervals = reference.real_intervals(request.getfixturevalue("ucr"))
    else:
        intervals = reference.generated_intervals()
    return intervals, np.load(reference.STORED)[request.param]


@pytest.mark.parametrize("attribute", CATCH22, ids=lambda attribute: attribute.name)
def test_catch22_matches_aeon(intervals_and_aeon_values, attribute):
    intervals, aeon_values = intervals_and_aeon_values
    ours = [compute(x, attribute) for x in intervals]
    is_close = np.isclose(ours, aeon_values[:, attribute], rtol=1e-5, atol=1e-9)
    differing = [intervals[index] for index in np.flatnonzero(~is_close)]

    assert len(differing) <= 2
    for x in differing:
        if attribute == Attribute.PD_PeriodicityWang_th0_01:
            # For an odd length, aeon's spline does not quite remove a straight line.
            assert len(x) % 2 == 1
            assert len(x) < 20
        else:
            # A flat interval has no fluctuation but rounding error, whose logarithm decides.
            assert attribute in FLUCTUATION_ANALYSES
            assert np.mean(np.diff(x) == 0) > 0.5


@given(signals)
def test_summary_statistics_match_numpy(values):
    x = np.array(values, np.float32).astype(float)
    expected = {
        Attribute.MEAN: x.mean(),
        Attribute.STD: x.std(),
        Attribute.SLOPE: np.polyfit(range(len(x)), x, 1)[0] if len(x) > 1 else 0,
        Attribute.MEDIAN: np.median(x),
        Attribute.IQR: np.quantile(x, 0.75) - np.quantile(x, 0.25),
        Attribute.MIN: x.min(),
        Attribute.MAX: x.max(),
    }
    ours = {attribute: compute(x, attribute) for attribute in expected}
    assert ours == pytest.approx(expected, rel=1e-6, abs=1e-12 * abs(x).max())


@given(signals)
def test_attributes_are_finite_and_use_only_their_own_workspace(values):
    n_rows, width = make_workspace(len(values)).shape
    for attribute in Attribute:
        # Each workspace has a guard row above and below it.
        nans = np.full((n_rows + 2, width), np.nan)
        sevens = np.full((n_rows + 2, width), 7.0)
        with_nans = compute(values, attribute, workspace=nans[1:-1])
        with_sevens = compute(values, attribute, workspace=sevens[1:-1])

        assert np.isfinite(with_nans), attribute
        assert with_nans == with_sevens, attribute
        assert (sevens[[0, -1]] == 7).all(), attribute
        assert (sevens[:, -1] == 7).all(), attribute


@pytest.mark.parametrize(
    ("length", "first", "last"), [(100, 50, 69), (200, 100, 139), (5, 2, 4), (1, 0, 0)]
)
def test_an_interval_keeps_its_share_of_a_signal_of_another_length(length, first, last):
    ramp = np.arange(length)
    assert compute(ramp, Attribute.MIN, interval=(50, 20, 100)) == first
    assert compute(ramp, Attribute.MAX, interval=(50, 20, 100)) == last


def test_periodograms_peak_at_the_same_share_for_any_length():
    lengths = np.array([64, 100, 256])
    times = np.arange(256)
    series = (5 + np.sin(times * np.pi / 4)) * (times < lengths[:, None, None])
    spectra, n_frequencies = periodograms(series, lengths)

    peaks = spectra[:, 0].argmax(axis=1) + 1
    assert (peaks / n_frequencies).tolist() == [0.25, 0.25, 0.25]
    expected = abs(np.fft.fft(series[0, 0, :64]))[1:33]
    np.testing.assert_allclose(spectra[0, 0, :32], expected, atol=1e-5)
