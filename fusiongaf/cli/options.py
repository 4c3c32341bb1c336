"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fusiongaf.cli.flags import Flag, split_commas, with_flags
from fusiongaf.cli.printing import format_value
from fusiongaf.options.imaging import OPTIONS, OptionSpec

DATA_ARGUMENT = typer.Argument(
    metavar="DATA",
    help="A file, a zip, a folder, several files, or a data set's name, such as OSULeaf.",
    show_default=False,
)
Data = Annotated[list[str], DATA_ARGUMENT]
RunOut = Annotated[
    Path, typer.Option(help="The run's folder. If it holds this run unfinished, the run resumes.")
]
Model = Annotated[
    str | None,
    typer.Option(
        metavar="<name>",
        help="One of the models listed below. By default it is ridge; regressor with --target; "
        "anomaly with --normal; or auto if you give a flag that only a network takes.",
    ),
]
TestShare = Annotated[
    float, typer.Option(help="The share of the series to test on, if DATA has no test split.")
]
Seed = Annotated[int, typer.Option(help="Seeds the model and every held-out part.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another run in that folder.")]


def _column(option: str, help: str) -> Flag:
    return Flag(option, str, help, metavar="<column>")


def _no_column(option: str, help: str) -> Flag:
    return Flag(option, bool, help, parse=lambda _: False, spelling=f"--no-{option}")


def _parse_numbers(text: str) -> list[float]:
    if text.lower() == "none":
        return []
    try:
        return [float(item) for item in split_commas(text)]
    except ValueError:
        raise typer.BadParameter(
            f"expected numbers with commas between them; got {text!r}."
        ) from None


READING_FLAGS = [
    Flag("window", int, "Read each row as a time step, and cut windows of this many rows."),
    Flag("step", int, "Start a window every so many rows. By default, windows do not overlap."),
    _column("series", "Read one whole series for each value of this column, in place of windows."),
    _column("label", "The column of labels. Give a column's name, or its position from 0."),
    _no_column("label", "The data has no labels."),
    Flag("labels", str, "A table that gives each id or file name its label.", metavar="<path>"),
    _column("target", "The column of a number to predict. A window takes its last row's."),
    _column("group", "The column of subjects or machines. No window or split crosses a group."),
    _no_column("group", "Take no column as the group."),
    Flag(
        "time",
        list[str],
        "The column of times. If the date has a column of its own, give this flag for each.",
        parse=lambda columns: columns[0] if len(columns) == 1 else columns,
        metavar="<column>",
    ),
    _no_column("time", "Ignore times, and so any gaps in them."),
    _column("channel", "The column that names each row's sensor."),
    _no_column("channel", "Take no column as the names of sensors."),
    Flag(
        "columns",
        str,
        "The columns or channels to read, with commas between them.",
        parse=split_commas,
        metavar="<list>",
    ),
    Flag("rate", float, "Resample each recording to this many rows a second."),
    Flag(
        "time_unit",
        Literal["s", "ms", "us", "ns", "min", "h", "d"],
        "The unit of times that are plain numbers.",
    ),
    Flag("time_axis", int, "The axis of time in a file's 3-D array: 1 or 2."),
    Flag(
        "missing",
        str,
        "The values that mean 'no reading', with commas between them, in place of the usual codes.",
        parse=_parse_numbers,
        metavar="<list>",
    ),
    Flag(
        "missing",
        bool,
        "Take every value as a reading.",
        parse=lambda _: [],
        spelling="--no-missing",
    ),
    Flag("max_gap", float, "No window spans a step in time of more than so many usual steps."),
    Flag("header", bool, "Say whether the table has a row of column names."),
    Flag("skip", int, "Skip this many lines at the top."),
    Flag("decimal", str, "The decimal mark: '.' or ','.", metavar="<mark>"),
    Flag("dayfirst", bool, "Say whether 01/02/2024 is the first of February."),
    Flag("sheet", str, "The sheet of a workbook.", metavar="<name>"),
    Flag("encoding", str, "The encoding of text that is not UTF-8, such as cp1252."),
]

DEVICE_FLAG = Flag(
    "device",
    str,
    "Where to compute: auto, cpu, cuda, cuda:N or mps. By default, a GPU if there is one.",
    metavar="<name>",
)

MODEL_FLAGS = [
    Flag("class_weight", Literal["balanced"], "Give rare classes more weight."),
    Flag("pretrained", bool, "Say whether a backbone has ImageNet weights. By default it has."),
    Flag(
        "pretrained",
        Path,
        "Read the backbone's pretrained weights from this file.",
        parse=str,
        spelling="--weights",
    ),
    DEVICE_FLAG,
]

RIDGE_FLAGS = [
    Flag(
        "backbone",
        str,
        "The frozen network: any timm name. By default, resnet18.",
        metavar="<name>",
    ),
    Flag(
        "blocks",
        str,
        "The blocks of features, with commas between them. By default image, difference, "
        "levels, spectra and convolutions, and for the regressor also trends.",
        parse=lambda text: tuple(split_commas(text)),
        metavar="<list>",
    ),
]

FOREST_FLAGS = [
    Flag(
        "forests",
        str,
        "The forests in each layer of the cascade, with commas between them. By default, bagged, "
        "extra, rsf and drcif.",
        parse=lambda text: tuple(split_commas(text)),
        metavar="<list>",
    ),
    Flag("n_estimators", int, "The number of trees in each forest."),
]

NETWORK_FLAGS = [
    Flag("recipe", Literal["tuned", "paper"], "How to train. By default, tuned."),
    Flag("epochs", int, "By default, there are enough for about 1500 steps, or 800 for cnn."),
    Flag("batch_size", int, "The number of series in each step. By default, 32."),
    Flag("learning_rate", float, "The peak learning rate. By default, the recipe sets it."),
    Flag("augment", bool, "Say whether to warp time at random in training."),
    Flag("levels", bool, "Say whether the network sees each channel's level and amplitude."),
    Flag(
        "weigh_channels",
        bool,
        "Learn a weight for each field of each channel.",
        spelling="--weigh-channels",
    ),
    Flag(
        "view",
        Literal["auto", "whole", "crops", "envelope"],
        "How to look at long series. By default, short trials choose.",
    ),
    Flag("crop", int, "The number of samples in each crop of a long series."),
    Flag("votes", int, "The number of crops that vote on each series."),
    Flag("cuda_graph", bool, "Say whether a GPU replays each step as a graph. By default it does."),
]


def imaging_flag(name: str, spec: OptionSpec, show_default: bool = False) -> Flag:
    help = spec.help
    if show_default and spec.flag_type is bool:
        help += f" By default, this is {'on' if spec.default else 'off'}."
    elif show_default:
        help += f" By default, {format_value(spec.default)}."
    return Flag(name, spec.flag_type, help, parse=spec.parse)


with_reading_flags = with_flags("reading", {"Reading DATA": READING_FLAGS})
with_model_flags = with_flags(
    "model_options",
    {
        "The model": MODEL_FLAGS,
        "Imaging (the model sets the defaults)": [
            imaging_flag(name, spec) for name, spec in OPTIONS.items()
        ],
        "The ridge model": RIDGE_FLAGS,
        "The forests": FOREST_FLAGS,
        "Training a network": NETWORK_FLAGS,
    },
)
