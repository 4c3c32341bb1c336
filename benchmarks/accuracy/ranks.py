"""Comparing classifiers over many data sets: wins and losses, and mean ranks. Scores are {model: {set: accuracy}}."""

import itertools
import math

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata, wilcoxon

Scores = dict[str, dict[str, float]]
DECIMALS = 3  # Published figures have no more, so closer scores are a draw.


def shared(scores: Scores) -> np.ndarray:
    """(models, sets), over the sets that every model has."""
    sets = sorted(set.intersection(*map(set, scores.values())))
    return np.array([[own[name] for name in sets] for own in scores.values()]).round(DECIMALS)


def cliques(table: np.ndarray, alpha: float = 0.05) -> list[tuple[int, int]]:
    """The longest runs of rows in which no two differ, by Wilcoxon's signed-rank test with Holm's correction."""
    pairs = list(itertools.combinations(range(len(table)), 2))
    chances = [wilcoxon(gaps).pvalue if (gaps := (table[a] - table[b]).round(DECIMALS)).any() else 1 for a, b in pairs]
    ordered = enumerate(sorted(zip(chances, pairs, strict=True)))
    differing = [
        pair for _, (_, pair) in itertools.takewhile(lambda one: one[1][0] <= alpha / (len(pairs) - one[0]), ordered)
    ]
    ends = [min((b for a, b in differing if a >= first), default=len(table)) - 1 for first in range(len(table))]
    return [(first, last) for first, last in enumerate(ends) if last > first and (not first or last > ends[first - 1])]


def plot_duels(duels: list[Scores]) -> Figure:
    """A panel for each pair of models, with a point for each set. The first of the pair wins above the line."""
    rows = math.ceil(len(duels) / 3)
    figure = Figure(figsize=(9.6, 3.2 * rows), layout="constrained")
    for place, duel in enumerate(duels, 1):
        (name, rival), (ours, theirs) = duel, shared(duel)
        axes, low = figure.add_subplot(rows, 3, place), min(ours.min(), theirs.min()) - 0.03
        axes.axline((1, 1), slope=1, color="grey", linewidth=0.8)
        axes.scatter(theirs, ours, c=np.select([ours > theirs, ours < theirs], ["C0", "C3"], "grey").tolist(), s=18)
        counts = " / ".join(str(np.sum(np.sign(ours - theirs) == sign)) for sign in (1, 0, -1))
        axes.text(0.97, 0.04, f"win / draw / loss\n{counts}", ha="right", transform=axes.transAxes, fontsize=9)
        axes.set(xlabel=rival, ylabel=name, xlim=(low, 1.02), ylim=(low, 1.02), aspect="equal")
    return figure


def plot_critical_difference(scores: Scores) -> Figure:
    """Each model at its mean rank, with a bar under those that cannot be told apart."""
    table = shared(scores)
    ranks = rankdata(-table, axis=0).mean(axis=1)
    order, count = np.argsort(ranks, kind="stable"), len(ranks)
    names, ranks, bars = np.array(list(scores))[order], ranks[order], cliques(table[order])
    figure = Figure(figsize=(9.6, 1.2 + 0.25 * (count / 2 + len(bars) / 2)), layout="constrained")
    axes = figure.subplots()
    for place, (name, rank) in enumerate(zip(names, ranks, strict=True)):
        left = place < count / 2
        edge, depth = 1 if left else count, len(bars) / 2 + 1 + (place if left else count - 1 - place)
        axes.plot([rank, rank, edge], [0, depth, depth], color="black", linewidth=0.8)
        axes.text(edge, depth, f" {name} ({rank:.1f}) ", ha="right" if left else "left", va="center")
    for place, (first, last) in enumerate(bars, 1):
        axes.plot(ranks[[first, last]], [place / 2] * 2, color="C0", linewidth=4, solid_capstyle="round")
    axes.set(xlim=(1, count), ylim=(len(bars) / 2 + count / 2 + 1, 0), xticks=range(1, count + 1), yticks=[])
    axes.set_title(f"Mean rank over {table.shape[1]} sets; 1 is best")
    axes.xaxis.tick_top()
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    return figure
