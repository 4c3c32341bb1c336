"""Fits and predictions share no random state, and leave torch's settings as they found them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import timm
import torch

from fusiongaf.data import motions
from fusiongaf.training.precision import full_float32
from fusiongaf.training.randomness import drawing_from
from fusiongaf.training.trainer import Trainer
from tests.training.helpers import small_classifier

BACKENDS = torch.backends
OPERATORS = [
    BACKENDS.cudnn.conv,
    BACKENDS.cuda.matmul,
    BACKENDS.mkldnn.conv,
    BACKENDS.mkldnn.matmul,
]


@pytest.mark.parametrize(
    "options",
    [{}, {"view": "envelope", "crop": 32}, {"network": "test_resnet", "pretrained": False}],
    ids=str,
)
def test_fits_in_threads_give_their_seeds_results(options, monkeypatch):
    def fitted_weights(seed):
        classifier = small_classifier(random_state=seed, **options).fit(motions(16, 48))
        return classifier.network_.state_dict()

    alone = [fitted_weights(seed) for seed in range(2)]
    both_in_a_step = threading.Barrier(2, timeout=60)
    loss_and_update = Trainer.train_step

    def step_together(trainer, batch):
        both_in_a_step.wait()
        torch.rand(3)  # the user's other code draws from the global generator
        return loss_and_update(trainer, batch)

    monkeypatch.setattr(Trainer, "train_step", step_together)
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(fitted_weights, range(2)))
    torch.testing.assert_close(together, alone, rtol=0, atol=0)
    assert BACKENDS.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("name", ["test_resnet", "test_efficientnet", "test_convnext", "test_vit"])
def test_timm_draws_from_a_private_generator_what_it_would_from_the_global_one(name):
    def output():
        network = timm.create_model(name, drop_rate=0.3, drop_path_rate=0.5)
        return network(torch.linspace(0, 1, 160).expand(4, 3, 160, 160))

    torch.manual_seed(7)
    expected = output()
    global_state = torch.get_rng_state()
    with drawing_from(torch.Generator().manual_seed(7)):
        found = output()
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), global_state)


def precisions():
    return [operator.fp32_precision for operator in OPERATORS]


@pytest.fixture
def reduced_precision():
    """A user's setting: TF32 on a GPU, and bfloat16 inside a CPU's float32 products."""
    before = precisions()
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")
    for operator, precision in zip(OPERATORS, before, strict=True):
        operator.fp32_precision = precision


def test_float32_holds_until_the_last_of_two_predictions_ends(reduced_precision):
    users_own = precisions()
    first = ExitStack()
    first.enter_context(full_float32(torch.device("cuda")))
    with full_float32(torch.device("cuda")):
        first.close()
        assert precisions()[:2] == ["ieee", "ieee"]
    assert precisions() == users_own
    assert BACKENDS.cudnn.allow_tf32
    assert torch.get_float32_matmul_precision() == "medium"


def test_an_operator_still_follows_the_user_s_general_setting_afterwards():
    with BACKENDS.flags(fp32_precision="tf32"), full_float32(torch.device("cuda")):
        assert BACKENDS.cuda.matmul.fp32_precision == "ieee"
    assert BACKENDS.cuda.matmul.fp32_precision == "none"
    assert BACKENDS.cudnn.allow_tf32  # torch.export reads it, which fails if the flags disagree.


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_prediction_is_in_float32_whatever_the_user_has_set(device, reduced_precision):
    split = motions(32, 32)
    classifier = small_classifier(size=16, levels=False, device=device).fit(split)
    with torch.autocast(device, torch.bfloat16):
        found = classifier.predict_proba(split)
    in_float64 = classifier.network_.cpu().double()(torch.from_numpy(split.X).double())
    np.testing.assert_allclose(found, in_float64.exp().detach(), atol=2e-5)
