"""Soft voting between an image network, a cascade forest, the ridge model and any others."""

import sys
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import torch
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from fusiongaf.data import Prepared, Split, encode_labels, hold_out, prepare
from fusiongaf.estimators.base import RunSummary, SeriesClassifier, SeriesModel
from fusiongaf.estimators.cascade import CascadeForestClassifier
from fusiongaf.estimators.foreign import as_estimator_input, class_probabilities, replace_params
from fusiongaf.estimators.fusion import FusionClassifier
from fusiongaf.estimators.inputs import as_labelled, as_seed, prepared_chunks
from fusiongaf.estimators.registry import find_model, make_model
from fusiongaf.estimators.ridge.classifier import FusionRidgeClassifier
from fusiongaf.estimators.saving import construct, unpack
from fusiongaf.estimators.stacking import mixture_weights
from fusiongaf.features.config import BLOCKS, IMAGE_PARTS
from fusiongaf.options.checks import OptionTypeError, check_choice, check_int, must_be
from fusiongaf.options.messages import as_message
from fusiongaf.storage import Arrays, PathLike, Settings, add_prefix, strip_prefix
from fusiongaf.training.devices import find_device, supports_bfloat16
from fusiongaf.training.memory import check_training_memory

_HELD_OUT_SHARE = 0.25

# What is assumed before any series is held out, counted in series. The ridge model is the most
# accurate member on most sets, and a few held-out series are too few to overturn that.
_RIDGE_PRIOR = 8.0
_MEMBER_PRIOR = 1.0


