"""The image network and the cascade forest, and any other classifiers, voting with their probabilities."""

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from fusiongaf.data import Prepared, Split, encode_labels, prepare
from fusiongaf.estimators.base import SHARED, RunSummary, SeriesClassifier
from fusiongaf.estimators.cascade import CascadeForestClassifier
from fusiongaf.estimators.foreign import as_table, fill_params, probabilities
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.inputs import as_labelled, as_seed, prepared_chunks
from fusiongaf.estimators.saving import construct, unpack
from fusiongaf.storage import Arrays, PathLike, Settings, under
from fusiongaf.training.devices import find_device


class EnsembleClassifier(SeriesClassifier):
    """Average the probabilities of an image network and a cascade forest. With a GPU, the two are fitted at once.

    Args:
        network: A `FusionClassifier`, or the name of its network. "auto" is that class's own choice on a GPU, and
            "cnn" on a CPU.
        cascade: A `CascadeForestClassifier`. By default, one with its default arguments.
        extra: More scikit-learn classifiers. With one from another library, `save` refuses.
        weights: One for the network, one for the cascade, and one for each of `extra`. By default they are equal.
        n_jobs: Threads for the default cascade; -1 is all cores.
        random_state: Seeds each member that has no seed of its own.
        verbose: Whether the default members show progress bars on a terminal.

    Attributes:
        members_: The fitted classifiers: "network", "cascade", and each of `extra` under its class's name.
        weights_: Their weights in that order, which sum to 1.
    """

    members_: dict[str, Any]
    weights_: np.ndarray

    def __init__(
        self,
        network: str | FusionClassifier = "auto",
        cascade: CascadeForestClassifier | None = None,
        extra: Sequence[Any] = (),
        *,
        weights: Sequence[float] | None = None,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = True,
    ) -> None:
        self.network, self.cascade, self.extra, self.weights = network, cascade, extra, weights
        self.n_jobs, self.random_state, self.verbose = n_jobs, random_state, verbose

    def fit(self, X: Any, y: Any = None, *, validation: Any = None, checkpoint: PathLike | None = None) -> Self:
        """Fit every member on `X`. `validation` and `checkpoint` are the network's, as in `FusionClassifier.fit`."""
        return self._fit_checked(as_labelled(X, y), validation=validation, checkpoint=checkpoint)

    @classmethod
    def option_names(cls) -> set[str]:
        return FusionClassifier.option_names()

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        options.setdefault("network", default_network(options.get("device", "auto")))
        return cls(FusionClassifier(**options), random_state=options.get("random_state"))

    def run_summary(self) -> RunSummary:
        return self.members_["network"].run_summary()

    def predict_with_members(self, X: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        members = self.member_probabilities(X)
        return np.tensordot(self.weights_, list(members.values()), axes=1), members

    def member_probabilities(self, X: Any) -> dict[str, np.ndarray]:
        """Each member's own `predict_proba`, by its name in `members_`."""
        votes = np.concatenate([self._votes(series) for series in prepared_chunks(self._conform(X))], axis=1)
        return dict(zip(self.members_, votes, strict=True))

    def _fit(self, split: Split, codes: np.ndarray, **training: Any) -> None:
        members = self._recruit()
        weights = np.ones(len(members)) if self.weights is None else np.asarray(self.weights, float)
        if weights.shape != (len(members),) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise ValueError(f"weights must be {len(members)} numbers from 0 up, for {list(members)}; got {weights}.")
        network, cascade, *extra = members.values()
        network._settle(split.shape[1], len(self.classes_), self.lengths_[1])  # refuses bad options before any work

        def fit_forests(stop: threading.Event | None = None) -> None:
            for member in extra:
                self._fit_member(member, split, codes)
            self._fit_member(cascade, split, codes, stop=stop)

        if find_device(network.device).type == "cpu":
            fit_forests()
            self._fit_member(network, split, codes, **training)
        else:
            _side_by_side(lambda: self._fit_member(network, split, codes, **training), fit_forests)
        self.members_, self.weights_ = members, weights / weights.sum()

    def _recruit(self) -> dict[str, Any]:
        """Unfitted copies of the members, each with a seed."""
        network, cascade = self.network, self.cascade
        if isinstance(network, str):
            network = FusionClassifier(default_network() if network == "auto" else network, verbose=self.verbose)
        if cascade is None:
            cascade = CascadeForestClassifier(n_jobs=self.n_jobs, verbose=self.verbose and sys.stderr.isatty())
        if not (isinstance(network, FusionClassifier) and isinstance(cascade, CascadeForestClassifier)):
            raise TypeError(
                "network must be a name or a FusionClassifier, and cascade a CascadeForestClassifier; "
                f"got {network!r} and {cascade!r}. Other classifiers go in extra=[...]."
            )
        if not (isinstance(self.extra, list | tuple) and all(map(_is_classifier, self.extra))):
            raise TypeError(f"extra must be a list of scikit-learn classifiers, got {self.extra!r}.")
        members = {"network": network, "cascade": cascade}
        for member in self.extra:
            name = type(member[-1] if isinstance(member, Pipeline) else member).__name__
            members[f"{name}_{len(members) - 1}" if name in members else name] = member
        seed = as_seed(self.random_state)
        return {name: fill_params(clone(member), "random_state", seed, None) for name, member in members.items()}

    def _fit_member(self, member: Any, split: Split, codes: np.ndarray, **options: Any) -> None:
        if isinstance(member, SeriesClassifier):  # The series are checked already.
            for name in SHARED:
                setattr(member, name, getattr(self, name))
            member._fit(split, codes, **options)
        else:
            member.fit(as_table(member, prepare(split), self.lengths_[1]), self.classes_[codes])

    def _votes(self, series: Prepared) -> np.ndarray:
        """(members, N, classes)."""
        votes = np.zeros((len(self.members_), len(series.X), len(self.classes_)))
        for vote, member in zip(votes, self.members_.values(), strict=True):
            if isinstance(member, SeriesClassifier):
                vote[:] = member._predict_proba(series)
            else:
                columns = encode_labels(member.classes_, self.classes_)[1]
                vote[:, columns] = probabilities(member, as_table(member, series, self.lengths_[1]))
        return votes

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return np.tensordot(self.weights_, self._votes(series), 1)

    def _saved_params(self) -> Settings:
        def described(member: Any) -> Any:
            return member._identity() if isinstance(member, SeriesClassifier) else member

        members = {"network": described(self.network), "cascade": described(self.cascade)}
        return super()._saved_params() | members | {"extra": tuple(map(described, self.extra))}

    def _export(self) -> tuple[Settings, Arrays]:
        members: Settings = {}
        arrays: Arrays = {}
        for name, member in self.members_.items():
            if not isinstance(member, SeriesClassifier):
                raise ValueError(
                    f"this ensemble cannot be saved: its member {name} is not one of fusiongaf's classifiers, and a "
                    "model file holds no pickle. Fit it without that member, or use joblib.dump."
                )
            members[name], own = member._pack()
            arrays |= {f"{name}.{key}": array for key, array in own.items()}
        return {"members": members, "weights": self.weights_}, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        def built(member: Any) -> Any:
            return construct(member) if isinstance(member, dict) else member

        self.network, self.cascade, self.extra = built(self.network), built(self.cascade), tuple(map(built, self.extra))
        self.members_ = {name: unpack(own, under(f"{name}.", arrays)) for name, own in settings["members"].items()}
        self.weights_ = settings["weights"]


def default_network(device: str | torch.device = "auto") -> str:
    return "cnn" if find_device(device).type == "cpu" else "auto"


def _is_classifier(member: Any) -> bool:
    return not isinstance(member, type) and hasattr(member, "__sklearn_tags__") and is_classifier(member)


def _side_by_side(first: Callable[[], None], second: Callable[[threading.Event], None]) -> None:
    """`first` keeps this thread, and so gets Ctrl-C. If it fails, `second` is told to stop."""
    stop = threading.Event()
    # Both use catch_warnings, which can leave another thread's filters in place.
    with warnings.catch_warnings(), ThreadPoolExecutor(1) as pool:
        try:
            beside = pool.submit(second, stop)
            first()
            beside.result()
        finally:
            stop.set()
