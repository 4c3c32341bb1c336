"""The table of fields: the kinds of image that a series can become. It needs no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    """What the rest of the package needs to know of one field.

    Attributes:
        name: As `fields=` spells it.
        title: The heading of a figure's panel.
        description: Its full name, for messages and help.
        quantity: What a pixel holds, for a colour bar.
        value_range: The lowest and highest pixel. Distances have it when they are normalized.
        colormap: Matplotlib's name for the colours of its pictures.
        enlarges: Whether the image may have more lines than the series has samples.
        recurrence: Whether it compares delay-embedded states, so that `dimension`, `time_delay`,
            `norm` and `threshold` apply.
        fused: Whether the back ends' `forward` computes it, in one pass with the others.
    """

    name: str
    title: str
    description: str
    quantity: str
    value_range: tuple[float, float]
    colormap: str = "gray"
    enlarges: bool = True
    recurrence: bool = False
    fused: bool = True

    def black_and_white(self, thresholded: bool) -> tuple[float, float]:
        """The values drawn black and white. Recurrences are black, with or without a threshold."""
        low, high = self.value_range
        if self.recurrence and thresholded:
            return high, low
        return low, high


_TABLE = (
    Field(
        name="gasf",
        title="GASF",
        description="Gramian angular summation field",
        quantity="cos(φᵢ + φⱼ)",
        value_range=(-1, 1),
    ),
    Field(
        name="gadf",
        title="GADF",
        description="Gramian angular difference field",
        quantity="sin(φᵢ − φⱼ)",
        value_range=(-1, 1),
    ),
    Field(
        name="rp",
        title="RP",
        description="recurrence plot",
        quantity="distance",
        value_range=(0, 1),
        recurrence=True,
    ),
    Field(
        name="mtf",
        title="MTF",
        description="Markov transition field",
        quantity="transition probability",
        value_range=(0, 1),
        enlarges=False,
        fused=False,
    ),
)

FIELDS = {field.name: field for field in _TABLE}
FUSED_FIELDS = tuple(field.name for field in _TABLE if field.fused)
NON_ENLARGING_FIELDS = tuple(field.name for field in _TABLE if not field.enlarges)
