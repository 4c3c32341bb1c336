from .data import Dataset as Dataset
from .data import Split as Split
from .data import load as load
from .imaging import Fusion as Fusion
from .imaging import fuse as fuse
from .imaging import gadf as gadf
from .imaging import gasf as gasf
from .imaging import recurrence_plot as recurrence_plot
