import os
import subprocess
import sys
from functools import partial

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

pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def trainer(**options):
    quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
    return pl.Trainer(**quiet | {"accelerator": "cpu"} | options)


def data(train=64, test=37):
    return Dataset(motions(train, 32), motions(test, 32, seed=1))


def test_a_users_trainer_with_callbacks_a_logger_and_clipping(tmp_path):
    dataset, module = data(), FusionModule("cnn", np.int64(3), 4, size=np.int64(8))
    loaders, best = FusionDataModule(dataset, 16), ModelCheckpoint(tmp_path, monitor="val_loss")
    callbacks = [best, EarlyStopping("val_macro_f1", mode="max", patience=9), LearningRateMonitor()]
    own = trainer(
        max_epochs=8,
        callbacks=callbacks,
        enable_checkpointing=True,
        logger=CSVLogger(tmp_path),
        gradient_clip_val=1,
        log_every_n_steps=1,
    )
    own.fit(module, loaders)
    (logged,) = own.test(module, loaders, verbose=False)
    assert logged["test_accuracy"] > 0.9
    assert "lr-AdamW" in next(tmp_path.rglob("metrics.csv")).read_text()

    own.save_checkpoint(tmp_path / "last.ckpt")
    again = FusionModule.load_from_checkpoint(tmp_path / "last.ckpt", weights_only=True).eval()
    probabilities = torch.cat(own.predict(module, loaders))
    torch.testing.assert_close(again(torch.from_numpy(dataset.test.X)).exp(), probabilities)


def test_scores_agree_with_scikit_learn():
    dataset, module = data(), FusionModule("cnn", 3, 4, size=8, levels=False)
    loaders, own = FusionDataModule(dataset, validation=0), trainer(max_epochs=2)
    own.fit(module, loaders)
    own.test(module, loaders, verbose=False)
    probabilities, true = torch.cat(own.predict(module, loaders)).numpy(), encode_labels(dataset.test.y)[1]
    predicted, scores = probabilities.argmax(1), module.scores["test"]
    assert 0 < scores["accuracy"] < 1
    np.testing.assert_array_equal(scores["confusion"], metrics.confusion_matrix(true, predicted))
    expected = metrics.precision_recall_fscore_support(true, predicted, zero_division=0)
    np.testing.assert_allclose([scores[name] for name in ("precision", "recall", "f1")], expected[:3], atol=1e-6)
    assert scores["macro_f1"] == pytest.approx(expected[2].mean())
    assert scores["loss"] == pytest.approx(metrics.log_loss(true, probabilities), rel=1e-4)


def test_a_users_loader_optimizer_and_scheduler():
    split = motions(32, 32)
    loader = DataLoader(TensorDataset(torch.from_numpy(split.X), torch.arange(32) % 4), 16)
    halving = partial(torch.optim.lr_scheduler.ExponentialLR, gamma=0.5)
    module, own = (
        FusionModule("cnn", 3, 4, 8, optimizer=partial(torch.optim.SGD, lr=0.01), scheduler=halving),
        trainer(max_epochs=2),
    )
    own.fit(module, loader)
    assert own.optimizers[0].param_groups[0]["lr"] == 0.0025
    assert module.model.calibrated
    with pytest.raises(ValueError, match=r"module\.calibrate"):
        trainer(max_steps=1).fit(FusionModule("cnn", 3, 4, 8), iter(loader))


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true", "64-true"])
def test_any_precision_keeps_a_small_level_on_a_large_offset(precision):
    labels = np.arange(64) % 2
    X = 101325 + labels[:, None, None] + np.random.default_rng(0).normal(0, 0.3, (64, 1, 16))
    module = FusionModule("cnn", 1, 2, size=8)
    trainer(max_epochs=8, precision=precision).fit(module, FusionDataModule(Split(X, labels), 16))
    assert module.scores["val"]["accuracy"] == 1


def test_a_last_batch_of_one_is_dropped_and_a_bad_loss_is_loud():
    loaders = FusionDataModule(motions(17, 32), 8, validation=0)
    assert [len(batch.x) for batch in loaders.train_dataloader()] == [8, 8]
    with pytest.raises(FloatingPointError, match="not finite"):
        trainer(max_epochs=5).fit(FusionModule("cnn", 3, 4, 8, learning_rate=1e30), loaders)


def distributed(folder):
    module, loaders = FusionModule("cnn-mha", 3, 4, size=8), FusionDataModule(data(), 6, validation=motions(1, 32))
    own = trainer(max_epochs=1, devices=2, strategy="ddp")
    own.fit(module, loaders)
    own.test(module, loaders, verbose=False)
    torch.save({"scores": module.scores, "state": module.state_dict()}, f"{folder}/{own.global_rank}.pt")


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_score_each_series_once(tmp_path):
    local = {"MASTER_ADDR": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, __file__, tmp_path], env=os.environ | local, check=True, timeout=240)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second)
    module, test = FusionModule("cnn-mha", 3, 4, size=8).eval(), data().test
    module.load_state_dict(first["state"])
    logs, true = module(torch.from_numpy(test.X)).detach(), encode_labels(test.y)[1]
    np.testing.assert_array_equal(first["scores"]["test"]["confusion"], metrics.confusion_matrix(true, logs.argmax(1)))
    assert first["scores"]["test"]["loss"] == pytest.approx(-logs[range(37), true].mean().item(), rel=1e-4)
    assert first["scores"]["val"]["confusion"].sum() == 1


if __name__ == "__main__":
    distributed(sys.argv[1])
