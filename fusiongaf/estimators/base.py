"""What every classifier shares: its inputs, its labels, its checks at predict time, and `save`."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fusiongaf.data import Prepared, Split, encode_labels
from fusiongaf.data.validation import series_lengths
from fusiongaf.estimators.inputs import as_labelled, as_split, check_rate, match_channels, prepared_chunks
from fusiongaf.storage import Arrays, PathLike, Settings, write_model

SHARED = ("classes_", "channels_", "lengths_", "load_options_", "interval_", "n_features_in_")


class SeriesClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A scikit-learn classifier of series.

    A subclass writes four hooks: `_fit`, `_predict_proba`, `_export` and `_restore`. For `load_model` to find it,
    it is listed in `fusiongaf.estimators.saving.CLASSIFIERS`.

    Attributes:
        classes_: The labels, sorted.
        channels_: The channels' names, in the order that the model takes them.
        lengths_: The lengths of the shortest and of the longest training series.
        load_options_: The options of `load` that cut a new recording as the training one was cut.
        interval_: The mean time between the training recording's rows, or None.
        n_features_in_: Time steps in the training array.
    """

    classes_: np.ndarray
    channels_: list[str]
    lengths_: tuple[int, int]
    load_options_: dict[str, Any]
    interval_: float | None
    n_features_in_: int

    @abstractmethod
    def _fit(self, split: Split, codes: np.ndarray) -> None:
        """Learn from checked series. `prepare(split)` gives them with gaps filled; `codes` index `classes_`.

        The attributes above are already set. Bind new fitted attributes, and do not change old ones in place.
        """

    @abstractmethod
    def _predict_proba(self, series: Prepared) -> np.ndarray:
        """(N, classes). The channels are the model's, in its order; the lengths may be any."""

    @abstractmethod
    def _export(self) -> tuple[Settings, Arrays]:
        """What `_fit` learned. The parameters and the attributes above are saved without it."""

    @abstractmethod
    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        """Take back what `_export` gave. The parameters and the attributes above are already set."""

    def _saved_params(self) -> Settings:
        """The arguments of `__init__`, for the model file. Override it where one is not a number, text or the like."""
        params = self.get_params(deep=False)
        return {name: None if isinstance(value, np.random.RandomState) else value for name, value in params.items()}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from `X`: (N, n), (N, d, n), a list of series of any lengths, or a Split with its own labels."""
        return self._fit_checked(as_labelled(X, y))

    def _fit_checked(self, split: Split, **options: Any) -> Self:
        """Check the series and call `_fit` with `options`. A fit that fails leaves the estimator as it was."""
        lengths = np.concatenate([series.lengths for series in prepared_chunks(split)])
        classes, codes = encode_labels(split.y)
        if len(classes) < 2:
            raise ValueError(f"the training series are all of one class, {classes[0]}; a classifier needs two.")
        if classes.dtype.kind == "f" and len(classes) > max(10, len(codes) / 2) and (classes != classes.round()).any():
            raise ValueError(
                f"Unknown label type: y looks continuous, with {len(classes)} values for {len(codes)} series."
            )
        before = dict(vars(self))
        try:
            self.classes_, self.channels_, self.n_features_in_ = classes, list(split.channels), split.shape[2]
            self.lengths_, self.interval_ = (int(lengths.min()), int(lengths.max())), split.interval
            self.load_options_ = {"window": split.windows.length, "step": split.windows.step} if split.windows else {}
            self._fit(split, codes, **options)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, (N, classes), in the order of `classes_`."""
        return np.concatenate([self._predict_proba(series) for series in prepared_chunks(self._conform(X))])

    def predict(self, X: Any) -> np.ndarray:
        """Each series' likeliest label."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The share of series that get their label. A Split brings its own."""
        predicted, labels = self.predict(X), np.asarray(as_labelled(X, y).y)
        if isinstance(labels[0], str) != isinstance(predicted[0], str):
            raise ValueError(f"labels such as {labels[0]!r} cannot match classes such as {predicted[0]!r}.")
        return float(np.average(predicted == labels, weights=sample_weight))

    def save(self, path: PathLike) -> None:
        """Write one safetensors file, which `fusiongaf.load_model` reads."""
        write_model(path, *self._pack())

    def _pack(self) -> tuple[Settings, Arrays]:
        """The whole classifier. `saving.unpack` undoes it, so one classifier can save others inside itself."""
        check_is_fitted(self)
        fitted, arrays = self._export()
        shared = {attribute: getattr(self, attribute) for attribute in SHARED}
        return self._identity() | {"shared": shared, "fitted": fitted}, arrays

    def _identity(self) -> Settings:
        """The class and its arguments, from which `saving.construct` makes an unfitted copy."""
        name = next(kind.__name__ for kind in type(self).__mro__ if kind.__module__.startswith("fusiongaf."))
        return {"classifier": name, "params": self._saved_params()}

    def _conform(self, X: Any) -> Split:
        """New series with the model's channels in the model's order, or an error that says how they differ."""
        check_is_fitted(self)
        split = match_channels(as_split(X), self.channels_)
        shortest, longest = self.lengths_
        check_rate(split, self.interval_)
        window = self.load_options_.get("window", split.shape[2])
        if split.windows and window != split.shape[2] and not self._takes_other_windows(split.shape[2]):
            raise ValueError(f"the model takes windows of {window} steps, got {split.shape[2]}. Pass window={window}.")
        # A table of another width is most often transposed, or holds its labels.
        odd_table = len(getattr(X, "shape", ())) == 2 and split.shape[2] != self.n_features_in_
        if odd_table and shortest == longest and (series_lengths(split) != longest).all():
            raise ValueError(
                f"X has {split.shape[2]} features, but {type(self).__name__} is expecting {longest} features as input. "
                "If these are series of another length, pass them as a list."
            )
        return split

    def _takes_other_windows(self, length: int) -> bool:
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = tags.input_tags.allow_nan = True
        return tags
