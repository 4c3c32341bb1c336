"""`fuse` under the rest of torch: gradients, transforms, tracers and modules."""

import copy
import io
from functools import partial

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close

import fusiongaf
from fusiongaf import Fusion, fuse
from fusiongaf.imaging import operator
from fusiongaf.imaging.kernel_config import resolve_config
from tests.imaging.oracle import assert_matches

pytestmark = pytest.mark.uses_gpu

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
OPTION_SETS = [
    {},
    {"resize": "paa", "norm": "l1", "data_range": (-1.5, 2.5)},
    {"lengths": [24, 17], "norm": "linf", "normalize": False, "memory_format": torch.channels_last},
    {"threshold": "point", "sample_range": (0, 0.9)},
]


def series(*shape, **options):
    return torch.randn(shape or (2, 2, 24), device=DEVICE, **options)


def gradient_of(images, x):
    return torch.autograd.grad(images.square().sum(), x)


@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
def test_gradients(options):
    x = series(dtype=torch.float64, requires_grad=True)
    defined = {name: value for name, value in options.items() if name != "memory_format"}
    assert_matches(fuse(x, 5, **options), x, 5, **defined)
    image = partial(fuse, size=5, dtype=torch.float64, **options)
    assert torch.autograd.gradcheck(
        image, x, check_forward_ad=True, fast_mode=True, nondet_tol=1e-12
    )
    assert torch.autograd.gradgradcheck(image, x, fast_mode=True, nondet_tol=1e-12)


@pytest.mark.parametrize("options", OPTION_SETS[:2], ids=str)
@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_gradients_are_finite_at_ties_extremes_and_bad_series(options, scale):
    x = series(4, 1, 24).round() * scale
    x[1] = 3 * scale
    x[2, 0, 5] = torch.nan
    (gradient,) = torch.autograd.grad(fuse(x.requires_grad_(), 12, **options).nansum(), x)
    assert gradient.isfinite().all()
    assert not gradient[2].any()


@pytest.mark.parametrize("needs_gradient", [False, True])
@pytest.mark.parametrize("extras", [False, True])
def test_opcheck(needs_gradient, extras):
    options = {"dimension": 1, "normalize": False}
    lengths = bounds = None
    if extras:
        options = {
            "dimension": 2,
            "time_delay": 1,
            "memory_format": torch.channels_last,
            "threshold": "point",
            "resize": "paa",
        }
        lengths = torch.tensor([24, 12], device=DEVICE)
        bounds = torch.tensor([[[-2, 2]]], dtype=torch.float64, device=DEVICE)
    config = resolve_config(size=6, fields=["gasf", "rp"], **options)
    arguments = (series(requires_grad=needs_gradient), lengths, bounds, *config)
    results = torch.library.opcheck(operator.fuse, arguments)
    if not needs_gradient:
        results |= torch.library.opcheck(operator.fuse_into, (series(2, 4, 6, 6), *arguments))
    assert set(results.values()) == {"SUCCESS"}


def test_the_operator_keeps_the_arguments_that_exported_programs_store():
    stored = {
        "x": series(),
        "lengths": None,
        "bounds": None,
        "size": 5,
        "fields": "gasf,gadf,rp",
        "dimension": 3,
        "time_delay": 4,
        "norm": "l2",
        "rule": "normalized",
        "level": 0.0,
        "floor": -1.0,
        "ceiling": 1.0,
        "paa": False,
        "dtype": torch.float32,
        "channels_last": False,
        "split": 0,
        "width": 0,
        "corners": False,
    }
    assert_matches(operator.fuse(**stored), stored["x"], 5)
    assert_matches(operator.fuse(*stored.values()), stored["x"], 5)


@pytest.fixture
def compiled():
    torch.compiler.reset()
    return partial(torch.compile, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("options", OPTION_SETS, ids=str)
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_compile(compiled, options, needs_gradient):
    x = series(requires_grad=needs_gradient)
    images = compiled(fuse)(x, 5, **options)
    expected = fuse(x, 5, **options)
    assert_close(images, expected)
    if needs_gradient:
        assert_close(gradient_of(images, x), gradient_of(expected, x))


def test_compile_with_inductor_and_out(compiled):
    def step(x, out):
        fuse(x + 1, 5, out=out)
        return fuse(x, 5, memory_format=torch.channels_last) * 2 + out

    x = series()
    out = series(2, 6, 5, 5)
    assert_close(compiled(step, backend="inductor")(x, out), step(x, torch.empty_like(out)))
    assert_close(out, fuse(x + 1, 5))


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: fuse(x, 5, threshold=0.5),
        fusiongaf.gasf,
        lambda x: fusiongaf.mtf(x, 5),
        lambda x: fusiongaf.joint_recurrence_plot(x, 5, threshold="point"),
        fusiongaf.multivariate_recurrence_plot,
        lambda x: fusiongaf.cross_recurrence_plot(x, x[..., 3:]),
    ],
)
def test_every_transform_under_dynamic_shapes_and_vmap(compiled, transform):
    function = compiled(transform, dynamic=True)
    for x in series(3, 2, 24), series(4, 2, 31):
        assert_close(function(x), transform(x))
    assert_close(torch.vmap(transform)(x.unflatten(0, (2, 2))).flatten(0, 1), transform(x))


