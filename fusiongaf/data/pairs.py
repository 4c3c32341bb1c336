"""A training split and its test split, which must be read alike."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.gaps import join_padded
from fusiongaf.data.options import Options


def options_for_test(options: Options, train: Split) -> Options:
    """The options with which to read the test split: its columns are not judged again."""
    roles = train.roles
    # Rows of unequal length leave the width of a table with no header to chance.
    if options.roles or not roles.get("columns") or not (roles["named"] or options.is_log):
        return options
    # Left to the roles, the label or the target may be absent, as it often is from a test file.
    recalled: dict[str, Any] = {
        name: None for name in ("label", "target") if isinstance(roles.get(name), str)
    }
    return replace(options, roles=roles, **recalled)


def match_splits(place: object, train: Split, test: Split) -> list[Split]:
    """Give both splits the same channels, length and type of label."""
    if sorted(train.channels) != sorted(test.channels):
        problem = f"the training channels are {train.channels} and the test ones {test.channels}."
        raise fault(place, None, problem)
    splits = [train, test.with_channels(train.channels)]
    if train.shape[2] != test.shape[2]:
        length = max(train.shape[2], test.shape[2])
        splits = [replace(split, series=join_padded([split.X], length)) for split in splits]
    labels = [split.y for split in splits if split.y is not None]
    if len({y.dtype.kind == "U" for y in labels}) > 1:
        splits = [replace(split, y=np.asarray(split.y, str)) for split in splits]
    return splits
