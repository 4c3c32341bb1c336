"""The proximity forest (Lucas et al., 2019).

A node holds one exemplar from each class, and sends a series to the child of the nearest one.
"""

import math

import numpy as np

from fusiongaf.forest.builder import CANDIDATE_SAMPLER, build_tree
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.elastic import DTW, ERP, LCSS, MSM, N_METRICS, TWE, WDTW, elastic_distance
from fusiongaf.forest.inputs import LayerInput, Signals
from fusiongaf.forest.numerics import random_below
from fusiongaf.forest.sorting import key_row
from fusiongaf.forest.splitter import Splitter, TreeBuilder
from fusiongaf.forest.trees import FEATURE_FUNCTION, SIGNAL, Trees

# The columns of a proximity feature, after SIGNAL.
METRIC = 1
WINDOW = 2
"""The warping window, in thousandths of the signal's length."""
SETTING = 3
"""The column of `METRIC_PARAMETERS` to use."""
FIRST_EXEMPLAR = 4
"""From here on, a column for each class. The references of the exemplars come first, then -1."""

_N_CANDIDATES = 5
_N_SETTINGS = 100
_FULL_WINDOW = 1000
_QUARTER_WINDOW = 250

# The eleven distances: the metric, 1 if it reads derivatives, and the range of its window.
_DISTANCES = np.array(
    [
        (DTW, 0, 0, 0),  # Euclidean
        (DTW, 0, _FULL_WINDOW, _FULL_WINDOW),
        (DTW, 0, 0, _QUARTER_WINDOW),
        (DTW, 1, _FULL_WINDOW, _FULL_WINDOW),
        (DTW, 1, 0, _QUARTER_WINDOW),
        (WDTW, 0, _FULL_WINDOW, _FULL_WINDOW),
        (WDTW, 1, _FULL_WINDOW, _FULL_WINDOW),
        (LCSS, 0, 0, _QUARTER_WINDOW),
        (ERP, 0, 0, _QUARTER_WINDOW),
        (MSM, 0, _FULL_WINDOW, _FULL_WINDOW),
        (TWE, 0, _FULL_WINDOW, _FULL_WINDOW),
    ]
)

# Each metric's parameter, by setting. The ranges suit channels with a standard deviation near 1.
METRIC_PARAMETERS = np.zeros((N_METRICS, _N_SETTINGS))
METRIC_PARAMETERS[WDTW] = np.arange(_N_SETTINGS) / _N_SETTINGS
METRIC_PARAMETERS[LCSS] = np.linspace(0.2, 1, _N_SETTINGS)
METRIC_PARAMETERS[ERP] = np.linspace(0.2, 1, _N_SETTINGS)
METRIC_PARAMETERS[MSM] = np.logspace(-2, 2, _N_SETTINGS)
# TWE pairs each of ten stiffnesses with each of ten penalties.
METRIC_PARAMETERS[TWE] = np.repeat([1e-5, 1e-4, 5e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 1], 10)


@kernel(FEATURE_FUNCTION)
def nearest_exemplar(
    signal: Array,
    feature: Array,
    references: Array,
    reference_lengths: Array,
    threshold: float,
    workspace: Array,
) -> float:
    """The number of the nearest exemplar. In a tie, the first one wins."""
    metric = feature[METRIC]
    setting = feature[SETTING]
    exemplars = feature[FIRST_EXEMPLAR:]
    parameter = METRIC_PARAMETERS[metric, setting]
    twe_penalty = setting % 10 / 90  # ten steps from 0 to 0.1
    window = len(signal) * feature[WINDOW] // _FULL_WINDOW

    nearest = 0
    best_distance = math.inf
    # A first pass with no warping is cheap. It gives the second pass a bound to prune by.
    for pass_window in (0, window):
        upper_bound = best_distance * (1 + 1e-9)
        best_distance = math.inf
        for i in range(len(exemplars)):
            reference = exemplars[i]
            if reference < 0:
                break
            exemplar = references[reference][: reference_lengths[reference]]
            # LCSS is compared as a share of the samples, since exemplars can differ in length.
            normaliser = len(signal) + len(exemplar) if metric == LCSS else 1
            distance = elastic_distance(
                metric=metric,
                x=signal,
                y=exemplar,
                window=pass_window,
                parameter=parameter,
                penalty=twe_penalty,
                upper_bound=min(upper_bound, best_distance) * normaliser,
                workspace=workspace,
            )
            distance /= normaliser
            if distance < best_distance:
                nearest = i
                best_distance = distance
    return nearest


