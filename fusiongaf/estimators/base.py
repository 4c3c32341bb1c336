"""What every model shares: its inputs, its checks at predict time, its run summary and `save`."""

import inspect
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Prepared, Split, encode_labels
from fusiongaf.data.regression import check_not_regression, check_not_voted
from fusiongaf.data.validation import series_lengths
from fusiongaf.estimators.inputs import (
    as_labelled,
    as_new_split,
    as_split,
    check_rate,
    prepared_chunks,
    require_labels,
    require_targets,
)
from fusiongaf.estimators.registry import ModelEntry, entry_for_class
from fusiongaf.estimators.unfamiliar import (
    ChannelSummary,
    DataCheck,
    UnfamiliarDataWarning,
    check_data,
    fill_blank_channels,
    is_check_skipped,
    without_long_gaps,
)
from fusiongaf.options.messages import Message, Option
from fusiongaf.storage import Arrays, PathLike, Settings, write_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class RunSummary:
    """What a fitted model reports about its own training.

    Attributes:
        settings: More entries for a run's `settings.json`.
        metrics: More entries for a run's `metrics.json`.
        notes: Sentences for the user, such as a choice that `fit` made.
        plot_learning_curve: Draws the model's learning curve, if it has one.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    plot_learning_curve: "Callable[[], Figure] | None" = None


class SeriesModel(BaseEstimator, metaclass=ABCMeta):
    """A scikit-learn estimator of series, which checks its inputs and can be saved.

    A subclass writes `_fit`, `_export` and `_restore`. To be saved and to be used by the commands,
    it also needs an entry in `fusiongaf.estimators.registry.MODELS`.

    Attributes:
        channels_: The channels' names, in the order that the model takes them.
        lengths_: The lengths of the shortest and of the longest training series.
        load_options_: The options of `load` that read new data as the training data was read.
        interval_: The mean time between the training recording's rows, or None.
        n_features_in_: Time steps in the training array.
        channel_summary_: A few statistics of each training channel, which `check_data` compares
            new series with. It is None for a model from a file that has none.
    """

    channels_: list[str]
    lengths_: tuple[int, int]
    load_options_: dict[str, Any]
    interval_: float | None
    n_features_in_: int
    channel_summary_: ChannelSummary | None

    # A model whose job is to judge unusual series sets this to False.
    _checks_new_data: ClassVar[bool] = True

    # The fitted attributes that the base class sets, saves and restores.
    _shared_attributes: ClassVar[tuple[str, ...]] = (
        "channels_",
        "lengths_",
        "load_options_",
        "interval_",
        "n_features_in_",
    )

    @abstractmethod
    def _fit(self, split: Split, targets: Any, /) -> None:
        """Learn from checked series. `prepare(split)` gives them with their gaps filled.

        `targets` comes from `_encode_targets`, and the shared attributes are already set. Assign
        new fitted attributes and do not change old ones in place, so a failed fit can be undone.
        """

    @abstractmethod
    def _export(self) -> tuple[Settings, Arrays]:
        """What `_fit` learned. The parameters and the shared attributes are saved separately."""

    @abstractmethod
    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        """Take back what `_export` gave. The parameters and shared attributes are already set."""

    def _encode_targets(self, split: Split) -> Any:
        """Check the labels or targets, and return them as `_fit` takes them."""
        return split.y

    def _select_training_series(self, split: Split) -> Split:
        """The series to learn from. A transformer needs them all, to give a row for each."""
        return split

    def _saved_params(self) -> Settings:
        """The arguments of `__init__`, as the model file holds them.

        Override it where an argument is not a number, text or the like. A subclass of a listed
        model loads as that model, so only that model's arguments are saved.
        """
        params = {}
        for name in inspect.signature(self._entry().load_class()).parameters:
            value = getattr(self, name)
            params[name] = None if isinstance(value, np.random.RandomState) else value
        return params

    def _takes_other_windows(self, length: int) -> bool:
        """Whether the model can read windows of this length, which is not the training one."""
        return False

    @classmethod
    def option_names(cls) -> set[str]:
        """The options of `from_options`. The commands refuse any other flag for this model."""
        return set(inspect.signature(cls).parameters)

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """How `make_model` builds it. A model made of others overrides this and `option_names`."""
        return cls(**options)

    def resolve_params(self, n_channels: int, length: int) -> dict[str, Any]:
        """The parameters as `fit` would use them on such series, with defaults filled in.

        A model that makes no image leaves out "size". A bad option raises an error.
        """
        return self.get_params(deep=False)

    def run_summary(self) -> RunSummary:
        """What the fitted model reports about its training, for the commands to print and save."""
        return RunSummary()

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series, frames, or a Split."""
        return self._fit_checked(as_split(X, y))

    def check_data(self, X: Any) -> DataCheck:
        """Find the series with a channel that is dead, stuck, or far outside the training range.

        Predicting runs the same check, and raises an `UnfamiliarDataWarning` if it finds any.
        """
        return self._find_unfamiliar(self._match_input(X))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, which `fusiongaf.load_model` reads."""
        settings, arrays = self._pack()
        write_model(path, settings, arrays)

    def _fit_checked(self, split: Split, **options: Any) -> Self:
        """Check the series and call `_fit` with `options`. A failed fit changes nothing."""
        split = self._select_training_series(split)
        lengths = np.concatenate([series.lengths for series in prepared_chunks(split)])
        state_before = dict(vars(self))
        try:
            targets = self._encode_targets(split)
            self.channels_ = list(split.channels)
            self.n_features_in_ = split.shape[2]
            self.lengths_ = (int(lengths.min()), int(lengths.max()))
            self.interval_ = split.interval
            self.load_options_ = split.load_options
            self.channel_summary_ = ChannelSummary.of(split)
            self._fit(split, targets, **options)
        except BaseException:
            self.__dict__ = state_before
            raise
        return self

    def _check_input(self, X: Any, y: Any = None) -> Split:
        """New series, ready for `prepared_chunks`. It warns of unfamiliar ones, so call it once."""
        split = self._match_input(X, y)
        if not is_check_skipped():
            message = self._find_unfamiliar(split).message
            if message:
                advice = (
                    " The results for these series cannot be trusted; check_data(X) lists them."
                )
                warnings.warn(message + advice, UnfamiliarDataWarning, stacklevel=3)
        if self.channel_summary_ is None:
            return split
        return fill_blank_channels(split, self.channel_summary_.mean)

    def _find_unfamiliar(self, split: Split) -> DataCheck:
        return check_data(split, self.channel_summary_ if self._checks_new_data else None)

    def _match_input(self, X: Any, y: Any = None) -> Split:
        """New series with their channels in the model's order, or an error on how they differ."""
        check_is_fitted(self)
        split = as_new_split(X, self.channels_, self.load_options_, y)
        check_rate(split, self.interval_, self.load_options_.get("roles", {}).get("interval_unit"))
        self._check_window(split)
        is_table = not isinstance(X, Split) and len(getattr(X, "shape", ())) == 2
        if is_table and split.roles.get("layout") != "log":
            self._check_table_width(split)
        return split

    def _check_window(self, split: Split) -> None:
        length = split.shape[2]
        window = self.load_options_.get("window", length)
        if window == length or self._takes_other_windows(length):
            return
        facts = f"the model takes windows of {window} steps, got {length}. "
        if split.windows:
            raise ValueError(Message(facts, "Load them with ", Option("window", window), "."))
        raise ValueError(f"{facts}Cut the recording into windows of {window}, with time last.")

    def _check_table_width(self, split: Split) -> None:
        """A table of another width is most often transposed, or still holds its labels."""
        shortest, longest = self.lengths_
        width = split.shape[2]
        if width == self.n_features_in_ or shortest != longest:
            return
        if (series_lengths(split) != longest).all():
            raise ValueError(
                f"X has {width} features, but {type(self).__name__} is expecting {longest} "
                "features as input. If these are series of another length, pass them as a list."
            )

    def _entry(self) -> ModelEntry:
        """The listed model that this one is saved as."""
        entry = entry_for_class(type(self))
        if entry is None:
            raise ValueError(
                f"{type(self).__name__} cannot be saved, because load_model could not read it "
                "back: it is not in fusiongaf.estimators.registry.MODELS, and is not a subclass "
                "of a model that is. Use joblib.dump."
            )
        return entry

    def _pack_params(self) -> Settings:
        """The class and its arguments, from which `saving.construct` makes an unfitted copy."""
        return {"classifier": self._entry().class_name, "params": self._saved_params()}

    def _pack(self) -> tuple[Settings, Arrays]:
        """The whole model. `saving.unpack` undoes it, so a model can save others inside itself."""
        check_is_fitted(self)
        settings = self._pack_params()
        settings["shared"] = {name: getattr(self, name) for name in self._shared_attributes}
        if self.channel_summary_ is not None:
            settings["channel_summary"] = asdict(self.channel_summary_)
        settings["fitted"], arrays = self._export()
        return settings, arrays

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


