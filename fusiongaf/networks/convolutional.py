"""The paper's two networks that train from scratch."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


def small_cnn(planes: int, classes: int, size: int) -> nn.Sequential:
    # ReLU and max pooling commute, and after the pooling there is a quarter as much to rectify.
    return nn.Sequential(
        nn.Conv2d(planes, 32, 5, padding=2),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3, padding=1),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.BatchNorm2d(64),
        nn.Dropout(0.3),
        nn.Flatten(),
        *_dense_block(64 * (size // 4) ** 2, 128),
        nn.Linear(128, classes),
    )


def attention_cnn(planes: int, classes: int) -> nn.Sequential:
    return nn.Sequential(
        *_convolution_block(planes, 64),
        *_convolution_block(64, 128),
        *_convolution_block(128, 256),
        AttentionPool(256),
        *_dense_block(256, 512),
        *_dense_block(512, 256),
        nn.Linear(256, classes),
    )


class AttentionPool(nn.Module):
    """Self-attention among a feature map's pixels, then a residual, layer norm and the mean.

    As in the paper, each head is as wide as the feature map.
    """

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * heads * width)
        self.merge = nn.Linear(heads * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2)  # (B, pixels, width)
        projected = self.project(tokens).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)  # each (B, heads, pixels, width)
        attended = scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return self.norm(tokens + self.merge(attended)).mean(1)


def _convolution_block(in_channels: int, out_channels: int) -> list[nn.Module]:
    return [
        nn.Conv2d(in_channels, out_channels, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.BatchNorm2d(out_channels),
        nn.MaxPool2d(2),
    ]


def _dense_block(in_features: int, out_features: int) -> list[nn.Module]:
    return [nn.Linear(in_features, out_features), nn.ReLU(), nn.Dropout(0.5)]
