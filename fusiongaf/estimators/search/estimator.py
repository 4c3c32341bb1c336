"""`SizeSearch`: Bayesian optimisation of the image size, with the conventions of `GridSearchCV`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import asdict, replace
from typing import Any, Self

import joblib
import numpy as np
import polars as pl
import torch
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter
from tqdm.auto import tqdm

from fusiongaf.data import Split
from fusiongaf.estimators.base import SeriesClassifier
from fusiongaf.estimators.foreign import fill_params
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.inputs import as_labelled, as_seed, as_split, prepared_chunks
from fusiongaf.estimators.search.scoring import (
    Examiner,
    accuracy,
    classifies,
    macro_f1,
    make_folds,
    make_scorer,
    open_devices,
)
from fusiongaf.estimators.search.space import Point, Space, Trial
from fusiongaf.estimators.search.store import Store
from fusiongaf.estimators.search.tables import as_cv_results, as_table
from fusiongaf.estimators.search.verdict import judge
from fusiongaf.storage import PathLike
from fusiongaf.training.recipes import whole


def _offers(method: str) -> Callable[["SizeSearch"], bool]:
    return lambda search: bool(search.refit) and hasattr(getattr(search, "best_estimator_", search.estimator), method)


class SizeSearch(MetaEstimatorMixin, BaseEstimator):
    """Choose an estimator's `size` on held-out parts of the training data, then refit it on all of them.

    Args:
        estimator: Any estimator with a parameter `size`, or a pipeline with one such step.
        bounds: The smallest and the largest size.
        trials: By default 30 for one channel and 10 for more. The first is at the estimator's own settings.
        store: A JSON file that keeps each finished trial. The same call resumes from it.
        random_state: Seeds the held-out part, the proposals, and an estimator that has no seed of its own.
        also: Other parameters to range over: any of "fields", "dimension", "time_delay" and "threshold",
            or a dict from any parameter's name to its values.
        cv: The share for `hold_out` to keep apart (by default 0.2); or folds, as in scikit-learn.
        scoring: As in scikit-learn. By default accuracy, or macro-F1 if a class is over twice the size of another.
        refit: Whether to fit `best_estimator_`.
        n_jobs: Trials at once, through joblib. By default one for each GPU, or what `joblib.parallel_config` says.
        verbose: Show progress.

    Attributes:
        best_size_, best_params_, best_score_, best_index_, best_estimator_: Of the best trial.
            Ties go to the lower held-out log loss, and then to the smaller size.
        trials_: A Polars table with a row for each trial. `cv_results_` has the same in scikit-learn's layout.
        gain_: The best score less the first trial's.
        noise_: The deviation of one trial's score.
        exceeds_noise_: Whether the gain is more than the best of so many trials would show by chance.
        summary_: All that in words.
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
        self.estimator, self.bounds, self.trials, self.store = estimator, bounds, trials, store
        self.random_state, self.also, self.cv, self.scoring = random_state, also, cv, scoring
        self.refit, self.n_jobs, self.verbose = refit, n_jobs, verbose

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **fit_params: Any) -> Self:
        """Search. `X` is as for `FusionClassifier`; `fit_params` go to the estimator's `fit`."""
        by_class = classifies(self.estimator)
        split = (as_labelled if by_class else as_split)(X, y, groups)
        lengths = np.concatenate([series.lengths for series in prepared_chunks(split)])
        space = Space.of(self.estimator, self.bounds, self.also)
        budget = (30 if split.shape[1] == 1 else 10) if self.trials is None else whole("trials", self.trials, 1)
        own = self._own_params(split.shape[1], int(np.median(lengths)))

        given_seed = as_seed(self.random_state)
        store = Store(self.store, int(np.random.default_rng(given_seed).integers(2**30)))
        seed, trials = store.seed, store.trials
        folds, method = make_folds(split, self.cv, by_class, seed)
        scorer, metric = make_scorer(self.estimator, self.scoring, split.y)
        settings = {"estimator": [self.estimator, fit_params], "bounds or also": asdict(space)}
        store.claim({"data": split, **settings, "random_state": given_seed, "cv": folds, "scoring": self.scoring})

        estimator = fill_params(clone(self.estimator), "random_state", seed if given_seed is None else given_seed, None)
        series = split if isinstance(estimator, SeriesClassifier) else split.X if isinstance(X, Split) else X
        examiner = Examiner(
            fill_params(clone(estimator), "verbose", False, True), space, series, split.y, folds, scorer, fit_params
        )
        start, budget = space.nearest(own), min(budget, space.count)
        with tqdm(total=max(budget, len(trials)), initial=len(trials), unit=" trials", disable=not self.verbose) as bar:
            for trial in self._run(examiner, start, seed, list(trials), budget):
                store.add(trial)
                best = min(trials, key=lambda trial: trial.rank)
                bar.set_postfix_str(f"best {metric} {best.score:.3f} at size {best.point['size']}", refresh=False)
                bar.update()
        if all(trial.error for trial in trials):
            if store.path:
                store.path.unlink()  # It holds no score, and would bar the next try.
            raise ValueError(f"all {len(trials)} trials failed. The first: {trials[0].error}")

        index, best = min(enumerate(trials), key=lambda entry: entry[1].rank)
        if self.refit:
            estimator.set_params(**space.params(best.point))
            if store.path and has_fit_parameter(estimator, "checkpoint"):
                fit_params = {"checkpoint": store.path.with_name(f"{store.path.stem}-trial-{index}.ckpt")} | fit_params
            estimator.fit(series, split.y, **fit_params)
            self.best_estimator_ = estimator
        elif hasattr(self, "best_estimator_"):
            del self.best_estimator_
        self.best_index_, self.best_size_, self.best_score_ = index, best.point["size"], best.score
        self.best_params_, self.scorer_, self.metric_ = space.params(best.point), scorer, metric
        self.n_splits_, self.n_features_in_, self._space, self._trials = len(folds), split.shape[2], space, trials
        self.trials_, self.cv_results_ = as_table(trials, space), as_cv_results(trials, space, len(folds))
        scored = sum(len(test) for _, test in folds) if scorer in (accuracy, macro_f1) else None
        self.gain_, self.noise_, self.exceeds_noise_, verdict = judge(trials, start, own[space.prefix + "size"], scored)
        failed = sum(bool(trial.error) for trial in trials)
        self.summary_ = (
            f"Best of {len(trials)} trials{f' ({failed} failed)' if failed else ''}: {space.describe(best.point)}, "
            f"with {metric} {best.score:.4g} on {method}.\n{verdict}"
        )
        return self

    def _own_params(self, channels: int, length: int) -> dict[str, Any]:
        params = dict(self.estimator.get_params())
        for name, part in [("", self.estimator), *((f"{name}__", part) for name, part in params.items())]:
            if isinstance(part, FusionClassifier):
                setup = part._settle(channels, 2, length)
                if not setup.imaged:
                    raise ValueError(f"network {setup.network!r} reads the raw series, so it has no size to search.")
                params |= {name + option: value for option, value in asdict(setup).items()}
        return params

    def _run(self, examiner: Examiner, start: Point, seed: int, done: list[Trial], budget: int) -> Iterator[Trial]:
        """Yield each trial as it ends. They run in rounds, since Ax proposes blindly until some have finished."""
        from fusiongaf.estimators.search.proposals import Proposer  # Ax takes seconds to import

        backend, configured = joblib.parallel.get_active_backend()
        gpus = torch.cuda.device_count() if open_devices(self.estimator) else 0
        local = isinstance(backend, joblib.parallel.LokyBackend)
        workers = joblib.effective_n_jobs(self.n_jobs or configured or (max(gpus, 1) if local else -1))
        mode = "generator_unordered" if backend.supports_return_generator else "list"
        proposer, count = Proposer(examiner.space, seed, done), len(done)
        first = [] if any(trial.point == start for trial in done) else [start]
        while count < budget:
            for point in first:
                proposer.reserve(point)
            points, first = first + proposer.ask(min(workers, budget - count) - len(first)), []
            count += len(points)
            tasks = [delayed(examiner)(point, slot if workers > 1 else None) for slot, point in enumerate(points)]
            try:
                for trial in Parallel(workers, return_as=mode, batch_size=1)(tasks):
                    points.remove(trial.point)
                    yield trial
                    proposer.tell(trial)
            except BrokenExecutor as error:  # The system killed a worker, most likely for its memory.
                for point in points:
                    yield (trial := Trial(point, [], None, 0, f"{type(error).__name__}: {error}"))
                    proposer.tell(trial)

    def expected_scores(self) -> pl.DataFrame:
        """The Gaussian process's `mean` and `deviation` at each `size`, with other parameters at their best."""
        from fusiongaf.estimators.search.proposals import expected_scores

        check_is_fitted(self)
        return pl.DataFrame(expected_scores(self._space, self._trials, self._trials[self.best_index_].point))

    @property
    def _refitted(self) -> Any:
        check_is_fitted(self, "best_estimator_", msg="This %(name)s has no best_estimator_: fit it, with refit=True.")
        return self.best_estimator_

    def _delegate(self, method: str, X: Any) -> Any:
        return getattr(self._refitted, method)(self._as_taken(X))

    def _as_taken(self, X: Any) -> Any:
        return X.X if isinstance(X, Split) and not isinstance(self.estimator, SeriesClassifier) else X

    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self._refitted.classes_)

    @available_if(_offers("predict"))
    def predict(self, X: Any) -> Any:
        return self._delegate("predict", X)

    @available_if(_offers("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._delegate("predict_proba", X)

    @available_if(_offers("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._delegate("decision_function", X)

    @available_if(_offers("transform"))
    def transform(self, X: Any) -> Any:
        return self._delegate("transform", X)

    @available_if(_offers("save"))
    def save(self, path: PathLike) -> None:
        """Save `best_estimator_`."""
        self._refitted.save(path)

    def score(self, X: Any, y: Any = None) -> float:
        """`best_estimator_`'s score, by the measure that the search used."""
        fitted = self._refitted
        return float(self.scorer_(fitted, self._as_taken(X), as_split(X, y).y))

    def __sklearn_tags__(self) -> Tags:
        inner = get_tags(self.estimator)
        shared = ("estimator_type", "classifier_tags", "regressor_tags", "input_tags", "target_tags")
        return replace(super().__sklearn_tags__(), **{name: getattr(inner, name) for name in shared})
