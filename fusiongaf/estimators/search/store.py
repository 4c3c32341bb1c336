"""A search's finished trials on disk, as JSON."""

import json
import types
from dataclasses import asdict
from pathlib import Path
from typing import Any

import joblib

from fusiongaf.data import Split
from fusiongaf.estimators.inputs import split_fingerprint
from fusiongaf.estimators.search.space import Trial
from fusiongaf.storage import PathLike, write_json

FORMAT_VERSION = 1
_NO_EFFECT = ("verbose", "device", "n_jobs", "cuda_graph")


class Store:
    """With no path, it only holds the trials. A file that exists brings its own seed."""

    def __init__(self, path: PathLike | None, seed: int) -> None:
        self.path, self.seed = None if path is None else Path(path).expanduser(), seed
        self.digests: dict[str, str] = {}
        self.trials: list[Trial] = []
        if self.path is None or not self.path.exists():
            return
        try:
            stored = json.loads(self.path.read_text(encoding="utf-8"))
            if (version := int(stored["fusiongaf_search_format"])) <= FORMAT_VERSION:
                self.seed, self.digests = int(stored["seed"]), dict(stored["digests"])
                self.trials = [Trial(**trial) for trial in stored["trials"]]
                return
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged, or is not a search's store. Remove it, or name another.") from error
        raise ValueError(f"{path} was written by a newer fusiongaf, in format version {version}. Upgrade fusiongaf.")

    def claim(self, settings: dict[str, Any]) -> None:
        """Refuse trials that were run with other settings."""
        if self.path is None:
            return
        digests = {name: str(joblib.hash(_described(value))) for name, value in settings.items()}
        if self.trials and (other := [name for name in digests if digests[name] != self.digests.get(name)]):
            raise ValueError(f"{self.path} comes from a search with different {other[0]}. Name another store.")
        self.digests = digests

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if self.path is not None:
            stored = {"fusiongaf_search_format": FORMAT_VERSION, "seed": self.seed, "digests": self.digests}
            write_json(self.path, stored | {"trials": list(map(asdict, self.trials))})


def _described(value: Any) -> Any:
    """Something that hashes the same in every process for the same settings."""
    if isinstance(value, Split):
        return split_fingerprint(value)
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _described(item) for name, item in value.items()}
    if isinstance(value, type):
        return value.__qualname__
    if hasattr(value, "get_params"):
        params = value.get_params(deep=False)
        return [type(value).__name__, _described({name: params[name] for name in params if name not in _NO_EFFECT})]
    if isinstance(value, types.FunctionType):  # a lambda does not pickle
        return [value.__qualname__, _described(value.__code__)]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, _described(value.co_consts)]
    if callable(value) and getattr(value, "__dict__", None) and not hasattr(value, "func"):  # such as a scorer
        return [type(value).__name__, _described(vars(value))]
    return value
