"""Files, frames and archives to arrays; validation, gap filling, label encoding and splitting."""

from fusiongaf.data.dataset import Dataset, Split
from fusiongaf.data.generated import bearings, motions, two_patterns
from fusiongaf.data.loading import load
from fusiongaf.data.rows import source_rows
from fusiongaf.data.splitting import Folds, HoldOut, hold_out, make_folds
from fusiongaf.data.summary import describe_roles, summarize
from fusiongaf.data.validation import Prepared, encode_labels, prepare

__all__ = [
    "Dataset",
    "Folds",
    "HoldOut",
    "Prepared",
    "Split",
    "bearings",
    "describe_roles",
    "encode_labels",
    "hold_out",
    "load",
    "make_folds",
    "motions",
    "prepare",
    "source_rows",
    "summarize",
    "two_patterns",
]
