"""Which healthy series to keep, which to hold out together, and the threshold that they give."""

import hashlib
import math
from collections import Counter

import numpy as np

from fusiongaf.data import Split
from fusiongaf.data.overlaps import recover_windows
from fusiongaf.options.messages import Message, Option

FEWEST_SERIES = 3

_CHUNK_VALUES = 1 << 20

# Without groups, a series is held out with this share of all series before it, and after it.
_NEIGHBOURING_SHARE = 0.05

# Over this much of the score, the share of healthy series that score lower falls by a factor of e.
_TAIL_SCALE = 0.15


def distinct_sample(
    split: Split, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of up to `count` different series, in a random order, and which had no copy.

    A copy would be a held-out series' nearest neighbour, and make the threshold far too strict.
    """
    order = random.permutation(len(split))
    size = max(1, _CHUNK_VALUES // math.prod(split.shape[1:]))
    series = (x for at in range(0, len(order), size) for x in split[order[at : at + size]].X)
    positions: dict[bytes, int] = {}
    copies: Counter[bytes] = Counter()
    for position, x in zip(order, series, strict=True):
        digest = hashlib.sha256(x.tobytes()).digest()
        if digest not in positions and len(positions) == count:
            break
        positions.setdefault(digest, position)
        copies[digest] += 1
    if len(positions) < FEWEST_SERIES:
        raise ValueError(
            f"setting a threshold takes at least {FEWEST_SERIES} different healthy series, and "
            f"these have {len(positions)} sample(s). A long recording can be cut into windows."
        )
    return np.array(list(positions.values())), np.array([copies[key] == 1 for key in positions])


def related_series(split: Split, rows: np.ndarray) -> tuple[np.ndarray, str, int]:
    """A mask of the `rows` that are held out with each; the rule in words; the number of groups.

    Neighbouring rows of a plain array often come from one recording, so they are held out together.
    """
    split = recover_windows(split)
    ranks = rows if split.windows is None else split.windows.offsets.argsort().argsort()[rows]
    groups = np.zeros(len(rows), np.int64)
    if split.groups is not None:
        groups = np.unique(split.groups[rows], return_inverse=True)[1]
    if groups.any():
        is_related = groups[:, None] == groups
        method = "whole groups"
    else:
        is_related = np.abs(ranks[:, None] - ranks) <= _NEIGHBOURING_SHARE * len(split)
        method = "stretches of time" if split.windows else "runs of series"
    if split.windows:
        offsets = split.windows.offsets[rows]
        is_related |= np.abs(offsets[:, None] - offsets) < split.windows.length
    if is_related.all(axis=1).any():
        problem = (
            "a window overlaps all the others, so it cannot be held out to set the threshold. "
        )
        raise ValueError(
            Message(problem, "Use a longer recording or a shorter ", Option("window"), ".")
        )
    return is_related, method, int(groups.max()) + 1


def conformal_threshold(scores: np.ndarray, contamination: float) -> float:
    """The score that a share `contamination` of new healthy series falls below.

    A new series is below the k-th lowest of n held-out scores with probability k / (n + 1). If even
    the lowest is too high, the scores' lower tail is taken to go on exponentially.
    """
    ordered = np.sort(scores)
    rank = contamination * (len(ordered) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(ordered) + 1), ordered))
    return float(ordered[0] + _TAIL_SCALE * math.log(rank))
