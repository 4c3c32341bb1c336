"""`fusiongaf demo`: the whole job on generated series, offline."""

import time
import timeit
from pathlib import Path
from typing import Annotated

import typer


def demo(out: Annotated[Path, typer.Option(help="Where to save the picture.")] = Path("demo.png")) -> None:
    """Fuse generated series and save a picture of them, then train a small network and score it."""
    import torch

    from fusiongaf import FusionClassifier, fuse, plot_gallery
    from fusiongaf.data import two_patterns
    from fusiongaf.training.devices import find_device

    split = two_patterns(512)
    x = torch.from_numpy(split.X).to(find_device("auto"))
    # Reading one pixel waits for the device. The best of a few calls leaves out the first one's compile.
    seconds = min(timeit.repeat(lambda: fuse(x)[-1, -1, -1, -1].item(), number=1, repeat=20))
    typer.echo(f"Fused {len(x)} series into 3 x 64 x 64 images on {x.device}: {len(x) / seconds:,.0f} series/s.")
    plot_gallery(split.X, split.y).savefig(out)
    typer.echo(f"Saved {out}.")

    unseen, began = two_patterns(512, seed=1), time.perf_counter()
    classifier = FusionClassifier("cnn", epochs=20, random_state=0).fit(split)
    typer.echo(f"Trained the network cnn on them in {time.perf_counter() - began:.0f} s.")
    typer.echo(
        f"Accuracy on {len(unseen)} new series of {len(classifier.classes_)} classes: {classifier.score(unseen):.3f}."
    )
