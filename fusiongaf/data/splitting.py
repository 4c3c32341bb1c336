"""Hold out part of a set, with no group and no overlapping windows on both sides."""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from fusiongaf.data.dataset import Split, Windows
from fusiongaf.data.validation import encode_labels

_LOOK_AHEAD = 512


@dataclass(frozen=True, eq=False)
class HoldOut:
    """What `hold_out` returns.

    Attributes:
        train, test: Positions of series, ascending.
        method: How the series were parted, in words.
        missing_from_train, missing_from_test: Classes that have no series on that side.
    """

    train: np.ndarray
    test: np.ndarray
    method: str
    missing_from_train: list[Any]
    missing_from_test: list[Any]


def hold_out(data: Split | Any, fraction: float = 0.2, *, groups: Any = None, random_state: Any = None) -> HoldOut:
    """Choose about `fraction` of each class to test on. `data` is a Split, or the labels alone.

    Groups stay whole. Windows with no groups are parted in blocks of time, and the training windows that overlap
    a test window are on neither side. A class that is missing from one side is named in a warning.
    """
    if not 0 < fraction < 1:
        raise ValueError(f"the fraction to hold out must lie between 0 and 1, got {fraction}.")
    y, windows = data, None
    if isinstance(data, Split):
        y = np.zeros(len(data), np.int64) if data.y is None else data.y
        windows, groups = data.windows, data.groups if groups is None else groups
    classes, codes = encode_labels(y)
    if len(codes) < 2:
        raise ValueError(f"cannot hold out part of {len(codes)} series.")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    random = np.random.default_rng(random_state)

    if groups is not None:
        if np.shape(groups) != codes.shape:
            raise ValueError(f"{len(codes)} series came with groups of shape {np.shape(groups)}.")
        names, units = np.unique(groups, return_inverse=True)
        if len(names) < 2:
            raise ValueError(f"all series are in group {names[0]}, which cannot be split. Load them with group=False.")
        held = _choose_units(units, codes, fraction, random)
        method = f"by group, {len(np.unique(units[held]))} of {len(names)} held out"
    elif windows:
        units = _time_blocks(windows, fraction)
        held = _choose_units(units, codes, fraction, random)
        method = f"by blocks of time, {len(np.unique(units[held]))} of {units.max() + 1} held out"
    else:
        held, method = _choose_series(codes, fraction, random), "at random within each class"
    kept = ~held
    if windows and (dropped := kept & overlapping(windows, held)).any():
        kept &= ~dropped
        method += f", with {dropped.sum()} windows that overlap them left out"
    if not kept.any():
        raise ValueError("every window overlaps one that is held out. Use a longer recording or a shorter window.")

    missing = [classes[np.bincount(codes[side], minlength=len(classes)) == 0].tolist() for side in (kept, held)]
    for side, absent in zip(("training", "held-out"), missing, strict=True):
        if absent:
            warnings.warn(f"the {side} series have none of class {', '.join(map(str, absent))}.", stacklevel=2)
    return HoldOut(np.flatnonzero(kept), np.flatnonzero(held), method, *missing)


def _choose_series(codes: np.ndarray, fraction: float, random: np.random.Generator) -> np.ndarray:
    """At least one of each class and never all of it, so a class of one stays in training."""
    sizes = np.bincount(codes)
    quotas = np.minimum(np.maximum(np.round(fraction * sizes), 1), sizes - 1)
    if not quotas.any():
        raise ValueError("every class has one series, so none can be held out.")
    order = np.lexsort([random.random(len(codes)), codes])
    held = np.empty(len(codes), bool)
    held[order] = np.arange(len(codes)) < np.repeat(sizes.cumsum() - sizes + quotas, sizes)
    return held


def _choose_units(units: np.ndarray, codes: np.ndarray, fraction: float, random: np.random.Generator) -> np.ndarray:
    """Take whole units, in several random orders, while each brings the classes' shares nearer to `fraction`."""
    shape = units.max() + 1, codes.max() + 1
    counts = np.bincount(units * shape[1] + codes, minlength=math.prod(shape)).reshape(shape)
    sizes = counts.sum(axis=0)

    def cost(held: np.ndarray) -> np.ndarray:
        """Of each row of class counts. A class lost to training outweighs all else, and then one left untested."""
        shares = ((held / sizes - fraction) ** 2).sum(axis=1) / len(sizes) + (
            held.sum(axis=1) / len(codes) - fraction
        ) ** 2
        return shares + 4 * (held == sizes).sum(axis=1) + 0.25 * (held == 0).sum(axis=1) / len(sizes)

    def attempt(rest: np.ndarray) -> tuple[float, list[int]]:
        chosen: list[int] = []
        held, least = np.zeros_like(sizes), math.inf
        while len(rest) and len(chosen) < len(counts) - 1:
            # Pass over the units that do not help, and then take those in a row that each do.
            ahead = counts[rest[:_LOOK_AHEAD]]
            passed = _leading(cost(held + ahead) >= least)
            totals = held + ahead[passed:][: len(counts) - 1 - len(chosen)].cumsum(axis=0)
            costs = cost(totals)
            if taken := _leading(costs < np.append(least, costs)[:-1]):
                chosen += rest[passed : passed + taken].tolist()
                held, least = totals[taken - 1], costs[taken - 1]
            rest = rest[passed + taken :]
        return least, chosen

    orders = [random.permutation(len(counts)) for _ in range(max(1, min(32, 4000 // len(counts))))]
    _, chosen = min(map(attempt, {order.tobytes(): order for order in orders}.values()))
    return np.isin(units, chosen)


def _leading(flags: np.ndarray) -> int:
    """How many are true before the first false one."""
    return int(np.append(flags, False).argmin())


def _time_blocks(windows: Windows, fraction: float) -> np.ndarray:
    """Up to 20 blocks of consecutive windows, and fewer where overlap would cost much of each."""
    count, overlap = len(windows.offsets), math.ceil(windows.length / windows.step) - 1
    fewest = math.ceil(1 / min(fraction, 1 - fraction))
    blocks = min(count, max(fewest, min(20, count // max(1, 10 * overlap))))
    return windows.offsets.argsort().argsort() * blocks // count


def overlapping(windows: Windows, held: np.ndarray) -> np.ndarray:
    """A mask of the windows that share a step with one of those `held`, which is a mask or positions."""
    starts, offsets = np.sort(windows.offsets[held]), windows.offsets
    return np.searchsorted(starts, offsets - windows.length, "right") < np.searchsorted(
        starts, offsets + windows.length
    )
