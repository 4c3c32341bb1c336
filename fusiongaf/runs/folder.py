"""The folder that a run leaves.

Work goes on in its `unfinished/`, so an older run's results stand until the new run ends.
"""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusiongaf.estimators.registry import TaskName
from fusiongaf.options.messages import Message, Option
from fusiongaf.runs.ownership import (
    ALL_FILES,
    MODEL_FILE,
    PLOT_FILES,
    RESULT_FILES,
    SETTINGS_FILE,
    checksums,
    own_files,
    read_json_object,
)
from fusiongaf.storage import replacing, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REPLACE_ADVICE = Message(
    "Name another ", Option("out"), ", or pass ", Option("overwrite", True), "."
)


class RunFolder:
    """The paths of a run. Nothing is written until `start`.

    Args:
        command: "train" or "search".
        inputs: The files that the run reads.
        task: It decides which plot the run writes.

    Attributes:
        path: Where the results go.
        draft: Where they are made.
        model, checkpoint, store: The fitted model, the unfinished fit and the search's trials.
        folds: The predictions of the finished folds.
    """

    def __init__(
        self, path: Path, command: str, inputs: Sequence[Path], task: TaskName = "classification"
    ) -> None:
        self.path = path
        self.draft = path / "unfinished"
        self.model = self.draft / MODEL_FILE
        self.checkpoint = self.draft / "checkpoint.ckpt"
        self.store = self.draft / "trials.json"
        self.folds = self.draft / "folds.npz"
        self._marker = self.draft / "run.json"
        self._result_names = (*RESULT_FILES[command], PLOT_FILES[task])

        if "identity" not in self._read_marker() and any(self.draft.glob("[!.]*")):
            problem = f"{self.draft} holds files that are not a run's."
            raise FileExistsError(
                Message(problem, " Move them, or name another ", Option("out"), ".")
            )
        own = self._own_files()
        self._refuse_to_replace_inputs(inputs, own)
        self._refuse_to_replace_other_files(own)

    @property
    def has_progress(self) -> bool:
        """Whether an unfinished run has saved any work."""
        return any(path.exists() for path in self._progress_files())

    @property
    def started_model(self) -> str | None:
        """The name of the model whose work is saved here, if there is any work."""
        if not self.has_progress:
            return None
        # Version 0.1.0 did not store the name, and its default was this one.
        return str(self._read_marker().get("model", "auto"))

    @property
    def is_from_first_release(self) -> bool:
        """Whether version 0.1.0 began the unfinished run."""
        return self.has_progress and "model" not in self._read_marker()

    def can_resume(self, digest: str) -> bool:
        """Whether the saved work comes from a run with this digest of data and settings."""
        return self.has_progress and self._read_marker().get("identity") == digest

    def start(self, digest: str, model_name: str, overwrite: bool) -> None:
        """Make the folder ready for a new run."""
        own = self._own_files()
        if own and not overwrite:
            problem = f"{self.path} already holds a finished run. "
            raise FileExistsError(Message(problem, _REPLACE_ADVICE))
        if self.has_progress and not overwrite:
            problem = f"{self.path} holds an unfinished run with other data or settings. "
            raise FileExistsError(Message(problem, _REPLACE_ADVICE))
        self._clear_draft()
        marker = {"identity": digest, "model": model_name, "checksums": list(own.values())}
        write_json(self._marker, marker)

    def save_figure(self, name: str, figure: "Figure") -> None:
        from matplotlib import pyplot

        with replacing(self.draft / name) as partial:
            figure.savefig(partial, format="png", dpi=150)
        pyplot.close(figure)

    def finish(self, settings: dict[str, Any], metrics: dict[str, Any]) -> None:
        """Put the results in place.

        The draft is copied and only then removed, so a run that is killed here can still resume.
        """
        own = self._own_files()
        self._refuse_to_replace_other_files(own)
        write_json(self.draft / "metrics.json", metrics)
        new = checksums(self.draft)
        new.pop(SETTINGS_FILE, None)
        write_json(self.draft / SETTINGS_FILE, settings | {"files": new})
        # For a moment the folder holds files of two runs, and settings that list only one's.
        both_runs = [*own.values(), *new.values()]
        write_json(self._marker, self._read_marker() | {"checksums": both_runs})

        # No file is replaced until all are copied, so a full disk leaves the older run whole.
        names = [*new, SETTINGS_FILE]
        with ExitStack() as stack:
            for name in names:
                shutil.copyfile(self.draft / name, stack.enter_context(replacing(self.path / name)))
        for name in own.keys() - names:
            (self.path / name).unlink()
        self._clear_draft()
        self._marker.unlink()
        with suppress(OSError):  # the user has put files there
            self.draft.rmdir()

    def _own_files(self) -> dict[str, str]:
        unfinished = [*self._read_marker().get("checksums", []), *checksums(self.draft).values()]
        return own_files(self.path, unfinished)

    def _refuse_to_replace_inputs(self, inputs: Sequence[Path], own: dict[str, str]) -> None:
        results = [self.path / name for name in (*self._result_names, *own)]
        for path in (*results, *self._draft_files()):
            if path.exists() and any(path.samefile(source) for source in inputs):
                problem = f"{path} is an input, and this run would replace it. Name another "
                raise FileExistsError(Message(problem, Option("out"), "."))

    def _refuse_to_replace_other_files(self, own: dict[str, str]) -> None:
        for name in self._result_names:
            if name not in own and (self.path / name).exists():
                problem = (
                    f"{self.path / name} was not written by a run, or has changed since, so it is "
                    "never replaced. Move it, or name another "
                )
                raise FileExistsError(Message(problem, Option("out"), "."))

    def _progress_files(self) -> list[Path]:
        return [self.model, self.checkpoint, self.store, self.folds]

    def _draft_files(self) -> list[Path]:
        """All that a run may write in the draft, but for the marker."""
        results = [self.draft / name for name in ALL_FILES]
        return [*self._progress_files(), *results, *self.draft.glob(".*.partial")]

    def _clear_draft(self) -> None:
        for path in self._draft_files():
            path.unlink(missing_ok=True)

    def _read_marker(self) -> dict[str, Any]:
        return read_json_object(self._marker)