@kernel(CANDIDATE_SAMPLER)
def _draw_exemplars(
    candidates: Array, node_keys: Array, labels: Array, signal_lengths: Array, rng_state: Array
) -> bool:
    """Give each candidate a random distance, channel, and exemplar of each class in the node."""
    n_signals = signal_lengths.shape[1]
    n_channels = n_signals // 2
    for i in range(len(candidates)):
        distance = _DISTANCES[random_below(rng_state, len(_DISTANCES))]
        metric = distance[0]
        reads_derivative = distance[1]
        min_window = distance[2]
        max_window = distance[3]

        feature = candidates[i]
        feature[SIGNAL] = reads_derivative * n_channels + random_below(rng_state, n_channels)
        feature[METRIC] = metric
        feature[WINDOW] = min_window + random_below(rng_state, max_window - min_window + 1)
        feature[SETTING] = random_below(rng_state, _N_SETTINGS)

        exemplars = feature[FIRST_EXEMPLAR:]
        n_exemplars = 0
        for label in range(len(exemplars)):
            exemplars[label] = -1
            # Reservoir sampling picks one series of the class in a single pass.
            n_seen = 0
            for key in node_keys:
                row = key_row(key)
                if labels[row] == label:
                    n_seen += 1
                    if random_below(rng_state, n_seen) == 0:
                        exemplars[n_exemplars] = row * n_signals + feature[SIGNAL]
            n_exemplars += n_seen > 0
    return True


class ProximitySplitter(Splitter):
    """Splits by the nearest of one exemplar per class, under a random elastic distance."""

    compute_feature = nearest_exemplar
    n_columns = FIRST_EXEMPLAR + 1
    reference_columns = slice(FIRST_EXEMPLAR, None)
    multiway = True

    def signals(self, inputs: LayerInput) -> Signals:
        """The channels, then their derivatives by Keogh and Pazzani's rule."""
        series, lengths = inputs.with_class_vectors()
        backward_slopes = series[..., 1:-1] - series[..., :-2]
        central_slopes = (series[..., 2:] - series[..., :-2]) / 2
        derivatives = (backward_slopes + central_slopes) / 2
        return Signals.concatenate((series, lengths), (derivatives, np.maximum(lengths - 2, 0)))

    def tree_builder(self, signals: Signals, labels: np.ndarray, n_shapelets: int) -> TreeBuilder:
        n_classes = labels.max() + 1

        def build(weights: np.ndarray, rng: np.random.Generator, cancelled: Array) -> Trees:
            return build_tree(
                draw_candidates=_draw_exemplars,
                compute_feature=nearest_exemplar,
                candidates=np.zeros((_N_CANDIDATES, FIRST_EXEMPLAR + n_classes), np.int32),
                signals=signals,
                labels=labels,
                weights=weights,
                rng=rng,
                cancelled=cancelled,
                multiway=True,
            )

        return build

    def in_bounds(
        self, features: np.ndarray, signal_lengths: np.ndarray, reference_lengths: np.ndarray
    ) -> np.ndarray:
        values = features[:, [METRIC, WINDOW, SETTING]]
        stops = [N_METRICS, _FULL_WINDOW + 1, _N_SETTINGS]
        return np.all((values >= 0) & (values < stops), axis=1)