class SeriesClassifier(ClassifierMixin, SeriesModel):
    """A scikit-learn classifier of series.

    A subclass writes `_fit`, `_predict_proba`, `_export` and `_restore`. Its `_fit` gets each
    series' class as a position in `classes_`.

    Attributes:
        classes_: The labels, sorted.
    """

    classes_: np.ndarray

    _shared_attributes = ("classes_", *SeriesModel._shared_attributes)

    @abstractmethod
    def _predict_proba(self, series: Prepared) -> np.ndarray:
        """(N, classes). The channels are the model's, in its order; the lengths may be any."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series of any lengths, frames, or a Split.

        A Split, or a frame with a column of labels, brings its own labels.
        """
        return self._fit_checked(as_labelled(X, y))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (N, classes), in the order of `classes_`."""
        chunks = prepared_chunks(self._check_input(X))
        return np.concatenate([self._predict_proba(series) for series in chunks])

    def predict_with_members(self, X: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """`predict_proba`, and each member's own by name. Only an ensemble has members."""
        return self.predict_proba(X), {}

    def predict(self, X: Any) -> np.ndarray:
        """Each series' most probable label."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The accuracy. A Split brings its own labels."""
        split = require_labels(self._match_input(X, y))
        predicted = self.predict(split)
        labels = np.asarray(split.y)
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(
                f"labels such as {labels[0]!r} cannot match classes such as {predicted[0]!r}."
            )
        return float(np.average(predicted == labels, weights=sample_weight))

    def _select_training_series(self, split: Split) -> Split:
        return without_long_gaps(split)

    def _encode_targets(self, split: Split) -> np.ndarray:
        classes, codes = encode_labels(split.y)
        if len(classes) < 2:
            raise ValueError(
                f"the training series are all of one class, {classes[0]}; a classifier needs two."
            )
        check_not_regression(split, classes, codes)
        self.classes_ = classes
        return codes


