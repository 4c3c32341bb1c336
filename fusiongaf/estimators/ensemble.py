"""Soft voting between an image network, a cascade forest and any other classifiers."""

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fusiongaf.data import Prepared, Split, encode_labels, prepare
from fusiongaf.estimators.base import RunSummary, SeriesClassifier, SeriesModel
from fusiongaf.estimators.cascade import CascadeForestClassifier
from fusiongaf.estimators.foreign import as_estimator_input, class_probabilities, replace_params
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.inputs import as_labelled, as_seed, prepared_chunks
from fusiongaf.estimators.registry import find_model, make_model
from fusiongaf.estimators.saving import construct, unpack
from fusiongaf.storage import Arrays, PathLike, Settings, add_prefix, strip_prefix
from fusiongaf.training.devices import find_device


class EnsembleClassifier(SeriesClassifier):
    """Average the probabilities of an image network and a cascade forest.

    With a GPU, the two are fitted at the same time.

    Args:
        network: A `FusionClassifier`, or the name of its network. "auto" is that class's own choice
            on a GPU, and "cnn" on a CPU.
        cascade: A `CascadeForestClassifier`. By default, one with its default arguments.
        extra: More scikit-learn classifiers, or names that `--model` takes, such as "drcif". With a
            classifier from another library, `save` refuses.
        weights: One for the network, one for the cascade, and one for each of `extra`. By default
            they are equal.
        n_jobs: Threads for the members that the ensemble makes itself; -1 is all cores.
        random_state: Seeds each member that has no seed of its own.
        verbose: Whether the members that it makes itself show progress bars on a terminal.

    Attributes:
        members_: The fitted classifiers: "network", "cascade", and each of `extra` under its
            class's name.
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
        self.network = network
        self.cascade = cascade
        self.extra = extra
        self.weights = weights
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def option_names(cls) -> set[str]:
        return FusionClassifier.option_names() | {"extra", "weights", "n_jobs"}

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """The network gets every option that it takes, and the ensemble gets its own."""
        network_names = FusionClassifier.option_names()
        own_names = super().option_names() - {"network"}
        network_options = {name: options[name] for name in network_names & options.keys()}
        own_options = {name: options[name] for name in own_names & options.keys()}
        if network_options.get("network") is None:
            network_options["network"] = _default_network(options.get("device", "auto"))
        return cls(FusionClassifier(**network_options), **own_options)

    def fit(
        self, X: Any, y: Any = None, *, validation: Any = None, checkpoint: PathLike | None = None
    ) -> Self:
        """Fit every member on `X`. `validation` and `checkpoint` go to the network's `fit`."""
        return self._fit_checked(as_labelled(X, y), validation=validation, checkpoint=checkpoint)

    def member_probabilities(self, X: Any) -> dict[str, np.ndarray]:
        """Each member's own `predict_proba`, by its name in `members_`."""
        chunks = prepared_chunks(self._check_input(X))
        votes = np.concatenate([self._votes(series) for series in chunks], axis=1)
        return dict(zip(self.members_, votes, strict=True))

    def predict_with_members(self, X: Any) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        by_member = self.member_probabilities(X)
        return self._average(np.stack(list(by_member.values()))), by_member

    def run_summary(self) -> RunSummary:
        return self.members_["network"].run_summary()

    def _fit(self, split: Split, codes: np.ndarray, **network_options: Any) -> None:
        members = self._make_members()
        weights = self._normalized_weights(list(members))
        network, cascade, *extra = members.values()
        # Refuse the network's bad options now, and not after the forests have grown.
        network.resolve_params(split.shape[1], self.lengths_[1])

        fit_network = partial(network.fit, split, **network_options)
        fit_others = partial(self._fit_members, [*extra, cascade], split, codes)
        # This also undoes any filters that the two threads leave behind, since their own
        # catch_warnings blocks can end out of order.
        with warnings.catch_warnings():
            # The base class's checks of the input have already warned once, for the ensemble.
            warnings.filterwarnings("ignore", category=UserWarning, module=SeriesModel.__module__)
            if find_device(network.device).type == "cpu":
                fit_others(None)
                fit_network()
            else:
                _run_concurrently(foreground=fit_network, background=fit_others)
        self.members_ = members
        self.weights_ = weights

    def _make_members(self) -> dict[str, Any]:
        """Unfitted copies of the members by name, each with a seed."""
        network = self.network
        if isinstance(network, str):
            name = _default_network("auto") if network == "auto" else network
            network = make_model(name, verbose=self.verbose)
        cascade = self._make_listed("cascade") if self.cascade is None else self.cascade
        if not (
            isinstance(network, FusionClassifier) and isinstance(cascade, CascadeForestClassifier)
        ):
            raise TypeError(
                "network must be a name or a FusionClassifier, and cascade a "
                f"CascadeForestClassifier; got {network!r} and {cascade!r}. "
                "Other classifiers go in extra=[...]."
            )

        members = {"network": network, "cascade": cascade}
        for member in self._make_extra():
            final_step = member[-1] if isinstance(member, Pipeline) else member
            name = type(final_step).__name__
            if name in members:
                name = f"{name}_{len(members) - 1}"
            members[name] = member

        seed = as_seed(self.random_state)
        return {
            name: replace_params(clone(member), "random_state", old=None, new=seed)
            for name, member in members.items()
        }

    def _make_extra(self) -> list[Any]:
        if isinstance(self.extra, list | tuple):
            extra = [
                self._make_listed(member) if isinstance(member, str) else member
                for member in self.extra
            ]
            if all(_is_classifier_instance(member) for member in extra):
                return extra
        raise TypeError(f"extra must be a list of scikit-learn classifiers, got {self.extra!r}.")

    def _make_listed(self, name: str) -> Any:
        """A model from the list, with those of the ensemble's options that it takes."""
        offered = {"n_jobs": self.n_jobs, "verbose": self.verbose and sys.stderr.isatty()}
        taken = find_model(name).options & offered.keys()
        return make_model(name, **{option: offered[option] for option in taken})

    def _normalized_weights(self, names: list[str]) -> np.ndarray:
        weights = np.ones(len(names)) if self.weights is None else np.asarray(self.weights, float)
        if weights.shape == (len(names),) and weights.min() >= 0 and 0 < weights.sum() < np.inf:
            return weights / weights.sum()
        raise ValueError(
            f"weights must be {len(names)} numbers from 0 up, for {names}; got {weights}."
        )

    def _fit_members(
        self, members: list[Any], split: Split, codes: np.ndarray, stop: threading.Event | None
    ) -> None:
        for member in members:
            if not isinstance(member, SeriesClassifier):
                X = as_estimator_input(member, prepare(split), self.lengths_[1])
                member.fit(X, self.classes_[codes])
            elif has_fit_parameter(member, "stop"):
                member.fit(split, stop=stop)  # type: ignore[call-arg]
            else:
                member.fit(split)

    def _votes(self, series: Prepared) -> np.ndarray:
        """Each member's probabilities, (members, N, classes)."""
        votes = np.zeros((len(self.members_), len(series.X), len(self.classes_)))
        for vote, member in zip(votes, self.members_.values(), strict=True):
            if isinstance(member, SeriesClassifier):
                vote[:] = member._predict_proba(series)
            else:
                X = as_estimator_input(member, series, self.lengths_[1])
                _, columns = encode_labels(member.classes_, self.classes_)
                vote[:, columns] = class_probabilities(member, X)
        return votes

    def _average(self, votes: np.ndarray) -> np.ndarray:
        return np.tensordot(self.weights_, votes, axes=1)

    def _predict_proba(self, series: Prepared) -> np.ndarray:
        return self._average(self._votes(series))

    def _saved_params(self) -> Settings:
        params = super()._saved_params()
        params["network"] = _pack_argument(self.network)
        params["cascade"] = _pack_argument(self.cascade)
        params["extra"] = tuple(_pack_argument(member) for member in self.extra)
        return params

    def _export(self) -> tuple[Settings, Arrays]:
        members: Settings = {}
        arrays: Arrays = {}
        for name, member in self.members_.items():
            if not isinstance(member, SeriesClassifier):
                raise ValueError(
                    f"this ensemble cannot be saved: its member {name} is not one of fusiongaf's "
                    "classifiers, and a model file holds no pickle. Fit it without that member, "
                    "or use joblib.dump."
                )
            members[name], member_arrays = member._pack()
            arrays |= add_prefix(f"{name}.", member_arrays)
        return {"members": members, "weights": self.weights_}, arrays

    def _restore(self, settings: Settings, arrays: Arrays) -> None:
        self.network = _unpack_argument(self.network)
        self.cascade = _unpack_argument(self.cascade)
        self.extra = tuple(_unpack_argument(member) for member in self.extra)
        self.members_ = {
            name: unpack(member_settings, strip_prefix(f"{name}.", arrays))
            for name, member_settings in settings["members"].items()
        }
        self.weights_ = settings["weights"]


def _default_network(device: str | torch.device) -> str:
    return "cnn" if find_device(device).type == "cpu" else "auto"


def _pack_argument(member: Any) -> Any:
    """An unfitted member, as the model file holds it. A name or None stays as it is."""
    return member._pack_params() if isinstance(member, SeriesModel) else member


def _unpack_argument(member: Any) -> Any:
    return construct(member) if isinstance(member, dict) else member


def _is_classifier_instance(member: Any) -> bool:
    is_estimator = not isinstance(member, type) and hasattr(member, "__sklearn_tags__")
    return is_estimator and is_classifier(member)


def _run_concurrently(
    foreground: Callable[[], object], background: Callable[[threading.Event], None]
) -> None:
    """Run both. `foreground` keeps this thread, so it gets Ctrl-C.

    If it fails, the event that `background` was given is set, to tell it to stop.
    """
    stop = threading.Event()
    with ThreadPoolExecutor(max_workers=1) as pool:
        try:
            future = pool.submit(background, stop)
            foreground()
            future.result()
        finally:
            stop.set()
