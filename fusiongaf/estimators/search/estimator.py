"""`SizeSearch`: Bayesian optimisation of the image size, with the conventions of `GridSearchCV`."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_outlier_detector
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter
from tqdm.auto import tqdm

from fusiongaf.data import Split
from fusiongaf.estimators.base import SeriesModel
from fusiongaf.estimators.foreign import replace_params
from fusiongaf.estimators.inputs import (
    as_labelled,
    as_new_split,
    as_seed,
    as_split,
    prepared_chunks,
)
from fusiongaf.estimators.search.objective import Objective
from fusiongaf.estimators.search.runner import run_trials
from fusiongaf.estimators.search.scoring import (
    accuracy,
    macro_f1,
    make_folds,
    make_scorer,
    predicts_classes,
)
from fusiongaf.estimators.search.significance import Significance, significance_test
from fusiongaf.estimators.search.space import Point, SearchSpace, Trial
from fusiongaf.estimators.search.store import TrialStore
from fusiongaf.estimators.search.tables import as_cv_results, as_table
from fusiongaf.options.checks import check_int
from fusiongaf.options.messages import Message, Option
from fusiongaf.storage import PathLike

_TRIALS_FOR_ONE_CHANNEL = 30
_TRIALS_FOR_SEVERAL_CHANNELS = 10
_LONG_SEARCH_SECONDS = 600


def _best_estimator_has(method: str) -> Callable[["SizeSearch"], bool]:
    def check(search: "SizeSearch") -> bool:
        estimator = getattr(search, "best_estimator_", search.estimator)
        return bool(search.refit) and hasattr(estimator, method)

    return check


class SizeSearch(MetaEstimatorMixin, BaseEstimator):
    """Choose an estimator's `size` on held-out training data, then refit it on all of that data.

    Args:
        estimator: Any estimator with a parameter `size`, or a pipeline with one such step.
        bounds: The smallest and the largest size.
        trials: By default 30 for one channel and 10 for more. The first is at the estimator's own
            settings.
        store: A JSON file that keeps each finished trial. The same call resumes from it.
        random_state: Seeds the held-out part, the proposals, and an estimator that has no seed of
            its own.
        also: Other parameters to search: any of "fields", "dimension", "time_delay" and
            "threshold", or a dict from any parameter's name to its values.
        cv: The share for `hold_out` to keep apart (by default 0.2); or folds, as in scikit-learn.
        scoring: As in scikit-learn. By default accuracy, or macro-F1 if one class is more than
            twice the size of another; for a regressor, R².
        refit: Whether to fit `best_estimator_`.
        n_jobs: Trials at once, through joblib. By default one for each GPU, or what
            `joblib.parallel_config` says.
        verbose: Show progress.

    Attributes:
        best_size_, best_params_, best_score_, best_index_, best_estimator_: Of the best trial.
            Ties go to the lower held-out log loss, and then to the smaller size.
        trials_: A Polars table with a row for each trial. `cv_results_` has the same in
            scikit-learn's layout.
        gain_: The best score minus the first trial's.
        noise_: The standard deviation of one trial's score.
        exceeds_noise_: Whether the gain is more than the best of so many trials shows by chance.
        summary_: The best trial, its gain and the noise, in words.
    """

    def __init__(
        self,
        estimator: Any,
        bounds: tuple[int, int] = (32, 128),
        trials: int | None = None,
        store: PathLike | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        also: Sequence[str] | Mapping[str, Sequence[Any]] = (),
        cv: Any = None,
        scoring: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        verbose: bool = True,
    ) -> None:
        self.estimator = estimator
        self.bounds = bounds
        self.trials = trials
        self.store = store
        self.random_state = random_state
        self.also = also
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        """Search. `X` is as for `FusionClassifier`; `fit_params` go to the estimator's `fit`."""
        if self.scoring is None and is_outlier_detector(self.estimator):
            raise ValueError("a detector learns from healthy series alone, which rank no size.")
        stratify = predicts_classes(self.estimator)
        split = as_labelled(X, y, groups) if stratify else as_split(X, y, groups)
        space = SearchSpace.from_options(self.estimator, self.bounds, self.also)
        own_params = self._resolve_own_params(space, split)
        start = space.nearest(own_params)
        n_trials = min(self._count_trials(n_channels=split.shape[1]), space.n_points)

        user_seed = as_seed(self.random_state)
        store = TrialStore(self.store, seed=int(np.random.default_rng(user_seed).integers(2**30)))
        folds, method = make_folds(split, self.cv, stratify=stratify, seed=store.seed)
        scorer, metric = make_scorer(self.estimator, self.scoring, split.y)
        # Stores hold a digest under each of these names, so the names and the values' layout stay.
        store.check_settings(
            {
                "data": split,
                "estimator": [self.estimator, fit_params],
                "bounds or also": {
                    "low": space.low,
                    "high": space.high,
                    "choices": space.choices,
                    "prefix": space.prefix,
                },
                "random_state": user_seed,
                "cv": folds,
                "scoring": self.scoring,
            }
        )

        estimator = clone(self.estimator)
        estimator_seed = store.seed if user_seed is None else user_seed
        replace_params(estimator, "random_state", old=None, new=estimator_seed)
        series = split if isinstance(estimator, SeriesModel) else self._as_input(X)
        objective = Objective(
            estimator=replace_params(clone(estimator), "verbose", old=True, new=False),
            space=space,
            X=series,
            y=split.y,
            folds=folds,
            scorer=scorer,
            fit_params=fit_params,
        )
        new_trials = run_trials(
            objective,
            start=start,
            finished=list(store.trials),
            n_trials=n_trials,
            n_jobs=self.n_jobs,
            seed=store.seed,
        )
        self._collect_trials(new_trials, store, n_trials=n_trials, metric=metric)

        best_index = store.trials.index(min(store.trials, key=Trial.sort_key))
        if self.refit:
            estimator.set_params(**space.params(store.trials[best_index].point))
            if store.path and has_fit_parameter(estimator, "checkpoint"):
                checkpoint = store.path.with_name(f"{store.path.stem}-trial-{best_index}.ckpt")
                fit_params = {"checkpoint": checkpoint} | fit_params
            estimator.fit(series, split.y, **fit_params)
            self.best_estimator_ = estimator
        elif hasattr(self, "best_estimator_"):
            del self.best_estimator_

        self.metric_ = metric
        self.n_features_in_ = split.shape[2]
        self._record_trials(store.trials, best_index, objective)
        significance = self._record_significance(start, objective)
        self.summary_ = self._summarize(significance, method, start, own_params["size"])
        return self

    def _count_trials(self, n_channels: int) -> int:
        if self.trials is not None:
            return check_int("trials", self.trials)
        return _TRIALS_FOR_ONE_CHANNEL if n_channels == 1 else _TRIALS_FOR_SEVERAL_CHANNELS

    def _resolve_own_params(self, space: SearchSpace, split: Split) -> dict[str, Any]:
        """The parameters of the estimator, or of its step with the size, as it would use them."""
        lengths = np.concatenate([series.lengths for series in prepared_chunks(split)])
        step = self.estimator
        if space.prefix:
            step = self.estimator.get_params()[space.prefix.removesuffix("__")]
        params = dict(step.get_params())
        if not isinstance(step, SeriesModel):
            return params
        resolved = step.resolve_params(split.shape[1], int(np.median(lengths)))
        if "size" not in resolved:
            raise ValueError("this model reads the raw series, so it has no size to search.")
        return params | resolved

    def _collect_trials(
        self, new_trials: Iterable[Trial], store: TrialStore, *, n_trials: int, metric: str
    ) -> None:
        """Add each trial to the store as it ends, and show progress."""
        n_stored = len(store.trials)
        total = max(n_trials, n_stored)
        with tqdm(total=total, initial=n_stored, unit=" trials", disable=not self.verbose) as bar:
            for trial in new_trials:
                store.add(trial)
                best = min(store.trials, key=Trial.sort_key)
                status = f"best {metric} {best.score:.3f} at size {best.point['size']}"
                bar.set_postfix_str(status, refresh=False)
                bar.update()
                if len(store.trials) == n_stored + 1:
                    _warn_if_long(trial.seconds, n_remaining=total - len(store.trials))
        if all(trial.error for trial in store.trials):
            if store.path:
                store.path.unlink()  # It holds no score, and would block the next attempt.
            first_error = store.trials[0].error
            raise ValueError(f"all {len(store.trials)} trials failed. The first: {first_error}")

    def _record_trials(self, trials: list[Trial], best_index: int, objective: Objective) -> None:
        best = trials[best_index]
        self._space = objective.space
        self._trials = trials
        self.best_index_ = best_index
        self.best_size_ = best.point["size"]
        self.best_score_ = best.score
        self.best_params_ = self._space.params(best.point)
        self.scorer_ = objective.scorer
        self.n_splits_ = len(objective.folds)
        self.trials_ = as_table(trials, self._space)
        self.cv_results_ = as_cv_results(trials, self._space, self.n_splits_)

    def _record_significance(self, start: Point, objective: Objective) -> Significance:
        n_scored = None
        if objective.scorer in (accuracy, macro_f1):
            n_scored = sum(len(test) for _, test in objective.folds)
        significance = significance_test(self._trials, start, n_scored)
        self.gain_ = significance.gain
        self.noise_ = significance.noise
        self.exceeds_noise_ = significance.significant
        return significance

    def _summarize(
        self, significance: Significance, method: str, start: Point, own_size: int | None
    ) -> str:
        count = f"{len(self._trials)} trials"
        n_failed = len(self._trials) - significance.n_trials
        if n_failed:
            count += f" ({n_failed} failed)"
        best = self._space.describe(self._trials[self.best_index_].point)

        first = "The default size" if own_size == start["size"] else "The size nearest the default"
        baseline = significance.baseline
        outcome = "failed" if math.isnan(baseline) else f"scored {baseline:.4g}"
        return (
            f"Best of {count}: {best}, with {self.metric_} {self.best_score_:.4g} on {method}.\n"
            f"{first}, {start['size']}, {outcome}.\n"
            f"{significance.describe()}"
        )

    def expected_scores(self) -> pl.DataFrame:
        """The Gaussian process's `mean` and `deviation` at each `size`.

        Any other parameters are as in the best trial.
        """
        # Ax takes seconds to import.
        from fusiongaf.estimators.search.proposals import expected_scores

        check_is_fitted(self)
        best_point = self._trials[self.best_index_].point
        return pl.DataFrame(expected_scores(self._space, self._trials, best_point))

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self._refitted().classes_)

    @available_if(_best_estimator_has("predict"))
    def predict(self, X: Any) -> Any:
        return self._refitted().predict(self._as_input(X))

    @available_if(_best_estimator_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._refitted().predict_proba(self._as_input(X))

    @available_if(_best_estimator_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._refitted().decision_function(self._as_input(X))

    @available_if(_best_estimator_has("transform"))
    def transform(self, X: Any) -> Any:
        return self._refitted().transform(self._as_input(X))

    @available_if(_best_estimator_has("save"))
    def save(self, path: PathLike) -> None:
        """Save `best_estimator_`."""
        self._refitted().save(path)

    def score(self, X: Any, y: Any = None) -> float:
        """`best_estimator_`'s score, by the metric that the search used."""
        estimator = self._refitted()
        if isinstance(estimator, SeriesModel):
            split = as_new_split(X, estimator.channels_, estimator.load_options_, y)
            return float(self.scorer_(estimator, split, split.y))
        return float(self.scorer_(estimator, self._as_input(X), as_split(X, y).y))

    def _refitted(self) -> Any:
        message = "This %(name)s has no best_estimator_: fit it, with refit=True."
        check_is_fitted(self, "best_estimator_", msg=message)
        return self.best_estimator_

    def _as_input(self, X: Any) -> Any:
        """`X` as the estimator takes it. Only our own models read a Split."""
        if isinstance(X, Split) and not isinstance(self.estimator, SeriesModel):
            return X.X
        return X

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        return replace(
            super().__sklearn_tags__(),
            estimator_type=inner.estimator_type,
            classifier_tags=inner.classifier_tags,
            regressor_tags=inner.regressor_tags,
            input_tags=inner.input_tags,
            target_tags=inner.target_tags,
        )


def _warn_if_long(trial_seconds: float, n_remaining: int) -> None:
    seconds = trial_seconds * n_remaining
    if seconds > _LONG_SEARCH_SECONDS:
        message = Message(
            f"at this pace, the other {n_remaining} trials add up to about {seconds / 60:,.0f} "
            "minutes. Quicker choices: fewer ",
            Option("trials"),
            ", smaller ",
            Option("bounds"),
            ", or a quicker model.",
            kind="long-fit",
        )
        warnings.warn(message, stacklevel=4)
