"""Axes that are labelled with users' own names, such as classes and channels."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axis import Axis

from fusiongaf.report.text import figure_labels

_POINTS_PER_INCH = 72
_MAX_FONT_POINTS = 10
# A generous mean width of one character, as a share of the font's size.
_CHARACTER_WIDTH = 0.65


class NamedTicks:
    """A tick for every name, in a font that is small enough for all of them to fit.

    Args:
        names: One for each tick.
        spacing: Inches from one tick to the next.

    Attributes:
        label_inches: About how long the longest label is. The figure needs this much margin.
    """

    def __init__(self, names: Iterable[Any], spacing: float) -> None:
        self.labels = figure_labels(names)
        self.spacing = spacing
        self.font_size = max(1, min(_MAX_FONT_POINTS, 0.85 * spacing * _POINTS_PER_INCH))
        longest = max(len(label) for label in self.labels)
        self.label_inches = longest * _CHARACTER_WIDTH * self.font_size / _POINTS_PER_INCH

    @property
    def rotation(self) -> int:
        """The angle at which the labels fit along a horizontal axis."""
        return 0 if self.label_inches <= self.spacing else 90

    def draw(self, axis: Axis, positions: Sequence[float] | None = None, rotation: int = 0) -> None:
        """Put the labels on `axis`, by default at 0, 1, 2 and so on."""
        if positions is None:
            positions = range(len(self.labels))
        axis.set_ticks(
            positions, self.labels, fontsize=self.font_size, rotation=rotation, parse_math=False
        )
