from dataclasses import replace

import numpy as np
import pytest
import torch

from fusiongaf import plot_fields, plot_gallery
from fusiongaf.data import motions
from fusiongaf.options.fields import FIELDS
from tests.report.helpers import draw, pictures


def test_a_series_stands_beside_its_fields():
    figure = plot_fields(torch.arange(20.0), 12, threshold=0)
    titles = [axes.get_title() for axes in figure.axes[:5]]
    assert titles == ["Series", "GASF", "GADF", "RP", "Fusion"]
    *fields, fusion = pictures(figure)
    np.testing.assert_array_equal(np.stack(fields, -1), fusion)
    # Recurrences are black, from the bottom left to the top right.
    np.testing.assert_array_equal(fields[2], 255 * (1 - np.eye(12)[::-1]))


def test_axes_count_time_steps_and_name_the_channels():
    figure = draw(plot_fields(motions(1, 40).X[0], 8, channels=[r"$\x$", "y", "z"]))
    assert [axes.get_ylabel() for axes in figure.axes[:15:5]] == [r"$\x$", "y", "z"]
    assert {axes.get_xlabel() for axes in figure.axes[10:15]} == {"Time step"}
    gasf, _, plot = figure.axes[1:4]
    assert gasf.get_xlim() == gasf.get_ylim() == (-0.5, 39.5)
    # 40 samples make 32 states of dimension 3 and delay 4.
    assert plot.get_xlim() == (-0.5, 31.5)


@pytest.mark.parametrize("field", FIELDS.values(), ids=FIELDS)
def test_each_field_has_a_colour_bar_in_its_own_units(field):
    bar = plot_fields(np.arange(20.0), 8, fields=field.name).axes[-1]
    assert bar.get_xlim() == field.value_range
    assert field.quantity in bar.get_xlabel()


@pytest.mark.parametrize(("threshold", "black"), [(None, 0.0), ("point", 1.0)])
def test_the_colour_bar_shows_recurrences_as_black(threshold, black):
    bar = plot_fields(np.arange(20.0), 8, fields="rp", threshold=threshold).axes[-1]
    assert bar.collections[-1].to_rgba(black) == (0, 0, 0, 1)


def test_a_gallery_has_a_row_for_each_class():
    split = replace(motions(7, 32), channels=["x", r"$\y$", "z"])
    figure = draw(plot_gallery(split, size=8, per_class=2, channel=1))
    assert [axes.get_ylabel() for axes in figure.axes[:12:3]] == ["rest", "run", "walk", "wave"]
    assert figure.axes[0].get_title() == r"$\y$"
    assert [axes.get_xlabel().split(":")[0] for axes in figure.axes[12:]] == ["GASF", "GADF", "RP"]
    assert len(pictures(figure)) == 7
    np.testing.assert_array_equal(pictures(figure)[0], pictures(plot_fields(split.X[0, 1], 8))[-1])


def test_two_fields_get_a_grey_panel_each_and_labels_stay_text():
    series = [np.arange(12), np.arange(15)]
    figure = draw(
        plot_gallery(series, [r"$\nonsense$", "b"], 4, per_class=1, fields=["gasf", "mtf"])
    )
    assert [picture.shape for picture in pictures(figure)] == [(4, 4)] * 4


def test_raw_distances_are_refused():
    with pytest.raises(ValueError, match="no fixed scale"):
        plot_fields(np.arange(20.0), normalize=False)


def test_a_long_series_is_drawn_with_few_points_and_keeps_its_spike():
    x = np.zeros(100_003)
    x[77_777] = -9
    (line,) = plot_fields(x, 8).axes[0].lines
    steps, values = line.get_data()
    assert len(steps) < 10_000
    assert values.min() == -9
    assert abs(steps[values.argmin()] - 77_777) < 30
