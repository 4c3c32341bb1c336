"""Files and archives to arrays; validation, gap filling, label encoding and splitting."""

from fusiongaf.data.dataset import Dataset, Split
from fusiongaf.data.generated import motions, two_patterns
from fusiongaf.data.validation import Prepared, encode_labels, prepare

__all__ = ["Dataset", "Prepared", "Split", "encode_labels", "motions", "prepare", "two_patterns"]
