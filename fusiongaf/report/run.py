"""The folder that a run leaves. Work goes on in its `unfinished/`, so an older run stands until the new one ends."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fusiongaf.data import Split
from fusiongaf.report.learning import plot_confusion
from fusiongaf.report.scores import score_predictions, write_predictions
from fusiongaf.storage import replacing, write_json

_RESULTS = (
    *("model.safetensors", "settings.json", "predictions.csv", "confusion_matrix.png", "learning_curve.png"),
    *("trials.csv", "size_search.png", "metrics.json"),
)


class Run:
    """Opens the folder for a new run, or takes up the unfinished one if it has the same `identity`."""

    def __init__(self, folder: Path, identity: str, overwrite: bool) -> None:
        if folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"{folder} is a file. A run needs a folder.")
        self.folder, self.draft = folder, folder / "unfinished"
        self.model, self.checkpoint = self.draft / _RESULTS[0], self.draft / "checkpoint.ckpt"
        self.store, marker = self.draft / "trials.json", self.draft / "run.json"
        if not marker.exists() and any(self.draft.glob("[!.]*")):
            raise FileExistsError(f"{self.draft} holds files that are not a run's. Move them, or name another --out.")
        self.resumed = any(path.exists() for path in (self.model, self.checkpoint, self.store))
        if self.resumed and json.loads(marker.read_text(encoding="utf-8")) == {"identity": identity}:
            return
        advice = "Name another --out, or pass --overwrite."
        if not overwrite and (found := [name for name in _RESULTS if (folder / name).exists()]):
            raise FileExistsError(f"{folder} already holds a finished run ({found[0]}). {advice}")
        if not overwrite and self.resumed:
            raise FileExistsError(f"{folder} holds an unfinished run with other data or settings. {advice}")
        if self.draft.exists():
            shutil.rmtree(self.draft)
        self.resumed = False
        write_json(marker, {"identity": identity})

    def draw(self, name: str, figure: Figure) -> None:
        figure.savefig(self.draft / name, dpi=150)
        pyplot.close(figure)

    def score(self, model: Any, split: Split, positions: np.ndarray) -> dict[str, Any]:
        """Write the predictions and, if the series have labels, draw the confusions and return the scores."""
        members = model.member_probabilities(split) if hasattr(model, "members_") else {}
        probabilities = np.tensordot(model.weights_, [*members.values()], 1) if members else model.predict_proba(split)
        with (self.draft / "predictions.csv").open("w", newline="", encoding="utf-8") as file:
            write_predictions(file, split, positions, model.classes_, probabilities)
        if split.y is None:
            return {}
        scores = score_predictions(split.y, model.classes_, probabilities)
        for name, votes in members.items():
            own = score_predictions(split.y, model.classes_, votes)
            scores.setdefault("members", {})[name] = {measure: own[measure] for measure in ("accuracy", "macro_f1")}
        self.draw(
            "confusion_matrix.png", plot_confusion(scores["confusion"], [row["label"] for row in scores["classes"]])
        )
        return scores

    def finish(self, settings: dict[str, Any], metrics: dict[str, Any]) -> None:
        """The draft is copied and only then removed, so a kill at any moment leaves a run that can be taken up."""
        write_json(self.draft / "settings.json", settings)
        write_json(self.draft / "metrics.json", metrics)
        for name in _RESULTS:
            if (self.draft / name).exists():
                with replacing(self.folder / name) as partial:
                    shutil.copyfile(self.draft / name, partial)
            else:
                (self.folder / name).unlink(missing_ok=True)
        shutil.rmtree(self.draft)
