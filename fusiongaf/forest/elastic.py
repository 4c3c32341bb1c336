"""Elastic distances. They share one dynamic programme, and differ in the costs of its moves."""

import math

from fusiongaf.forest.compiling import Array, jit
from fusiongaf.forest.numerics import fill

# Model files hold these numbers.
DTW = 0  # dynamic time warping
WDTW = 1  # weighted dynamic time warping
LCSS = 2  # longest common subsequence
ERP = 3  # edit distance with real penalty
MSM = 4  # move-split-merge
TWE = 5  # time warp edit
N_METRICS = 6


@jit
def _msm_cost(value: float, neighbour: float, other: float, base_cost: float) -> float:
    """The cost of a split or merge. It grows as `value` leaves the range of the other two."""
    return base_cost + max(min(neighbour, other) - value, value - max(neighbour, other), 0.0)


@jit
def _gap_cost(metric: int, x: Array, i: int, parameter: float, penalty: float) -> float:
    """The cost of leaving x[i] unmatched under TWE, ERP or LCSS."""
    if metric == TWE:
        previous = x[i - 1] if i else 0.0
        return abs(x[i] - previous) + parameter + penalty
    if metric == ERP:
        return abs(x[i] - parameter)
    return 1.0


@jit
def elastic_distance(
    metric: int,
    x: Array,
    y: Array,
    window: int,
    parameter: float,
    penalty: float,
    upper_bound: float,
    workspace: Array,
) -> float:
    """The distance between two signals, or infinity if it is above `upper_bound`.

    Args:
        metric: One of the constants above. LCSS counts the unmatched samples of both signals.
        x: One signal.
        y: The other signal.
        window: The Sakoe-Chiba radius. It is widened by the difference between the lengths.
        parameter: WDTW's steepness, LCSS's tolerance, ERP's gap value, MSM's cost, or TWE's
            stiffness.
        penalty: TWE's penalty for an edit.
        upper_bound: Cells that cost more are pruned from both ends of each row.
        workspace: Four rows of scratch space.
    """
    n = len(x)
    m = len(y)
    window += abs(n - m)
    previous_row = workspace[0]
    current_row = workspace[1]
    y_gap_costs = workspace[2]
    lag_weights = workspace[3]

    # Cell j + 1 of a row pairs x[i] with y[j], and cell 0 pairs it with nothing. In the previous
    # row, the cells from `first_live` to `last_live` are the ones that were not pruned.
    fill(previous_row[: m + 2], math.inf)
    previous_row[0] = 0.0
    first_live = 0
    last_live = 0
    may_start_with_gap = metric in (LCSS, ERP)
    for j in range(m):
        y_gap_costs[j] = _gap_cost(metric, y, j, parameter, penalty)
        if may_start_with_gap and j < window:
            previous_row[j + 1] = previous_row[j] + y_gap_costs[j]
            last_live = j + 1
    if metric == WDTW:
        for lag in range(max(n, m)):
            lag_weights[lag] = 1 / (1 + math.exp(-parameter * (lag - max(n, m) / 2)))

    for i in range(n):
        x_value = x[i]
        x_previous = x[i - 1] if i else 0.0
        x_gap_cost = _gap_cost(metric, x, i, parameter, penalty)
        start = max(first_live - 1, i - window, 0)
        stop = min(m, i + window + 1)
        previous_last_live = last_live

        if may_start_with_gap and first_live == 0 and i < window:
            cost = previous_row[0] + x_gap_cost
        else:
            cost = math.inf
        current_row[start] = cost
        first_live = 0 if cost <= upper_bound and cost < math.inf else -1
        last_live = first_live

        for j in range(start, stop):
            # The costs of the three moves: advance in both signals, only in x, or only in y.
            y_value = y[j]
            if metric <= WDTW:
                weight = lag_weights[abs(i - j)] if metric == WDTW else 1.0
                match_cost = (x_value - y_value) ** 2 * weight
                x_cost = match_cost
                y_cost = match_cost
            elif metric == MSM:
                match_cost = abs(x_value - y_value)
                x_cost = _msm_cost(x_value, x_previous, y_value, parameter)
                y_cost = _msm_cost(y_value, x_value, y[max(j - 1, 0)], parameter)
            else:
                match_cost = abs(x_value - y_value)
                x_cost = x_gap_cost
                y_cost = y_gap_costs[j]
                if metric == LCSS:
                    match_cost = 2.0 * (match_cost > parameter)
                elif metric == TWE:
                    y_previous = y[j - 1] if j else 0.0
                    match_cost += abs(x_previous - y_previous) + 2 * parameter * abs(i - j)

            from_left = cost + y_cost
            from_diagonal = previous_row[j] + match_cost
            from_above = previous_row[j + 1] + x_cost
            cost = min(from_left, min(from_diagonal, from_above))
            current_row[j + 1] = cost
            if cost <= upper_bound:
                if first_live < 0:
                    first_live = j + 1
                last_live = j + 1
            elif j >= previous_last_live:
                break
            # Past its last live cell, the previous row still holds values from older rows.
            is_live = j + 1 < previous_last_live
            previous_row[j + 2] = previous_row[j + 2] if is_live else math.inf

        if last_live < 0:
            return math.inf
        current_row[last_live + 1] = math.inf
        previous_row, current_row = current_row, previous_row
    return previous_row[m] if last_live == m else math.inf
