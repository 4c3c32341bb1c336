"""Compare classifiers over many data sets, by wins and losses and by mean ranks."""

import itertools
import math

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata, wilcoxon

Scores = dict[str, dict[str, float]]
"""For each model, its accuracy on each data set."""

DECIMALS = 3
"""Published figures have no more, so scores that are closer than this are a draw."""

_PANELS_PER_ROW = 3


def common_scores(scores: Scores) -> np.ndarray:
    """(models, sets), over the data sets that every model has."""
    names = sorted(set.intersection(*(set(by_set) for by_set in scores.values())))
    return np.array([[by_set[name] for name in names] for by_set in scores.values()]).round(
        DECIMALS
    )


def _differing_pairs(table: np.ndarray, alpha: float) -> list[tuple[int, int]]:
    """The pairs of rows that differ, by Wilcoxon's signed-rank test with Holm's correction."""
    p_values = {}
    for first, second in itertools.combinations(range(len(table)), 2):
        differences = (table[first] - table[second]).round(DECIMALS)
        p_values[first, second] = wilcoxon(differences).pvalue if differences.any() else 1

    differing = []
    for pair in sorted(p_values, key=p_values.get):
        if p_values[pair] > alpha / (len(p_values) - len(differing)):
            break
        differing.append(pair)
    return differing


def cliques(table: np.ndarray, alpha: float = 0.05) -> list[tuple[int, int]]:
    """The first and last row of each longest run of rows in which no two differ."""
    differing = _differing_pairs(table, alpha)
    found = []
    previous_last = 0
    for first in range(len(table)):
        stop = min((b for a, b in differing if a >= first), default=len(table))
        last = stop - 1
        if last > first and last > previous_last:
            found.append((first, last))
        previous_last = last
    return found


def plot_pairwise(pairs: list[Scores]) -> Figure:
    """A scatter plot for each pair of models. Above the line, the first of the pair wins."""
    n_rows = math.ceil(len(pairs) / _PANELS_PER_ROW)
    figure = Figure(figsize=(9.6, 3.2 * n_rows), layout="constrained")
    for position, pair in enumerate(pairs, start=1):
        first_name, second_name = pair
        first, second = common_scores(pair)
        wins = first > second
        draws = first == second
        losses = first < second
        limits = (min(first.min(), second.min()) - 0.03, 1.02)

        axes = figure.add_subplot(n_rows, _PANELS_PER_ROW, position)
        axes.axline((1, 1), slope=1, color="grey", linewidth=0.8)
        colours = np.select([wins, losses], ["C0", "C3"], "grey").tolist()
        axes.scatter(second, first, c=colours, s=18)
        counts = f"win / draw / loss\n{wins.sum()} / {draws.sum()} / {losses.sum()}"
        axes.text(0.97, 0.04, counts, ha="right", transform=axes.transAxes, fontsize=9)
        axes.set(xlabel=second_name, ylabel=first_name, xlim=limits, ylim=limits, aspect="equal")
    return figure


def plot_critical_difference(scores: Scores) -> Figure:
    """Each model at its mean rank, with a bar under those that cannot be told apart."""
    table = common_scores(scores)
    n_models, n_sets = table.shape
    mean_ranks = rankdata(-table, axis=0).mean(axis=1)
    order = np.argsort(mean_ranks, kind="stable")
    names = np.array(list(scores))[order]
    ranks = mean_ranks[order]
    bars = cliques(table[order])

    # Bars lie half a unit apart. Below them, each label takes a unit on the left or the right.
    labels_top = len(bars) / 2 + 1
    height = (n_models + len(bars)) / 2
    figure = Figure(figsize=(9.6, 1.2 + 0.25 * height), layout="constrained")
    axes = figure.subplots()
    for position, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        on_left = position < n_models / 2
        edge = 1 if on_left else n_models
        depth = labels_top + (position if on_left else n_models - 1 - position)
        axes.plot([rank, rank, edge], [0, depth, depth], color="black", linewidth=0.8)
        alignment = "right" if on_left else "left"
        axes.text(edge, depth, f" {name} ({rank:.1f}) ", ha=alignment, va="center")
    for position, (first, last) in enumerate(bars, start=1):
        depths = [position / 2, position / 2]
        axes.plot(ranks[[first, last]], depths, color="C0", linewidth=4, solid_capstyle="round")

    axes.set(xlim=(1, n_models), ylim=(height + 1, 0), xticks=range(1, n_models + 1), yticks=[])
    axes.set_title(f"Mean rank over {n_sets} sets; 1 is best")
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    return figure
