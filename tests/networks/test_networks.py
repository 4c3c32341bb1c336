import pytest
import safetensors.torch
import timm
import torch
from torch import nn

from fusiongaf.networks import build_network
from fusiongaf.networks.convolutional import AttentionPool


def parameters(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_parameter_counts_match_the_layers_in_the_paper():
    cnn = (75 + 1) * 32 + (288 + 1) * 64 + 2 * 64 + (64 * 16 * 16 + 1) * 128 + 129 * 6
    assert parameters(build_network("cnn", 3, 6, 64)) == cnn
    convolutions = (27 * 9 + 3) * 64 + (64 * 9 + 3) * 128 + (128 * 9 + 3) * 256
    attention = 3 * 257 * 4 * 256 + (4 * 256 + 1) * 256 + 2 * 256
    assert parameters(build_network("cnn-mha", 27, 6, 64)) == convolutions + attention + 257 * 512 + 513 * 256 + 257 * 6
    # torchvision publishes 7,978,856 for DenseNet-121 with its 1000-way classifier.
    assert parameters(build_network("densenet121", 3, 6, 32)) == 7_978_856 - 1025 * 1000 + 1025 * 1024 + 2048 + 1025 * 6


def test_attention_agrees_with_the_formula():
    pool, features = AttentionPool(8), torch.randn(2, 8, 3, 3)
    tokens = features.permute(0, 2, 3, 1).reshape(2, 9, 8)
    queries, keys, values = (part.chunk(4, -1) for part in pool.project(tokens).chunk(3, -1))
    heads = [(q @ k.mT / 8**0.5).softmax(-1) @ v for q, k, v in zip(queries, keys, values, strict=True)]
    torch.testing.assert_close(pool(features), pool.norm(tokens + pool.merge(torch.cat(heads, -1))).mean(1))


@pytest.mark.parametrize("name", ["cnn", "cnn-mha", "resnet50", "vit_tiny_patch16_224", "test_efficientnet"])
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
