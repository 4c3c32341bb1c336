"""Series to images."""

from .functional import fuse, gadf, gasf, recurrence_plot
from .module import Fusion

__all__ = ["Fusion", "fuse", "gadf", "gasf", "recurrence_plot"]
