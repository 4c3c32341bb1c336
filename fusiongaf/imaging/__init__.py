"""Series to images. Importing this package registers its operators with torch."""

from fusiongaf.imaging.functional import fuse, gadf, gasf, inverse_gasf, mtf, recurrence_plot
from fusiongaf.imaging.module import Fusion
from fusiongaf.imaging.recurrence import (
    cross_recurrence_plot,
    joint_recurrence_plot,
    multivariate_recurrence_plot,
)

__all__ = [
    "Fusion",
    "cross_recurrence_plot",
    "fuse",
    "gadf",
    "gasf",
    "inverse_gasf",
    "joint_recurrence_plot",
    "mtf",
    "multivariate_recurrence_plot",
    "recurrence_plot",
]
