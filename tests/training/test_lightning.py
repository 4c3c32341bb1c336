import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from sklearn import metrics
from torch.utils.data import DataLoader, TensorDataset

from fusiongaf import Dataset, FusionDataModule, FusionModule, Split
from fusiongaf.data import encode_labels, motions
from tests.training.helpers import small_classifier, spectra

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def make_trainer(**options):
    defaults = {
        "accelerator": "cpu",
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    return pl.Trainer(**defaults | options)


def make_dataset():
    return Dataset(motions(64, 32), motions(37, 32, seed=1))


def test_a_users_trainer_with_callbacks_a_logger_and_clipping(tmp_path):
    dataset = make_dataset()
    module = FusionModule("cnn", np.int64(3), 4, size=np.int64(8))
    loaders = FusionDataModule(dataset, 16)
    callbacks = [
        ModelCheckpoint(tmp_path, monitor="val_loss"),
        EarlyStopping("val_macro_f1", mode="max", patience=9),
        LearningRateMonitor(),
    ]
    trainer = make_trainer(
        max_epochs=8,
        callbacks=callbacks,
        enable_checkpointing=True,
        logger=CSVLogger(tmp_path),
        gradient_clip_val=1,
        log_every_n_steps=1,
    )
    trainer.fit(module, loaders)
    (logged,) = trainer.test(module, loaders, verbose=False)
    assert logged["test_accuracy"] > 0.9
    assert "lr-AdamW" in next(tmp_path.rglob("metrics.csv")).read_text()

    trainer.save_checkpoint(tmp_path / "last.ckpt")
    again = FusionModule.load_from_checkpoint(tmp_path / "last.ckpt", weights_only=True).eval()
    probabilities = torch.cat(trainer.predict(module, loaders))
    torch.testing.assert_close(again(torch.from_numpy(dataset.test.X)).exp(), probabilities)


def test_scores_agree_with_scikit_learn():
    dataset = make_dataset()
    module = FusionModule("cnn", 3, 4, size=8, levels=False)
    loaders = FusionDataModule(dataset, validation=0)
    trainer = make_trainer(max_epochs=2)
    trainer.fit(module, loaders)
    trainer.test(module, loaders, verbose=False)
    probabilities = torch.cat(trainer.predict(module, loaders)).numpy()
    _, true = encode_labels(dataset.test.y)
    predicted = probabilities.argmax(1)
    scores = module.scores["test"]
    assert 0 < scores["accuracy"] < 1
    np.testing.assert_array_equal(scores["confusion"], metrics.confusion_matrix(true, predicted))
    expected = metrics.precision_recall_fscore_support(true, predicted, zero_division=0)
    found = [scores[name] for name in ("precision", "recall", "f1")]
    np.testing.assert_allclose(found, expected[:3], atol=1e-6)
    assert scores["macro_f1"] == pytest.approx(expected[2].mean())
    assert scores["loss"] == pytest.approx(metrics.log_loss(true, probabilities), rel=1e-4)


def test_a_users_loader_optimizer_and_scheduler():
    split = motions(32, 32)
    loader = DataLoader(TensorDataset(torch.from_numpy(split.X), torch.arange(32) % 4), 16)
    halving = partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5)
    sgd = partial(torch.optim.SGD, lr=0.01)
    module = FusionModule("cnn", 3, 4, 8, optimizer=sgd, scheduler=halving)
    trainer = make_trainer(max_epochs=2)
    trainer.fit(module, loader)
    assert trainer.optimizers[0].param_groups[0]["lr"] == 0.0025
    assert module.model.calibrated
    with pytest.raises(ValueError, match=r"module\.calibrate"):
        make_trainer(max_steps=1).fit(FusionModule("cnn", 3, 4, 8), iter(loader))


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_any_precision_keeps_a_small_level_on_a_large_offset(precision):
    labels = np.arange(64) % 2
    X = 101325 + labels[:, None, None] + np.random.default_rng(0).normal(0, 0.3, (64, 1, 16))
    module = FusionModule("cnn", 1, 2, size=8)
    trainer = make_trainer(max_epochs=8, precision=precision)
    trainer.fit(module, FusionDataModule(Split(X, labels), 16))
    assert module.scores["val"]["accuracy"] == 1


