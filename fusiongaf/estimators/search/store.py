"""A search's finished trials, kept in a JSON file so that the search can resume."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fusiongaf.estimators.search.digests import digest, digest_format_1
from fusiongaf.estimators.search.space import Trial
from fusiongaf.storage import PathLike, write_json

FORMAT_VERSION = 2
_VERSION_KEY = "fusiongaf_search_format"


class TrialStore:
    """The list of finished trials. With no path, it is kept in memory only.

    Args:
        path: The JSON file, which is read if it exists.
        seed: The seed of the folds and the proposals. A file that exists brings its own.
    """

    def __init__(self, path: PathLike | None, seed: int) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.seed = seed
        self.trials: list[Trial] = []
        self._version = FORMAT_VERSION
        self._digests: dict[str, str] = {}
        if self.path is not None and self.path.exists():
            self._read(self.path)

    def check_settings(self, settings: dict[str, Any]) -> None:
        """Refuse stored trials that ran with other settings, and keep these for the next write."""
        if self.path is None:
            return
        digests = {name: digest(value) for name, value in settings.items()}
        if self.trials:
            for name, value in settings.items():
                expected = digest_format_1(value) if self._version == 1 else digests[name]
                if self._digests.get(name) != expected:
                    raise ValueError(
                        f"{self.path} comes from a search with different {name}. "
                        "Name another store."
                    )
        self._version = FORMAT_VERSION
        self._digests = digests

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        if self.path is None:
            return
        contents = {
            _VERSION_KEY: self._version,
            "seed": self.seed,
            "digests": self._digests,
            "trials": [asdict(trial) for trial in self.trials],
        }
        write_json(self.path, contents)

    def _read(self, path: Path) -> None:
        try:
            contents = json.loads(path.read_text(encoding="utf-8"))
            self._version = int(contents[_VERSION_KEY])
            if self._version <= FORMAT_VERSION:
                self.seed = int(contents["seed"])
                self._digests = dict(contents["digests"])
                self.trials = [Trial(**trial) for trial in contents["trials"]]
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{path} is damaged, or is not a search's store. Remove it, or name another."
            ) from error
        if self._version > FORMAT_VERSION:
            raise ValueError(
                f"{path} was written by a newer fusiongaf, in format version {self._version}. "
                "Upgrade fusiongaf."
            )
