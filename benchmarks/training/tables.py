"""The generated tables of docs/training.md that come from this folder's benchmarks."""

from pathlib import Path

from benchmarks.common.pages import DOCS, read_results, rough, table


def _blocks() -> dict[str, str]:
    results = read_results("training_speed.cpu")
    steps = (
        [
            f"`{r['network']}`",
            r["size"],
            r["channels"],
            rough(r["ratio"]),
            f"{r['imaging_share']:.1%}",
        ]
        for r in results["steps"]
    )
    whole = (
        [
            f"{r['series']} × {r['channels']} × {r['length']}",
            r["size"],
            *(rough(r[name]) for name in ("ratio", "peak_mb", "usual_peak_mb")),
        ]
        for r in results["whole"]
    )
    return {
        "steps": table(
            [
                "Network",
                "Size",
                "Channels",
                "Stock's time over `fit`'s",
                "`fuse`'s share of the step",
            ],
            steps,
        ),
        "whole": table(
            [
                "Series × channels × length",
                "Size",
                "The usual way's time over ours",
                "Peak MB, ours",
                "Peak MB, usual",
            ],
            whole,
        ),
    }


def tables() -> dict[Path, dict[str, str]]:
    return {DOCS / "training.md": _blocks()}
