"""A fit's time and memory, estimated from the sizes alone, and what to tell the user of them."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import psutil

from fusiongaf.data import Split
from fusiongaf.data.validation import series_lengths
from fusiongaf.forest.inputs import PADDING
from fusiongaf.options.messages import Message, Option

_LONG_FIT_SECONDS = 300
_QUICK_FIT_SECONDS = 2
_QUICK_FIT_VALUES = 1 << 20
_FEW_TREES = 10
_ALWAYS_FITS = 1 << 27
"""A fit of fewer bytes does not ask how much memory is free."""
_SHARE_IN_SAMPLE = 0.63
"""The share of the series that a bootstrap draws."""
_TREE_BYTES_PER_SERIES = 10
"""A node takes about 36 bytes, and noisy labels need one for every three or four series."""


@dataclass(frozen=True, eq=False)
class FitPlan:
    """The series and the options that decide what a fit costs.

    Attributes:
        n_layers: The fewest layers that will be fitted, unless one has a perfect score.
    """

    split: Split
    forest_names: list[str]
    n_estimators: int
    n_threads: int
    n_shapelets: int = 15
    n_layers: int = 1

    def check_memory(self) -> None:
        """Refuse a fit that needs more memory than is free."""
        needed = self.peak_bytes()
        if needed < _ALWAYS_FITS:
            return
        available = psutil.virtual_memory().available
        if needed > available:
            problem = (
                f"needs about {needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB "
                "is free"
            )
            raise ValueError(self.too_large(problem, excess=needed / available))

    def too_large(self, problem: str, excess: float = 2) -> Message:
        """The refusal of a fit that needs `excess` times the memory that there is."""
        facts = f"{self._description()} {problem}. "
        windows = self.split.windows
        if not windows:
            remedy = f"Fit on at most {int(len(self.split) / excess):,} series, or on shorter ones."
            return Message(facts, remedy, kind="too-large")
        # Twice the step that just fits leaves room for the estimate's error.
        step = Option("step", math.ceil(2 * excess * windows.step))
        return Message(facts, "Cut fewer windows, with ", step, ".", kind="too-large")

    def warn_if_long(self, n_classes: int) -> None:
        """Warn of a long wait, with quicker choices."""
        seconds = self.seconds(n_classes)
        if seconds < _LONG_FIT_SECONDS:
            return
        parts: list[str | Option] = [
            f"{self._description()} will take roughly {_duration(seconds)}. For a quicker fit, "
        ]
        quicker = self._without_slowest_forests(n_classes)
        if quicker.forest_names != self.forest_names:
            duration = _duration(quicker.seconds(n_classes))
            parts += ["pass ", Option("forests", quicker.forest_names), f" ({duration}), or "]
        if self.n_estimators > _FEW_TREES:
            duration = _duration(replace(self, n_estimators=_FEW_TREES).seconds(n_classes))
            parts += ["pass ", Option("n_estimators", _FEW_TREES), f" ({duration}), or "]
        if self.split.windows:
            parts += ["cut fewer windows with a larger ", Option("step", bare=True), "."]
        else:
            parts += ["use fewer or shorter series."]
        warnings.warn(Message(*parts, kind="long-fit"), stacklevel=2)

    def is_quick(self, n_classes: int) -> bool:
        """Whether the whole fit is so short that no step of it can delay a stop."""
        is_small = math.prod(self.split.shape) < _QUICK_FIT_VALUES
        return is_small and self.seconds(n_classes) < _QUICK_FIT_SECONDS

    def seconds(self, n_classes: int) -> float:
        """The time of the fit. It depends on the data too, so it can be a few times off."""
        per_tree = self._tree_seconds(n_classes)
        n_rounds = self.n_layers * math.ceil(self.n_estimators / self.n_threads)
        return n_rounds * sum(per_tree[name] for name in self.forest_names)

    def peak_bytes(self) -> float:
        """The most memory that the fit adds to what its input already takes."""
        n_series, n_channels, width = self.split.shape
        series_bytes = 4 * n_series * n_channels * (width + PADDING)
        largest_forest = max(self._forest_bytes(name, series_bytes) for name in self.forest_names)
        n_trees = self.n_layers * len(self.forest_names) * self.n_estimators
        return series_bytes + largest_forest + n_trees * n_series * _TREE_BYTES_PER_SERIES

    @cached_property
    def _mean_length(self) -> float:
        """The mean length of some fifty of the series."""
        return float(series_lengths(self.split[:: 1 + len(self.split) // 50]).mean())

    @property
    def _n_rows(self) -> float:
        """The distinct series in one tree's sample."""
        return max(2, _SHARE_IN_SAMPLE * len(self.split))

    @property
    def _n_interval_features(self) -> int:
        """A DrCIF tree's candidates: ten attributes of the intervals of three representations."""
        _, n_channels, width = self.split.shape
        return 10 * 3 * (4 + math.isqrt(n_channels * width) // 3)

    def _forest_bytes(self, name: str, series_bytes: int) -> float:
        if name == "drcif":
            # Three representations, and on each thread a sort key for each candidate and series.
            n_busy_threads = min(self.n_threads, self.n_estimators)
            return 3 * series_bytes + n_busy_threads * 8 * self._n_interval_features * self._n_rows
        if name == "pf":
            # The series and their derivatives, and the exemplars that are kept from both.
            return 4 * series_bytes
        # The signals, and then scikit-learn's table or the series that shapelets come from.
        return 2 * series_bytes

    def _tree_seconds(self, n_classes: int) -> dict[str, float]:
        """The time of one tree of each forest. The constants fit one core of an AMD EPYC."""
        _, n_channels, width = self.split.shape
        n_points = n_channels * width
        length = self._mean_length
        depth = math.log2(self._n_rows)
        # The nanoseconds for each series, at each level of the tree.
        nanoseconds = {
            "bagged": 5 * depth * n_points,
            "rf": 5 * depth * math.sqrt(n_points),
            "extra": 25 * math.sqrt(n_points),
            "crf": 200,
            "rsf": self.n_shapelets * (100 + length**2 / 500),
            # Its features are computed only once, at the root.
            "drcif": self._n_interval_features * (10 + 2 * length / depth),
            "pf": n_classes * (1000 + length**2),
        }
        return {name: self._n_rows * depth * value / 1e9 for name, value in nanoseconds.items()}

    def _without_slowest_forests(self, n_classes: int) -> "FitPlan":
        """Drop the slowest kind of forest until the fit takes half as long, or one kind is left."""
        per_tree = self._tree_seconds(n_classes)
        target = self.seconds(n_classes) / 2
        plan = self
        while len(set(plan.forest_names)) > 1 and plan.seconds(n_classes) > target:
            slowest = max(plan.forest_names, key=per_tree.__getitem__)
            names = [name for name in plan.forest_names if name != slowest]
            plan = replace(plan, forest_names=names)
        return plan

    def _description(self) -> str:
        n_series, n_channels, width = self.split.shape
        noun = "windows" if self.split.windows else "series"
        return f"fitting forests on {n_series:,} {noun} of {n_channels} × {width:,} samples"


def _duration(seconds: float) -> str:
    """The time in the largest unit of which there are at least two."""
    for unit, unit_seconds in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_seconds:
            return f"{seconds / unit_seconds:,.0f} {unit}"
    return f"{math.ceil(seconds)} seconds"
