import pytest
import safetensors.torch
import timm
import torch
from torch import nn

from fusiongaf.networks import build_network
from fusiongaf.networks.convolutional import AttentionPool


def count_parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def dense(inputs, outputs):
    return (inputs + 1) * outputs


def test_the_cnn_has_the_paper_s_layers():
    convolutions = dense(3 * 5 * 5, 32) + dense(32 * 3 * 3, 64)
    batch_norm = 2 * 64
    head = dense(64 * 16 * 16, 128) + dense(128, 6)
    assert count_parameters(build_network("cnn", 3, 6, 64)) == convolutions + batch_norm + head


def test_the_attention_cnn_has_the_paper_s_layers():
    convolutions = dense(27 * 9, 64) + dense(64 * 9, 128) + dense(128 * 9, 256)
    norms = 2 * (64 + 128 + 256 + 256)
    attention = 3 * dense(256, 4 * 256) + dense(4 * 256, 256)
    head = dense(256, 512) + dense(512, 256) + dense(256, 6)
    expected = convolutions + norms + attention + head
    assert count_parameters(build_network("cnn-mha", 27, 6, 64)) == expected


def test_densenet_has_the_paper_s_head():
    # torchvision publishes 7,978,856 for DenseNet-121 with its 1000-way classifier.
    backbone = 7_978_856 - dense(1024, 1000)
    head = dense(1024, 1024) + 2 * 1024 + dense(1024, 6)
    assert count_parameters(build_network("densenet121", 3, 6, 32)) == backbone + head


def test_attention_agrees_with_the_formula():
    pool = AttentionPool(8)
    features = torch.randn(2, 8, 3, 3)
    tokens = features.permute(0, 2, 3, 1).reshape(2, 9, 8)
    queries, keys, values = (part.chunk(4, -1) for part in pool.project(tokens).chunk(3, -1))
    heads = [
        (query @ key.mT / 8**0.5).softmax(-1) @ value
        for query, key, value in zip(queries, keys, values, strict=True)
    ]
    expected = pool.norm(tokens + pool.merge(torch.cat(heads, -1))).mean(1)
    torch.testing.assert_close(pool(features), expected)


@pytest.mark.parametrize(
    "name", ["cnn", "cnn-mha", "resnet50", "vit_tiny_patch16_224", "test_efficientnet"]
)
def test_any_channel_count_and_an_odd_size(name):
    assert build_network(name, 7, 5, 37)(torch.randn(2, 7, 37, 37)).shape == (2, 5)


def test_a_local_file_gives_the_pretrained_weights(tmp_path):
    donor = timm.create_model("test_resnet")
    safetensors.torch.save_file(donor.state_dict(), tmp_path / "weights.safetensors")
    body = build_network("test_resnet", 3, 2, 32, str(tmp_path / "weights.safetensors"))[0]
    for name, value in body.state_dict().items():
        assert torch.equal(value, donor.state_dict()[name])


def test_weights_that_cannot_be_had_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    safetensors.torch.save_file(nn.Linear(2, 2).state_dict(), tmp_path / "other.safetensors")
    for pretrained in (True, str(tmp_path / "absent.pth"), str(tmp_path / "other.safetensors")):
        with pytest.raises(OSError, match=r"local file.*pretrained=False"):
            build_network("test_resnet", 3, 2, 32, pretrained)


@pytest.mark.parametrize(
    ("name", "size", "pretrained", "message"),
    [
        ("densenet", 64, False, "there is no network"),
        ("hf-hub:timm/resnet18", 64, False, "there is no network"),
        ("densenet121", 16, False, "size=16"),
        ("cnn-mha", 7, False, "needs 8"),
        ("cnn", 32, "weights.pth", "no pretrained form"),
    ],
)
def test_refusals(name, size, pretrained, message):
    with pytest.raises(ValueError, match=message):
        build_network(name, 3, 2, size, pretrained)
