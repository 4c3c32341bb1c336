"""`torch.onnx.export` of a user's own module that makes images."""

import numpy as np
import pytest
import torch
from torch import nn

import fusiongaf
from fusiongaf import Fusion, fuse
from tests.exporting.helpers import run_file

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

# The thresholds and the percentages are no float32 numbers, or fall on ties.
OPTION_SETS = [
    {"fields": ["rp", "mtf"], "n_bins": 3, "threshold": "point", "percentage": 33.3},
    {"fields": ["gadf", "rp"], "overlapping": True, "norm": "l1", "sample_range": (0, 0.9)},
    {"fields": ["rp"], "threshold": 5.0, "dimension": 2},
    {
        "fields": ["mtf", "rp"],
        "strategy": "normal",
        "threshold": "distance",
        "percentage": 50,
        "norm": "linf",
        "resize": "paa",
        "data_range": ([-3.1, 0], [4, 1e6]),
    },
]


def awkward_series():
    x = 3 * torch.randn(8, 2, 40).cumsum(2)
    x[1] = 3
    x[2] += 1e5
    x[3] = x[3].round()
    x[4, 0, 5] = torch.nan
    x[5] *= 1e-30
    x[6] *= 1e30
    return x


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function
        self.eval()

    def forward(self, x, lengths):
        return self.function(x, lengths)


def test_a_model_with_the_layer_exports_with_default_arguments(tmp_path):
    model = nn.Sequential(Fusion(12), nn.Conv2d(6, 4, 3)).eval()
    torch.onnx.export(model, (torch.randn(8, 2, 40),), tmp_path / "model.onnx")
    x = awkward_series()
    (found,) = run_file(tmp_path / "model.onnx", x)
    np.testing.assert_allclose(found, model(x).detach(), atol=1e-5)


def test_every_option_gives_the_same_images_with_a_free_batch_size():
    def images(x, lengths):
        first, *others = OPTION_SETS
        return fuse(x, 12, lengths=lengths, **first), *(fuse(x, 12, **more) for more in others)

    x = awkward_series()
    lengths = torch.tensor([40, 20, 31, 40, 40, 13, 28, 37])
    shapes = [{0: "batch"}, {0: torch.export.Dim.DYNAMIC}]
    program = torch.onnx.export(Calls(images), (x[:2], lengths[:2]), dynamic_shapes=shapes)
    file = program.model_proto.SerializeToString()
    for rows in slice(None), slice(3, 4):
        found = [torch.from_numpy(part) for part in run_file(file, x[rows], lengths[rows])]
        # The kernels share no code with the file, and have their own tests.
        expected = images(x[rows], lengths[rows])
        torch.testing.assert_close(found, list(expected), atol=2e-6, rtol=0, equal_nan=True)


@pytest.mark.skipif(torch.__version__ < "2.14", reason="it cannot add a constant as it decomposes")
def test_a_program_that_holds_the_operator_converts():
    module = Calls(lambda x, lengths: fusiongaf.gasf(x, 6))
    x = awkward_series()
    program = torch.export.export(module, (x, None))
    file = torch.onnx.export(program).model_proto.SerializeToString()
    np.testing.assert_allclose(run_file(file, x)[0], module(x, None), atol=1e-6)