class SeriesRegressor(RegressorMixin, SeriesModel):
    """A scikit-learn regressor of series, with one number as the target of each.

    A subclass writes `_fit`, `_predict`, `_export` and `_restore`. Its `_fit` gets the targets as
    finite float64 values.

    Attributes:
        target_mean_: The mean of the training targets, which is the best constant answer.
    """

    target_mean_: float

    _shared_attributes = ("target_mean_", *SeriesModel._shared_attributes)

    @abstractmethod
    def _predict(self, series: Prepared) -> np.ndarray:
        """(N,). The channels are the model's, in its order; the lengths may be any."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series of any lengths, frames, or a Split.

        A Split from `load(source, target=...)` brings its own targets.
        """
        split = require_targets(as_split(X, y))
        if y is None:
            check_not_voted(split)
        return self._fit_checked(split)

    def predict(self, X: Any) -> np.ndarray:
        """Each series' predicted target, (N,)."""
        chunks = prepared_chunks(self._check_input(X))
        return np.concatenate([self._predict(series) for series in chunks])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """R², the coefficient of determination. A Split brings its own targets."""
        split = require_targets(self._match_input(X, y))
        return float(r2_score(split.y, self.predict(split), sample_weight=sample_weight))

    def _select_training_series(self, split: Split) -> Split:
        return without_long_gaps(split, has_classes=False)

    def _encode_targets(self, split: Split) -> np.ndarray:
        targets = np.asarray(split.y)
        self.target_mean_ = float(targets.mean())
        return targets
