"""What the commands share: notes, the options of the classifier, and a run from DATA to its folder."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fusiongaf.cli.source import Source, as_flags

if TYPE_CHECKING:
    from fusiongaf.data import Dataset

Out = Annotated[Path, typer.Option(help="The run's folder. If it holds this run unfinished, the run resumes.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another run in that folder.")]
Seed = Annotated[int, typer.Option(min=0, help="Seeds the training, and any held-out part.")]
TestShare = Annotated[float, typer.Option(help="The share to hold out for testing, if DATA has no test split.")]

_NETWORK_OPTIONS: dict[str, tuple[Any, str]] = {
    "--size": (int, "Pixels a side. By default 32 for cnn, 64 for cnn-mha and otherwise 128."),
    "--recipe": (Literal["tuned", "paper"], "By default, tuned."),
    "--epochs": (int, "By default, enough for about 1500 steps, or 800 for cnn."),
    "--batch-size": (int, "By default, 32."),
    "--learning-rate": (float, "By default, the recipe's."),
    "--augment/--no-augment": (bool, "Warp time at random."),
    "--levels/--no-levels": (bool, "Let the network see level and amplitude."),
    "--class-weight": (Literal["balanced"], "Weigh rare classes up."),
    "--weigh-channels": (bool, "Learn a weight for each field of each channel."),
    "--pretrained/--no-pretrained": (bool, "Start a backbone from ImageNet weights, as by default."),
    "--weights": (Path, "A local file of the backbone's pretrained weights."),
    "--fields": (str, "The fields to stack, with commas between them. By default, gasf,gadf,rp."),
    "--dimension": (int, "Samples in each state of the recurrence plot."),
    "--time-delay": (int, "Steps between a state's samples."),
    "--threshold": (str, "A number, point, distance or none."),
    "--percentage": (float, "For the thresholds point and distance."),
    "--resize": (Literal["bilinear", "paa"], "Resize the field, or shorten the series."),
    "--view": (Literal["auto", "whole", "crops", "envelope"], "How to look at long series. By default it is chosen."),
    "--crop": (int, "Samples in each crop of a long series."),
    "--votes": (int, "Crops that vote on each series."),
    "--device": (str, "auto, cpu, cuda, cuda:N or mps."),
    "--cuda-graph/--no-cuda-graph": (bool, "Replay the step as a graph on a GPU, as by default."),
}
_NAMES = {flag.split("/")[0][2:].replace("-", "_"): flag for flag in _NETWORK_OPTIONS}
_REMEMBERED = ("label", "group", "time", "columns", "max_gap")


def parse_threshold(text: str | None) -> float | str | None:
    if text is None or text in ("point", "distance"):
        return text
    try:
        return float(text)
    except ValueError:
        raise typer.BadParameter(f"--threshold takes a number, point or distance; got {text!r}.") from None


def with_network(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `options` parameter with flags. It gets those given, as `FusionClassifier` spells them."""
    own = inspect.signature(command).parameters.values()
    parameters = [parameter for parameter in own if parameter.name != "options"]
    for name, flag in _NAMES.items():
        kind, purpose = _NETWORK_OPTIONS[flag]
        annotation = Annotated[kind | None, typer.Option(flag, help=purpose, rich_help_panel="Network")]  # type: ignore[valid-type]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        options = {name: value for name in _NAMES if (value := arguments.pop(name)) is not None}
        if "weights" in options:
            if options.get("pretrained") is False:
                raise typer.BadParameter("--weights and --no-pretrained contradict each other.")
            options["pretrained"] = str(options.pop("weights"))
        if "fields" in options:
            options["fields"] = tuple(name.strip() for name in options["fields"].split(","))
        if "threshold" in options:
            options["threshold"] = None if options["threshold"] == "none" else parse_threshold(options["threshold"])
        try:
            command(options=options, **arguments)
        except KeyboardInterrupt:
            note("interrupted. The same command resumes.")
            raise

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def as_network_flags(message: str) -> str:
    """Respell the classifier's options in a message for the command line."""
    spellings = {
        "pretrained=False": "--no-pretrained",
        "pretrained='PATH'": "--weights PATH",
        "network='cnn'": "--model cnn",
        "CascadeForestClassifier,": "--model cascade,",
        " size=,": " --size,",
        " epochs=,": " --epochs,",
        "pass time=False": "pass --no-time",
        "Lower learning_rate": "Lower --learning-rate",
    }
    return functools.reduce(lambda text, pair: text.replace(*pair), spellings.items(), message)