def test_a_last_batch_of_one_is_dropped_and_a_bad_loss_is_loud():
    loaders = FusionDataModule(motions(17, 32), 8, validation=0)
    assert [len(batch.x) for batch in loaders.train_dataloader()] == [8, 8]
    with pytest.raises(FloatingPointError, match="not finite"):
        make_trainer(max_epochs=5).fit(FusionModule("cnn", 3, 4, 8, learning_rate=1e30), loaders)


def test_the_module_is_prepared_as_the_classifier_is(tmp_path):
    split = spectra(seed=0)
    classifier = small_classifier(epochs=1).fit(split)
    module = FusionModule("cnn", 1, 2, size=8, length=100)
    trainer = make_trainer(max_epochs=1)
    trainer.fit(module, FusionDataModule(split, validation=0))
    assert module.model.config == classifier.setup_
    assert module.model.config.warp_share < 0.1
    assert module.model.config.center_images
    for name, value in classifier.network_.named_buffers():
        if not name.startswith("network."):
            torch.testing.assert_close(module.model.get_buffer(name), value)

    trainer.save_checkpoint(tmp_path / "last.ckpt")
    resumed = FusionModule("cnn", 1, 2, size=8, length=100)
    make_trainer(max_epochs=2).fit(
        resumed, FusionDataModule(split, validation=0), ckpt_path=tmp_path / "last.ckpt"
    )
    assert resumed.model.config == classifier.setup_


def test_a_given_warp_share_stands():
    split = spectra(seed=0)
    module = FusionModule("cnn", 1, 2, size=8, warp_share=0.7)
    module.calibrate(torch.from_numpy(split.X), torch.from_numpy(split.y))
    assert module.model.config.warp_share == 0.7


@pytest.mark.parametrize("stops_early", [False, True])
def test_a_short_run_ends_with_the_batch_norm_statistics_of_its_last_weights(stops_early):
    class StopAfterTwoEpochs(pl.Callback):
        def on_train_epoch_end(self, trainer, module):
            trainer.should_stop = trainer.current_epoch == 1

    split = motions(32, 32)
    module = FusionModule("cnn", 3, 4, size=8)
    trainer = make_trainer(max_epochs=1000 if stops_early else 2, callbacks=StopAfterTwoEpochs())
    trainer.fit(module, FusionDataModule(split, validation=0))
    batch_norm = module.model.network[6]
    inputs = []
    batch_norm.register_forward_pre_hook(lambda layer, arguments: inputs.append(arguments[0]))
    module.eval()(torch.from_numpy(split.X))
    torch.testing.assert_close(batch_norm.running_mean, inputs[0].mean((0, 2, 3)))


def distributed(folder):
    module = FusionModule("cnn-mha", 3, 4, size=8)
    loaders = FusionDataModule(make_dataset(), 6, validation=motions(1, 32))
    trainer = make_trainer(max_epochs=1, devices=2, strategy="ddp")
    trainer.fit(module, loaders)
    trainer.test(module, loaders, verbose=False)
    result = {"scores": module.scores, "state": module.state_dict()}
    torch.save(result, f"{folder}/{trainer.global_rank}.pt")


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_score_each_series_once(tmp_path):
    local = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.training.test_lightning", tmp_path]
    subprocess.run(command, cwd=ROOT, env=os.environ | local, check=True, timeout=240)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second)
    module = FusionModule("cnn-mha", 3, 4, size=8).eval()
    test = make_dataset().test
    module.load_state_dict(first["state"])
    log_proba = module(torch.from_numpy(test.X)).detach()
    _, true = encode_labels(test.y)
    scores = first["scores"]["test"]
    confusion = metrics.confusion_matrix(true, log_proba.argmax(1))
    np.testing.assert_array_equal(scores["confusion"], confusion)
    assert scores["loss"] == pytest.approx(-log_proba[range(37), true].mean().item(), rel=1e-4)
    assert first["scores"]["val"]["confusion"].sum() == 1


if __name__ == "__main__":
    distributed(sys.argv[1])
