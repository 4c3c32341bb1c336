"""Weights for a vote between classifiers, from their probabilities on held-out series."""

import numpy as np

_ITERATIONS = 200

# Keeps a series that every member rules out from dividing 0 by 0.
_LEAST_LIKELIHOOD = 1e-12


def mixture_weights(likelihoods: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """The weights that maximise Σ log(weights · likelihoods) + prior · log(weights).

    That is stacking by log loss, with a Dirichlet prior, solved by expectation-maximisation.

    Args:
        likelihoods: (members, series), the probability that each member gave the true class.
        prior: For each member, how many series it is credited with in advance.
    """
    likelihoods = likelihoods.clip(min=_LEAST_LIKELIHOOD)
    weights = prior / prior.sum()
    for _ in range(_ITERATIONS):
        weighted = weights[:, None] * likelihoods
        credit = prior + (weighted / weighted.sum(axis=0)).sum(axis=1)
        weights = credit / credit.sum()
    return weights