def note(message: object) -> None:
    typer.echo(f"note: {as_network_flags(as_flags(str(message)))}", err=True)


def load_with_notes(source: Source) -> "Dataset":
    dataset = source.load()
    for text in dict.fromkeys(text for split in dataset.splits.values() for text in split.notes):
        note(text)
    return dataset


class Job:
    """Reads DATA, sets the test series apart, and opens the run's folder."""

    def __init__(self, source: Source, out: Path, overwrite: bool, test_share: float, settings: dict[str, Any]) -> None:
        import numpy as np

        from fusiongaf.data import hold_out
        from fusiongaf.estimators.inputs import check_rate, split_fingerprint
        from fusiongaf.report.run import Run
        from fusiongaf.storage import fingerprint

        dataset = load_with_notes(source)
        if dataset.train.y is None:
            raise ValueError(f"{source.data} has no labels. In a table, name their column with --label.")
        self.train, self.source = dataset.train, source
        if dataset.test is not None:
            check_rate(dataset.test, dataset.train.interval)
            self.test, self.positions, self.tested_on = dataset.test, np.arange(len(dataset.test)), "the test split"
        else:
            parts = hold_out(dataset.train, test_share, random_state=settings["seed"])
            self.train, self.test, self.positions = dataset.train[parts.train], dataset.train[parts.test], parts.test
            self.tested_on = f"{len(parts.test)} of {len(dataset.train)} series, held out {parts.method}"
            note(f"the data has no test split, so the model is tested on {self.tested_on}.")
        self.settings = {"data": source.data, "reading": source.options, "tested_on": self.tested_on} | settings
        # What a resumed run may change: where it runs, and how many trials it gets.
        free = ("device", "cuda_graph", "jobs", "trials")
        fixed = sorted((name, value) for name, value in settings.items() if name not in free)
        self.run = Run(out, fingerprint(f"{split_fingerprint(self.train)} {fixed}", {}), overwrite)
        if self.run.resumed:
            note(f"resuming the unfinished run in {out}.")

    def save(self, model: Any) -> None:
        reading = {name: value for name, value in self.source.options.items() if name in _REMEMBERED}
        if "columns" in reading and self.train.windows and not self.train.unnamed:
            reading["columns"] = self.train.channels  # A new file may have them in other places.
        model.load_options_ |= reading
        model.save(self.run.model)

    def finish(self, model: Any, **metrics: Any) -> None:
        """Score the model, write the results and say so."""
        network = model.members_["network"] if hasattr(model, "members_") else model
        if hasattr(network, "history_"):
            from fusiongaf.report.learning import plot_history

            self.run.draw("learning_curve.png", plot_history(network.history_))
            self.settings["setup"] = asdict(network.setup_) | {"epochs": len(network.history_["loss"])}
            if network.channel_weights_ is not None:
                metrics["channel_weights"] = dict(zip(model.channels_, network.channel_weights_, strict=True))
            if network.view_scores_:
                metrics["views"], (view, crop) = network.view_scores_, (network.setup_.view, network.setup_.crop)
                note(f"chose --view {view}{f' --crop {crop}' if crop else ''} on held-out training series.")
        else:
            from fusiongaf.report.cascade import plot_layers

            self.run.draw("learning_curve.png", plot_layers(model))
        scores = self.run.score(model, self.test, self.positions)
        about = {"channels": model.channels_, "parameters": model.get_params()}
        self.run.finish(self.settings | about, scores | {"tested_on": self.tested_on} | metrics)
        if scores:
            typer.echo(f"Accuracy {scores['accuracy']:.4f} and macro-F1 {scores['macro_f1']:.4f} on {self.tested_on}.")
        for name, own in scores.get("members", {}).items():
            typer.echo(f"The {name} alone has accuracy {own['accuracy']:.4f} and macro-F1 {own['macro_f1']:.4f}.")
        typer.echo(f"Saved the model and its results in {self.run.folder}.")
