"""Hold-out parts and folds, with no group and no overlapping windows on both sides."""

import math
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fusiongaf.data.dataset import Split, Windows
from fusiongaf.data.validation import encode_labels
from fusiongaf.options.checks import check_int
from fusiongaf.options.messages import Message, Option

_LOOK_AHEAD = 512  # Units whose cost is computed in one array operation.


@dataclass(frozen=True, eq=False)
class HoldOut:
    """What `hold_out` returns.

    Attributes:
        train, test: Positions of series, ascending.
        method: How the series were split, in words.
        missing_from_train, missing_from_test: Classes that have no series on that side.
    """

    train: np.ndarray
    test: np.ndarray
    method: str
    missing_from_train: list[Any]
    missing_from_test: list[Any]


@dataclass(frozen=True, eq=False)
class Folds:
    """What `make_folds` returns.

    Attributes:
        pairs: For each fold, the positions to train on and to test on. It serves as `cv=`.
        fold_of: For each series, the fold that tests it.
        by: What stays together: "groups", stretches of "time", or single "series".
        method: How the series were split, in words.
    """

    pairs: list[tuple[np.ndarray, np.ndarray]]
    fold_of: np.ndarray
    by: Literal["groups", "time", "series"]
    method: str


def hold_out(
    data: Split | Any, fraction: float = 0.2, *, groups: Any = None, random_state: Any = None
) -> HoldOut:
    """Choose about `fraction` of each class to test on. `data` is a Split, or the labels alone.

    Groups stay whole. Windows with no groups are split in blocks of time, and the training
    windows that overlap a test window are on neither side. A class that is missing from one side
    is named in a warning.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"the fraction to hold out must lie between 0 and 1, got {fraction}.")
    y = data
    windows = None
    if isinstance(data, Split):
        y = np.zeros(len(data), np.int64) if data.y is None else data.y
        windows = data.windows
        if groups is None:
            groups = None if _has_one_file_a_class(data) else data.groups
    classes, codes = encode_labels(y)
    if len(codes) < 2:
        raise ValueError(f"cannot hold out part of {len(codes)} series.")
    random = _generator(random_state)

    if groups is not None:
        units = _group_codes(groups, len(codes))
        held = _choose_units(units, codes, fraction, random)
        method = f"by group, {len(np.unique(units[held]))} of {units.max() + 1} held out"
    elif windows:
        units = _time_blocks(windows, fraction)
        held = _choose_units(units, codes, fraction, random)
        method = f"by blocks of time, {len(np.unique(units[held]))} of {units.max() + 1} held out"
    else:
        held = _choose_series(codes, fraction, random)
        method = "at random within each class"

    kept = ~held
    if windows:
        dropped = kept & overlapping(windows, held)
        if dropped.any():
            kept &= ~dropped
            method += f", with {dropped.sum()} windows that overlap them left out"
    if not kept.any():
        raise ValueError(
            "every window overlaps one that is held out. "
            "Use a longer recording or a shorter window."
        )
    return HoldOut(
        train=np.flatnonzero(kept),
        test=np.flatnonzero(held),
        method=method,
        missing_from_train=_warn_of_missing(classes, codes[kept], "training"),
        missing_from_test=_warn_of_missing(classes, codes[held], "held-out"),
    )


def make_folds(
    split: Split,
    count: int = 5,
    *,
    stratify: bool = True,
    min_groups: int = 2,
    random_state: Any = None,
) -> Folds:
    """Make up to `count` folds for cross-validation, which test every series once.

    Groups stay whole if each class is in at least `min_groups` of them. Otherwise windows are
    split into stretches of time, and other series at random within each class. No training
    window shares a sample with a test window. For numeric targets, pass `stratify=False`.
    """
    count = check_int("count", count, minimum=2)
    min_groups = check_int("min_groups", min_groups, minimum=2)
    if len(split) < 2:
        raise ValueError(f"cannot make folds of {len(split)} series.")
    random = _generator(random_state)
    codes = np.zeros(len(split), np.int64)
    if stratify and split.y is not None:
        codes = encode_labels(split.y)[1]
    units = np.zeros(len(split), np.int64)
    if split.groups is not None:
        units = np.unique(split.groups, return_inverse=True)[1]
    counts = _class_counts(units, codes)

    by: Literal["groups", "time", "series"]
    if np.count_nonzero(counts, axis=0).min() >= min_groups:
        by = "groups"
        method = "by group"
        fold_of = _assign_groups(counts, count, random)[units]
    elif split.windows:
        by = "time"
        method = "by stretches of time"
        fold_of = _assign_stretches(units * counts.shape[1] + codes, split.windows.offsets, count)
    else:
        by = "series"
        method = "at random within each class"
        fold_of = np.empty(len(split), np.int64)
        fold_of[np.lexsort([random.random(len(split)), codes])] = np.arange(len(split)) % count
    if by != "groups" and len(counts) > 1:
        method += f", with groups on both sides since a class is in fewer than {min_groups}"

    fold_of = np.unique(fold_of, return_inverse=True)[1]
    pairs = []
    for fold in range(fold_of.max() + 1):
        held = fold_of == fold
        excluded = overlapping(split.windows, held) if split.windows else held
        if excluded.all():
            raise ValueError(
                "a fold has nothing to train on once overlapping windows are dropped. "
                "Use a longer recording or a shorter window."
            )
        pairs.append((np.flatnonzero(~excluded), np.flatnonzero(held)))
    return Folds(pairs, fold_of, by, f"{len(pairs)} folds {method}")


def overlapping(windows: Windows, held: np.ndarray) -> np.ndarray:
    """A mask of the windows that share a step with one of `held`, a mask or positions."""
    starts = np.sort(windows.offsets[held])
    first = np.searchsorted(starts, windows.offsets - windows.length, "right")
    last = np.searchsorted(starts, windows.offsets + windows.length)
    return first < last


def _has_one_file_a_class(split: Split) -> bool:
    """Then no file can be held out, and blocks of time within the files must serve."""
    if not split.windows or split.origin is None or "file" not in split.origin.facts:
        return False
    if split.groups is None or not np.array_equal(split.groups, split.origin.facts["file"]):
        return False
    files = np.unique(split.groups, return_inverse=True)[1]
    codes = np.zeros_like(files) if split.y is None else encode_labels(split.y)[1]
    return bool(np.count_nonzero(_class_counts(files, codes), axis=0).max() == 1)


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def _group_codes(groups: Any, count: int) -> np.ndarray:
    if np.shape(groups) != (count,):
        raise ValueError(f"{count} series came with groups of shape {np.shape(groups)}.")
    names, codes = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        problem = f"all series are in group {names[0]}, which cannot be split."
        raise ValueError(Message(problem, " Load them with ", Option("group", False), "."))
    return codes


def _class_counts(units: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """How many series each unit has of each class, as (units, classes)."""
    shape = (units.max() + 1, codes.max() + 1)
    return np.bincount(units * shape[1] + codes, minlength=math.prod(shape)).reshape(shape)


def _warn_of_missing(classes: np.ndarray, codes: np.ndarray, side: str) -> list[Any]:
    missing = classes[np.bincount(codes, minlength=len(classes)) == 0].tolist()
    if missing:
        listed = ", ".join(map(str, missing))
        warnings.warn(f"the {side} series have none of class {listed}.", stacklevel=3)
    return missing


def _assign_groups(counts: np.ndarray, folds: int, random: np.random.Generator) -> np.ndarray:
    """Each group's fold. Largest first, a group joins the fold that has least of its classes."""
    shares = counts / counts.sum(axis=0)
    order = np.lexsort([random.random(len(counts)), -shares.sum(axis=1)])
    totals = np.zeros((min(folds, len(counts)), counts.shape[1]))
    fold_of = np.empty(len(counts), np.int64)
    for group in order:
        # The small second term sends a tie to the smaller fold.
        cost = totals @ shares[group] + 1e-9 * totals.sum(axis=1)
        fold_of[group] = cost.argmin()
        totals[fold_of[group]] += shares[group]
    return fold_of


