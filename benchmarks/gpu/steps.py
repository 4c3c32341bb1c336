"""The steps of `make gpu`. A feature with a GPU side adds one line to STEPS."""

from importlib.util import find_spec

from benchmarks.gpu.runner import Step

TOTAL_SECONDS = 580  # leaves time to start and to sum up within ten minutes

# Most of the tests' time goes into compiling kernels, which several processes can share.
TESTS = (
    "-m pytest -m 'gpu or uses_gpu' -v --tb=short --continue-on-collection-errors "
    "-n auto --maxprocesses 8 --dist worksteal"
)
TRANSFORMS = "-m benchmarks.transform_speed --seconds 75 --out {out}/transform_speed.json"
TRAINING = "-m benchmarks.training.speed steps --steps 100 --out {out}/training.json --networks"

BUILD = Step("build", 50, "setup.py build_ext --inplace")
STEPS = [
    Step("tests", 125, TESTS, environment={"OMP_NUM_THREADS": "2"}),
    Step("transforms", 105, TRANSFORMS),
    Step("tiles", 70, "-m benchmarks.gpu.tiles --out {out}/tiles.json"),
    Step("ridge", 40, "-m benchmarks.ridge.speed --device cuda --out {out}/ridge.json"),
    Step("rqa", 25, "-m benchmarks.rqa.speed --device cuda --out {out}/rqa.json"),
    Step("cnn", 25, f"{TRAINING} cnn"),
    Step("cnn-mha", 30, f"{TRAINING} cnn-mha"),
    Step("inception-time", 25, f"{TRAINING} inception-time"),
    Step("resnet50", 35, f"{TRAINING} resnet50"),
    Step("densenet121", 50, f"{TRAINING} densenet121"),
]


def cpu_kernel_is_built() -> bool:
    """The tests compare the GPU's images with the CPU kernel's."""
    return find_spec("fusiongaf.imaging.backends._native") is not None
