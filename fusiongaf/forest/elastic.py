"""Elastic distances, as one dynamic programme that differs only in the costs of its three moves."""

import math

from fusiongaf.forest.compiling import Array, jit
from fusiongaf.forest.numerics import fill

DTW, WDTW, LCSS, ERP, MSM, TWE = range(6)


@jit
def _split_or_merge(new: float, a: float, b: float, cost: float) -> float:
    return cost + max(min(a, b) - new, new - max(a, b), 0.0)


@jit
def _skip(kind: int, x: Array, i: int, first: float, second: float) -> float:
    """The cost of passing over x[i], where that does not depend on the other series."""
    if kind == TWE:
        return abs(x[i] - (x[i - 1] if i else 0.0)) + first + second
    return abs(x[i] - first) if kind == ERP else 1.0


@jit
def elastic(
    kind: int, x: Array, y: Array, window: int, first: float, second: float, bound: float, work: Array
) -> float:
    """The distance, or infinity if that is over `bound`. Cells over it are pruned from both sides of each row.

    `first` is WDTW's steepness, LCSS's tolerance, ERP's gap value, MSM's cost or TWE's stiffness; `second` is TWE's
    penalty. LCSS counts the samples of both series that are left unmatched.
    """
    n, m = len(x), len(y)
    window += abs(n - m)
    above, here, skips, weights = work[0], work[1], work[2], work[3]
    fill(above[: m + 2], math.inf)
    above[0], open_edges, low, high = 0.0, kind in (LCSS, ERP), 0, 0
    for j in range(m):
        skips[j] = _skip(kind, y, j, first, second)
        if open_edges and j < window:
            above[j + 1], high = above[j] + skips[j], j + 1
    for lag in range(max(n, m) if kind == WDTW else 0):
        weights[lag] = 1 / (1 + math.exp(-first * (lag - max(n, m) / 2)))

    for i in range(n):  # Cell j + 1 of a row pairs x[i] with y[j]. Cells from `low` to `high` of the last are alive.
        a, before, skip = x[i], x[i - 1] if i else 0.0, _skip(kind, x, i, first, second)
        start, stop, reach = max(low - 1, i - window, 0), min(m, i + window + 1), high
        left = here[start] = above[0] + skip if open_edges and low == 0 and i < window else math.inf
        low, high = (0, 0) if left <= bound and left < math.inf else (-1, -1)
        for j in range(start, stop):
            b = y[j]
            if kind <= WDTW:
                match = down = across = (a - b) ** 2 * (weights[abs(i - j)] if kind == WDTW else 1.0)
            elif kind == MSM:
                match, down = abs(a - b), _split_or_merge(a, before, b, first)
                across = _split_or_merge(b, a, y[max(j - 1, 0)], first)
            else:
                match, down, across = abs(a - b), skip, skips[j]
                if kind == LCSS:
                    match = 2.0 * (match > first)
                elif kind == TWE:
                    match += abs(before - (y[j - 1] if j else 0.0)) + 2 * first * abs(i - j)
            left = here[j + 1] = min(left + across, min(above[j] + match, above[j + 1] + down))
            if left <= bound:
                low, high = j + 1 if low < 0 else low, j + 1
            elif j >= reach:
                break
            above[j + 2] = above[j + 2] if j + 1 < reach else math.inf
        if high < 0:
            return math.inf
        here[high + 1] = math.inf
        above, here = here, above
    return above[m] if high == m else math.inf