def _assign_stretches(strata: np.ndarray, offsets: np.ndarray, folds: int) -> np.ndarray:
    """Each window's fold. The windows of a stratum are cut into consecutive stretches."""
    order = np.lexsort([offsets, strata])
    _, firsts, sizes = np.unique(strata[order], return_index=True, return_counts=True)
    ranks = np.arange(len(order)) - np.repeat(firsts, sizes)
    # Strata with fewer windows than folds would otherwise all begin in the first fold.
    shifts = np.repeat(np.where(sizes < folds, firsts, 0), sizes)
    fold_of = np.empty(len(order), np.int64)
    fold_of[order] = (ranks * folds // np.repeat(np.maximum(sizes, folds), sizes) + shifts) % folds
    return fold_of


def _choose_series(codes: np.ndarray, fraction: float, random: np.random.Generator) -> np.ndarray:
    """At least one of each class and never all of it, so a class of one stays in training."""
    sizes = np.bincount(codes)
    quotas = np.minimum(np.maximum(np.round(fraction * sizes), 1), sizes - 1)
    if not quotas.any():
        raise ValueError("every class has one series, so none can be held out.")
    order = np.lexsort([random.random(len(codes)), codes])
    firsts = sizes.cumsum() - sizes
    held = np.empty(len(codes), bool)
    held[order] = np.arange(len(codes)) < np.repeat(firsts + quotas, sizes)
    return held


def _choose_units(
    units: np.ndarray, codes: np.ndarray, fraction: float, random: np.random.Generator
) -> np.ndarray:
    """A mask of whole units (groups, or blocks of time): the best of several greedy searches."""
    counts = _class_counts(units, codes)
    attempts = max(1, min(32, 4000 // len(counts)))
    orders = [random.permutation(len(counts)) for _ in range(attempts)]
    distinct = {order.tobytes(): order for order in orders}
    _, chosen = min(_greedy_search(counts, order, fraction) for order in distinct.values())
    return np.isin(units, chosen)


def _greedy_search(
    counts: np.ndarray, remaining: np.ndarray, fraction: float
) -> tuple[float, list[int]]:
    """Take each unit, in the order given, that lowers the cost. Return the cost and the units."""
    sizes = counts.sum(axis=0)
    most = len(counts) - 1
    chosen: list[int] = []
    held = np.zeros_like(sizes)
    best = math.inf
    while len(remaining) and len(chosen) < most:
        # Skip the units that do not help, and then take those in a row that each do.
        ahead = counts[remaining[:_LOOK_AHEAD]]
        skipped = _count_leading(_cost(held + ahead, sizes, fraction) >= best)
        totals = held + ahead[skipped:][: most - len(chosen)].cumsum(axis=0)
        costs = _cost(totals, sizes, fraction)
        taken = _count_leading(costs < np.append(best, costs)[:-1])
        if taken:
            chosen += remaining[skipped : skipped + taken].tolist()
            held = totals[taken - 1]
            best = costs[taken - 1]
        remaining = remaining[skipped + taken :]
    return best, chosen


def _cost(held: np.ndarray, sizes: np.ndarray, fraction: float) -> np.ndarray:
    """How far each row of held-out class counts is from `fraction` of the classes' `sizes`."""
    class_error = ((held / sizes - fraction) ** 2).sum(axis=1) / len(sizes)
    total_error = (held.sum(axis=1) / sizes.sum() - fraction) ** 2
    # A class lost to training outweighs all else. A class left untested comes next.
    untrained = 4 * (held == sizes).sum(axis=1)
    untested = 0.25 * (held == 0).sum(axis=1) / len(sizes)
    return class_error + total_error + untrained + untested


def _count_leading(flags: np.ndarray) -> int:
    """How many are true before the first false one."""
    return int(np.append(flags, False).argmin())


def _time_blocks(windows: Windows, fraction: float) -> np.ndarray:
    """Up to 20 blocks of consecutive windows, and fewer where overlap would cost much of each."""
    count = len(windows.offsets)
    overlap = math.ceil(windows.length / windows.step) - 1
    fewest = math.ceil(1 / min(fraction, 1 - fraction))
    most = min(20, count // max(1, 10 * overlap))
    blocks = min(count, max(fewest, most))
    return windows.offsets.argsort().argsort() * blocks // count
