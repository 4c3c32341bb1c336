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
from fusiongaf.estimators.search.verdict import gain_by_chance, noise_of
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

        estimator = _with(clone(self.estimator), "random_state", seed if given_seed is None else given_seed, None)
        series = split if isinstance(estimator, SeriesClassifier) else split.X if isinstance(X, Split) else X
        examiner = Examiner(
            _with(clone(estimator), "verbose", False, True), space, series, split.y, folds, scorer, fit_params
        )
        start, budget = space.nearest(own), min(budget, space.count)
        with tqdm(total=max(budget, len(trials)), initial=len(trials), unit=" trials", disable=not self.verbose) as bar:
            for trial in self._run(examiner, start, seed, list(trials), budget):
                store.add(trial)
                best = min(trials, key=lambda trial: trial.rank)
                bar.set_postfix_str(f"best {metric} {best.score:.3f} at size {best.point['size']}", refresh=False)
                bar.update()
        if all(trial.error for trial in trials):
            raise ValueError(f"all {len(trials)} trials failed. The first: {trials[0].error}")

        index = min(range(len(trials)), key=lambda index: trials[index].rank)
        if self.refit:
            estimator.set_params(**space.params(trials[index].point))
            if store.path and has_fit_parameter(estimator, "checkpoint"):
                fit_params = {"checkpoint": store.path.with_name(f"{store.path.stem}-trial-{index}.ckpt")} | fit_params
            estimator.fit(series, split.y, **fit_params)
            self.best_estimator_ = estimator
        self.best_index_, self.scorer_, self.n_splits_, self.metric_ = index, scorer, len(folds), metric
        self.n_features_in_, self._space, self._trials = split.shape[2], space, trials
        self._tabulate()
        scored = sum(len(test) for _, test in folds) if scorer in (accuracy, macro_f1) else None
        self._judge(start, own[space.prefix + "size"], scored, method)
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

    def _tabulate(self) -> None:
        trials, space = self._trials, self._space
        params = [space.params(trial.point) for trial in trials]
        self.best_params_, self.best_score_ = params[self.best_index_], trials[self.best_index_].score
        self.best_size_ = trials[self.best_index_].point["size"]
        order = sorted(trial.rank for trial in trials)
        ranks = np.array([order.index(trial.rank) + 1 for trial in trials])
        columns: dict[str, Any] = {"trial": range(len(trials)), "size": [trial.point["size"] for trial in trials]}
        for name, choices in space.choices.items():
            shown = choices if all(isinstance(value, int | float) for value in choices) else list(map(_text, choices))
            columns[name] = [shown[trial.point[name]] for trial in trials]
        columns |= {name: [getattr(trial, name) for trial in trials] for name in ("score", "loss", "seconds", "error")}
        types = {"loss": pl.Float64, "error": pl.String}
        self.trials_ = pl.DataFrame(columns | {"rank": ranks}, schema_overrides=types, strict=False).fill_nan(None)
        scores = np.array([trial.scores or [np.nan] * self.n_splits_ for trial in trials])
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.fromiter((each[name] for each in params), object) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": scores.mean(axis=1),
            "std_test_score": scores.std(axis=1),
            "rank_test_score": ranks,
            "mean_fit_time": np.array([trial.seconds / self.n_splits_ for trial in trials]),
        }

    def _judge(self, start: Point, own_size: int | None, scored: int | None, method: str) -> None:
        finished = [trial for trial in self._trials if not trial.error]
        usual = next((trial.score for trial in finished if trial.point == start), np.nan)
        self.gain_, self.noise_ = self.best_score_ - usual, noise_of(finished, scored)
        chance = gain_by_chance(self.noise_, len(finished))
        self.exceeds_noise_ = bool(self.gain_ > chance)
        best = ", ".join(f"{name} {_text(value)}" for name, value in self._space.values(self._best.point).items())
        default = "The default size" if own_size == start["size"] else "The size nearest the default"
        failed = len(self._trials) - len(finished)
        lines = [
            f"Best of {len(self._trials)} trials{f' ({failed} failed)' if failed else ''}: {best}, "
            f"with {self.metric_} {self.best_score_:.4g} on {method}.",
            f"{default}, {start['size']}, " + ("failed." if np.isnan(usual) else f"scored {usual:.4g}."),
        ]
        if np.isnan(self.gain_ + chance):
            lines.append("These trials cannot tell a gain from the noise.")
        else:
            lines.append(
                f"The gain of {self.gain_:.3g} {'exceeds' if self.exceeds_noise_ else 'does not exceed'} the noise: "
                f"one trial varies by {self.noise_:.2g}, "
                f"and the best of {len(finished)} can gain {chance:.2g} by chance."
            )
        self.summary_ = "\n".join(lines)

    @property
    def _best(self) -> Trial:
        check_is_fitted(self)
        return self._trials[self.best_index_]

    def expected_scores(self) -> pl.DataFrame:
        """The Gaussian process's `mean` and `deviation` at each `size`, with other parameters at their best."""
        from fusiongaf.estimators.search.proposals import expected_scores

        best = self._best
        return pl.DataFrame(expected_scores(self._space, self._trials, best.point))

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


def _with(estimator: Any, name: str, value: Any, instead_of: Any) -> Any:
    """Set every parameter of that name, at any depth, that is now `instead_of`."""
    params = estimator.get_params()
    return estimator.set_params(
        **{key: value for key in params if key.split("__")[-1] == name and params[key] is instead_of}
    )


def _text(value: Any) -> str:
    return "+".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
