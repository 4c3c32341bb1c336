"""The figures of the mutual information and of the false neighbours."""

import numpy as np

from fusiongaf.analysis.delay import mutual_information
from fusiongaf.analysis.dimension import false_nearest_neighbors
from fusiongaf.report.embedding import plot_delay, plot_dimension
from tests.analysis.systems import sine


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_the_delay_is_marked_on_its_curve():
    (axes,) = plot_delay(sine(40), max_delay=30).axes
    curve, mark = axes.lines
    np.testing.assert_allclose(curve.get_ydata(), mutual_information(sine(40), range(31)))
    assert mark.get_xdata()[0] == 10
    assert legend_of(axes) == ["time_delay = 10"]


def test_several_series_are_drawn_with_their_median():
    series = [sine(40, 300), sine(41.5, 400), sine(39, 350)]
    (axes,) = plot_dimension(series, 10, max_dimension=4).axes
    shares = 100 * false_nearest_neighbors(series, 10, max_dimension=4)
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines[:3]], shares)
    np.testing.assert_allclose(axes.lines[3].get_ydata(), np.median(shares, axis=0))
    assert legend_of(axes) == ["median of 3 series", "dimension = 2"]