class EnsembleClassifier(SeriesClassifier):
    """Average the probabilities of an image network, a cascade forest and the ridge model.

    If you name no members and give no weights, all three vote, and their weights come from
    held-out training series. With a GPU, the network and the cascade are fitted at the same time.

    Args:
        network: A `FusionClassifier`, or the name of its network. "auto" is that class's own choice
            on a GPU, and "cnn" on a CPU.
        cascade: A `CascadeForestClassifier`. By default, one with its default arguments.
        extra: More scikit-learn classifiers, or names that `--model` takes, such as "drcif". With a
            classifier from another library, `save` refuses.
        ridge: Whether the ridge model joins, or a `FusionRidgeClassifier` to join. With "auto", it
            joins if `network`, `cascade`, `extra` and `weights` are all left as they are.
        weights: One for each member, in the order of `members_`; or "held-out", which first fits
            every member on three quarters of the series. By default they are "held-out" if the
            ridge model joins, and otherwise equal.
        n_jobs: Threads for the members that the ensemble makes itself; -1 is all cores.
        random_state: Seeds each member that has no seed of its own.
        verbose: Whether the members that it makes itself show progress bars on a terminal.

    Attributes:
        members_: The fitted classifiers: "network", "cascade", "ridge" if it joined, and each of
            `extra` under its class's name.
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
        ridge: Literal["auto"] | bool | FusionRidgeClassifier = "auto",
        weights: Sequence[float] | Literal["held-out"] | None = None,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = True,
    ) -> None:
        self.network = network
        self.cascade = cascade
        self.extra = extra
        self.ridge = ridge
        self.weights = weights
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def option_names(cls) -> set[str]:
        return FusionClassifier.option_names() | {"extra", "ridge", "weights", "n_jobs"}

    @classmethod
    def from_options(cls, **options: Any) -> Self:
        """The network gets every option that it takes, and the ensemble gets its own."""
        network_names = FusionClassifier.option_names()
        own_names = super().option_names() - {"network"}
        network_options = {name: options[name] for name in network_names & options.keys()}
        own_options = {name: options[name] for name in own_names & options.keys()}
        if network_options.get("network") is None:
            if not options.get("extra") and options.get("weights") is None:
                own_options.setdefault("ridge", True)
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
        summary = self.members_["network"].run_summary()
        weights = dict(zip(self.members_, self.weights_.tolist(), strict=True))
        return replace(summary, metrics=summary.metrics | {"member_weights": weights})

    def _fit(self, split: Split, codes: np.ndarray, **network_options: Any) -> None:
        members = self._make_members()
        weights = self._given_weights(list(members))
        network = members["network"]
        others = [member for name, member in members.items() if name not in ("network", "ridge")]
        # Refuse the network's bad options now, and not after the forests have grown.
        _check_network(network, split, self.lengths_[1])

        fit_network = partial(network.fit, split, **network_options)
        # The cascade goes last, since it alone can be told to stop.
        fit_others = partial(self._fit_members, others[::-1], split, codes)
        # This also undoes any filters that the two threads leave behind, since their own
        # catch_warnings blocks can end out of order.
        with warnings.catch_warnings():
            # The base class's checks of the input have already warned once, for the ensemble.
            warnings.filterwarnings("ignore", category=UserWarning, module=SeriesModel.__module__)
            if "ridge" in members:
                self._fit_ridge(members["ridge"], split)
            if weights is None:
                weights = self._held_out_weights(members, split)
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
        ridge = self._make_ridge(network)
        if ridge is not None:
            members["ridge"] = ridge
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

    def _make_ridge(self, network: FusionClassifier) -> FusionRidgeClassifier | None:
        if isinstance(self.ridge, FusionRidgeClassifier):
            return self.ridge
        if isinstance(self.ridge, bool | np.bool_):
            joins = bool(self.ridge)
        elif isinstance(self.ridge, str) and self.ridge == "auto":
            names_members = self.network != "auto" or self.cascade is not None or self._make_extra()
            joins = not names_members and self.weights is None
        else:
            expected = "'auto', True, False or a FusionRidgeClassifier"
            raise OptionTypeError(must_be("ridge", expected, self.ridge))
        if not joins:
            return None
        return FusionRidgeClassifier(
            # A file of weights is the network's own.
            pretrained=network.pretrained is not False,
            device=network.device,
            class_weight=network.class_weight,
            verbose=self.verbose,
        )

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

    def _given_weights(self, names: list[str]) -> np.ndarray | None:
        """Weights that sum to 1, or None if they are to come from held-out series."""
        if isinstance(self.weights, str):
            check_choice("weights", self.weights, ["held-out"])
            return None
        if self.weights is None and "ridge" in names:
            return None
        weights = np.ones(len(names)) if self.weights is None else np.asarray(self.weights, float)
        if weights.shape == (len(names),) and weights.min() >= 0 and 0 < weights.sum() < np.inf:
            return weights / weights.sum()
        raise ValueError(
            f"weights must be {len(names)} numbers from 0 up, for {names}; got {weights}."
        )

    def _held_out_weights(self, members: dict[str, Any], split: Split) -> np.ndarray:
        """Fit copies of the members on part of the series, and weigh them on the rest."""
        prior = np.array([_RIDGE_PRIOR if name == "ridge" else _MEMBER_PRIOR for name in members])
        parts = _hold_out_known_classes(split, as_seed(self.random_state))
        if parts is None:
            return prior / prior.sum()
        train, held_out = parts
        trial = EnsembleClassifier(
            members["network"],
            members["cascade"],
            [members[name] for name in members if name not in ("network", "cascade", "ridge")],
            ridge=members.get("ridge", False),
            weights=[1.0] * len(members),
        )
        # A class may be missing from this part, and a class weight must not name a missing class.
        labels = set(np.asarray(train.y).tolist())
        for name, value in trial.get_params().items():
            if name.endswith("__class_weight") and isinstance(value, Mapping):
                known = {label: weight for label, weight in value.items() if label in labels}
                trial = clone(trial).set_params(**{name: known})
        # Gaps have been reported already, for all the series.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            votes = trial.fit(train).member_probabilities(held_out)
        _, codes = encode_labels(held_out.y, trial.classes_)
        likelihoods = np.stack([vote[np.arange(len(codes)), codes] for vote in votes.values()])
        return mixture_weights(likelihoods, prior)

    def _fit_ridge(self, ridge: FusionRidgeClassifier, split: Split) -> None:
        """An ensemble needs no download: without weights, its own ridge model makes no images."""
        try:
            ridge.fit(split)
        except OSError as error:
            is_users_own = isinstance(self.ridge, FusionRidgeClassifier)
            if is_users_own or as_message(error).kind != "missing-weights":
                raise
            warnings.warn(
                f"the pretrained weights of {ridge.backbone} could not be loaded, so the "
                "ensemble's ridge model goes without its image blocks.",
                stacklevel=1,
            )
            blocks = tuple(name for name in BLOCKS if name not in IMAGE_PARTS)
            ridge.set_params(blocks=blocks).fit(split)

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
        params["ridge"] = _pack_argument(self.ridge)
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
        self.ridge = _unpack_argument(self.ridge)
        self.extra = tuple(_unpack_argument(member) for member in self.extra)
        self.members_ = {
            name: unpack(member_settings, strip_prefix(f"{name}.", arrays))
            for name, member_settings in settings["members"].items()
        }
        self.weights_ = settings["weights"]


def _check_network(network: FusionClassifier, split: Split, length: int) -> None:
    params = network.resolve_params(split.shape[1], length)
    if "size" in params:
        device = find_device(network.device)
        batch_size = min(check_int("batch_size", network.batch_size, minimum=2), len(split))
        check_training_memory(
            params["network"], params["size"], batch_size, supports_bfloat16(device), device
        )


def _default_network(device: str | torch.device) -> str:
    return "cnn" if find_device(device).type == "cpu" else "auto"


def _hold_out_known_classes(split: Split, seed: int | None) -> tuple[Split, Split] | None:
    """Series to fit, and others of their classes to score; or None if there are too few."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            rows = hold_out(split, _HELD_OUT_SHARE, random_state=seed)
    except ValueError:
        return None
    labels = np.asarray(split.y)
    known_classes = np.unique(labels[rows.train])
    scored = rows.test[np.isin(labels[rows.test], known_classes)]
    if len(known_classes) < 2 or len(scored) == 0:
        return None
    return split[rows.train], split[scored]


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
