"""Whether a search's gain over its first trial is more than noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from fusiongaf.estimators.search.space import Point, Trial

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Significance:
    """The result of `significance_test`. A figure that cannot be estimated is NaN.

    Attributes:
        baseline: The score at the starting point.
        gain: The best score less the baseline.
        noise: The standard deviation of one trial's score.
        critical_gain: The gain that chance exceeds in at most one search of twenty.
        n_trials: The trials that did not fail.
    """

    baseline: float
    gain: float
    noise: float
    critical_gain: float
    n_trials: int

    @property
    def significant(self) -> bool:
        return self.gain > self.critical_gain

    def describe(self) -> str:
        if math.isnan(self.gain) or math.isnan(self.critical_gain):
            return "These trials cannot tell a gain from the noise."
        verb = "exceeds" if self.significant else "does not exceed"
        return (
            f"The gain of {self.gain:.3g} {verb} the noise: one trial varies by {self.noise:.2g}, "
            f"and the best of {self.n_trials} can gain {self.critical_gain:.2g} by chance."
        )


def significance_test(trials: Sequence[Trial], start: Point, n_scored: int | None) -> Significance:
    """Test the best trial against the one at `start`. `n_scored` is as in `estimate_noise`."""
    finished = [trial for trial in trials if not trial.error]
    baseline = next((trial.score for trial in finished if trial.point == start), math.nan)
    noise = estimate_noise(finished, n_scored)
    return Significance(
        baseline=baseline,
        gain=max(trial.score for trial in finished) - baseline,
        noise=noise,
        critical_gain=critical_gain(noise, len(finished)),
        n_trials=len(finished),
    )


def estimate_noise(trials: Sequence[Trial], n_scored: int | None) -> float:
    """The standard deviation of one trial's score.

    It comes from each trial's distance to the line through its two neighbours in size. Where the
    score is a share of `n_scored` series, the result is at least that share's binomial error.
    """
    if len(trials) < 3:
        return math.nan
    sizes, scores = np.array(sorted((trial.point["size"], trial.score) for trial in trials)).T

    spans = sizes[2:] - sizes[:-2]
    halves = np.full(len(spans), 0.5)  # for three trials of one size
    right_weight = np.divide(sizes[1:-1] - sizes[:-2], spans, out=halves, where=spans > 0)
    left_weight = 1 - right_weight
    residuals = left_weight * scores[:-2] + right_weight * scores[2:] - scores[1:-1]
    # A residual has (1 + left² + right²) times the variance of one score.
    variance = np.mean(residuals**2 / (1 + left_weight**2 + right_weight**2))

    if n_scored:
        # Laplace's rule keeps the error above zero at a perfect score.
        share = (scores.max() * n_scored + 1) / (n_scored + 2)
        variance = max(variance, share * (1 - share) / n_scored)
    return math.sqrt(variance)


def critical_gain(noise: float, n_trials: int) -> float:
    """The threshold of a one-sided t-test, with Bonferroni's correction for the other trials."""
    if n_trials < 3:
        return math.nan
    t_value = stats.t.isf(_SIGNIFICANCE_LEVEL / (n_trials - 1), df=n_trials - 2)
    return math.sqrt(2) * noise * float(t_value)  # The difference of two scores has √2 the noise.
