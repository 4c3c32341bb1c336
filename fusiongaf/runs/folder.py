"""The folder that a run leaves.

Work goes on in its `unfinished/`, so an older run's results stand until the new run ends.
"""

import json
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fusiongaf.messages import Message, Option
from fusiongaf.storage import replacing, write_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MODEL_FILE = "model.safetensors"

_RESULT_FILES = (
    MODEL_FILE,
    "settings.json",
    "predictions.csv",
    "confusion_matrix.png",
    "learning_curve.png",
    "trials.csv",
    "size_search.png",
    "metrics.json",
)

_REPLACE_ADVICE = Message(
    "Name another ", Option("out"), ", or pass ", Option("overwrite", True), "."
)


class RunFolder:
    """The paths of a run. Nothing is written until `start`.

    Attributes:
        path: Where the results go.
        draft: Where they are made.
        model, checkpoint, store: The fitted model, the unfinished fit and the search's trials.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.draft = path / "unfinished"
        self.model = self.draft / MODEL_FILE
        self.checkpoint = self.draft / "checkpoint.ckpt"
        self.store = self.draft / "trials.json"
        self._marker = self.draft / "run.json"
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{path} is a file. A run needs a folder.")
        if not self._marker.exists() and any(self.draft.glob("[!.]*")):
            problem = f"{self.draft} holds files that are not a run's."
            raise FileExistsError(
                Message(problem, " Move them, or name another ", Option("out"), ".")
            )

    @property
    def has_progress(self) -> bool:
        """Whether an unfinished run has saved any work."""
        return any(path.exists() for path in (self.model, self.checkpoint, self.store))

    @property
    def started_model(self) -> str | None:
        """The name of the model whose work is saved here, if there is any work."""
        if not self.has_progress:
            return None
        # Version 0.1.0 did not store the name, and its default was this one.
        return str(self._read_marker().get("model", "auto"))

    def can_resume(self, digest: str) -> bool:
        """Whether the saved work comes from a run with this digest of data and settings."""
        return self.has_progress and self._read_marker().get("identity") == digest

    def start(self, digest: str, model_name: str, overwrite: bool) -> None:
        """Make the folder ready for a new run."""
        finished = [name for name in _RESULT_FILES if (self.path / name).exists()]
        if finished and not overwrite:
            problem = f"{self.path} already holds a finished run ({finished[0]}). "
            raise FileExistsError(Message(problem, _REPLACE_ADVICE))
        if self.has_progress and not overwrite:
            problem = f"{self.path} holds an unfinished run with other data or settings. "
            raise FileExistsError(Message(problem, _REPLACE_ADVICE))
        if self.draft.exists():
            shutil.rmtree(self.draft)
        write_json(self._marker, {"identity": digest, "model": model_name})

    def save_figure(self, name: str, figure: "Figure") -> None:
        from matplotlib import pyplot

        figure.savefig(self.draft / name, dpi=150)
        pyplot.close(figure)

    def finish(self, settings: dict[str, Any], metrics: dict[str, Any]) -> None:
        """Put the results in place.

        The draft is copied and only then removed, so a run that is killed here can still resume.
        """
        write_json(self.draft / "settings.json", settings)
        write_json(self.draft / "metrics.json", metrics)
        for name in _RESULT_FILES:
            if (self.draft / name).exists():
                with replacing(self.path / name) as partial:
                    shutil.copyfile(self.draft / name, partial)
            else:
                (self.path / name).unlink(missing_ok=True)
        shutil.rmtree(self.draft)

    def _read_marker(self) -> dict[str, Any]:
        """A damaged marker reads as empty, and so matches no run."""
        try:
            return dict(json.loads(self._marker.read_text(encoding="utf-8")))
        except (ValueError, TypeError):
            return {}