@pytest.mark.parametrize("strict", [False, True])
def test_export_keeps_the_operator_and_its_gradient(strict):
    layer = Fusion(5, data_range=([-1, -2], [1, 2]), threshold="distance").to(DEVICE)
    shapes = [{0: torch.export.Dim("batch"), 2: torch.export.Dim("time", min=10)}]
    program = torch.export.export(layer, (series(),), dynamic_shapes=shapes, strict=strict)
    assert operator.fuse in [node.target for node in program.graph.nodes]
    file = io.BytesIO()
    torch.export.save(program, file)
    x = series(5, 2, 40, requires_grad=True)
    images = torch.export.load(file).module()(x)
    expected = layer(x)
    assert_close(images, expected)
    assert_close(gradient_of(images, x), gradient_of(expected, x))


def test_an_exported_size_may_follow_the_length():
    class HalfSize(nn.Module):
        def forward(self, x):
            return fuse(x, x.shape[-1] // 2)

    shapes = [{2: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(HalfSize(), (series(),), dynamic_shapes=shapes, strict=False)
    x = series(2, 2, 40)
    assert_matches(program.module()(x), x, 20)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "tracer", ["make_fx", "jit"] if hasattr(torch.jit, "trace") else ["make_fx"]
)
def test_tracers_record_the_call(tracer):
    def image(x):
        return fuse(x, 5)

    traced = torch.jit.trace(image, series()) if tracer == "jit" else make_fx(image)(series())
    x = series()
    assert_close(traced(x), fuse(x, 5))


def test_modes_and_views_still_go_through_the_dispatcher():
    class Spy(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            seen.append(function)
            return function(*arguments, **(options or {}))

    seen = []
    x = series()
    with Spy():
        fuse(x, 5, out=fuse(x, 5))
    assert operator.fuse in seen
    assert operator.fuse_into in seen
    negated = torch.complex(x, x).conj().imag  # a view that is negated only when read
    assert_close(fuse(negated, 5), fuse(-x, 5))


def test_vmap_over_lengths_ranges_and_gradients():
    x = series(2, 3, 2, 24)
    lengths = torch.tensor([[24, 12], [15, 20], [10, 11]], device=DEVICE)
    highs = torch.tensor([1.0, 2, 3], device=DEVICE)

    def image(x, lengths, high):
        return fuse(x, 5, lengths=lengths, data_range=(-high, high))

    def loss(*arguments):
        return image(*arguments).square().sum()

    for function in image, torch.func.grad(loss):
        expected = torch.stack([function(x[:, i], lengths[i], highs[i]) for i in range(3)])
        assert_close(torch.vmap(function, (1, 0, 0))(x, lengths, highs), expected)


@pytest.mark.parametrize("needs_gradient", [False, True])
def test_autocast_and_inference_mode_change_nothing(needs_gradient):
    x = series(requires_grad=needs_gradient)
    fields = ["gasf", "gadf", "rp", "mtf"]
    expected = fuse(x, 5, fields=fields)
    for mode in torch.autocast(DEVICE, torch.bfloat16), torch.inference_mode():
        with mode:
            assert_close(fuse(x, 5, fields=fields), expected)


def test_the_layer_follows_its_dtype_but_its_range_does_not():
    layer = Fusion(4, data_range=(101325, 101326), dimension=1).to(DEVICE)
    x = 101325 + torch.rand(2, 20, dtype=torch.float64, device=DEVICE)
    expected = layer(x)
    assert_close(expected, fuse(x, 4, data_range=(101325, 101326), dimension=1))
    assert_close(copy.deepcopy(layer).half()(x), expected.half())
    assert_close(nn.Sequential(layer).to(torch.bfloat16).float()(x), expected)


@pytest.mark.parametrize("data_range", [None, (0, 1), ([0, 0], [1, 1])], ids=str)
def test_the_range_is_saved_with_the_layer(data_range):
    saved = Fusion(4, data_range=([-1, -2], [1, 3])).half()
    fresh = Fusion(4, data_range=data_range)
    fresh.load_state_dict(saved.state_dict())
    assert fresh.data_range.tolist() == [[-1, -2], [1, 3]]


def test_the_layer_checks_its_options_at_once():
    with pytest.raises(ValueError, match="norm"):
        Fusion(norm="l3")
    with pytest.raises(ValueError, match="low < high"):
        Fusion(data_range=(2, 1))
    with pytest.raises(TypeError, match="lengths"):
        Fusion(lengths=[3])
    assert Fusion(None, fields=["gasf", "mtf"])(torch.randn(2, 9)).shape == (2, 2, 9, 9)
