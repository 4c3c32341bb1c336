"""Whether a search's gain over its starting point is more than noise."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

from fusiongaf.estimators.search.space import Point, Trial


def judge(
    trials: Sequence[Trial], start: Point, own_size: int | None, scored: int | None
) -> tuple[float, float, bool, str]:
    """The gain over the trial at `start`, the noise, whether the one exceeds the other, and all that in words."""
    finished = [trial for trial in trials if not trial.error]
    usual = next((trial.score for trial in finished if trial.point == start), math.nan)
    gain, noise = max(trial.score for trial in finished) - usual, noise_of(finished, scored)
    chance = gain_by_chance(noise, len(finished))
    default = "The default size" if own_size == start["size"] else "The size nearest the default"
    words = f"{default}, {start['size']}, {'failed' if math.isnan(usual) else f'scored {usual:.4g}'}.\n"
    if math.isnan(gain + chance):
        return gain, noise, False, f"{words}These trials cannot tell a gain from the noise."
    words += (
        f"The gain of {gain:.3g} {'exceeds' if gain > chance else 'does not exceed'} the noise: "
        f"one trial varies by {noise:.2g}, and the best of {len(finished)} can gain {chance:.2g} by chance."
    )
    return gain, noise, gain > chance, words


def noise_of(trials: Sequence[Trial], scored: int | None) -> float:
    """The deviation of one trial's score: how far each lies from the line through its neighbours in size.

    A share of `scored` series is also no surer than its binomial error.
    """
    sizes, scores = np.array(sorted((trial.point["size"], trial.score) for trial in trials)).T
    if len(scores) < 3:
        return math.nan
    spans = sizes[2:] - sizes[:-2]
    later = np.divide(sizes[1:-1] - sizes[:-2], spans, out=np.full(len(spans), 0.5), where=spans > 0)
    residuals = (1 - later) * scores[:-2] + later * scores[2:] - scores[1:-1]
    variance = np.mean(residuals**2 / (1 + later**2 + (1 - later) ** 2))
    if scored:
        share = (scores.max() * scored + 1) / (scored + 2)
        variance = max(variance, share * (1 - share) / scored)
    return math.sqrt(variance)


def gain_by_chance(noise: float, count: int) -> float:
    """What the best of `count` equally good trials gains over a given one, in at most one search of twenty."""
    return math.nan if count < 3 else math.sqrt(2) * noise * float(stats.t.isf(0.05 / (count - 1), count - 2))
