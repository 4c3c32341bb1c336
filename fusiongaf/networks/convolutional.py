"""The paper's two networks that train from scratch."""

from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention


def small_cnn(planes: int, classes: int, size: int) -> nn.Sequential:
    # ReLU and max pooling commute, and after the pool there is a quarter as much to rectify.
    return nn.Sequential(
        *(nn.Conv2d(planes, 32, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.BatchNorm2d(64), nn.Dropout(0.3), nn.Flatten()),
        *_dense(64 * (size // 4) ** 2, 128),
        nn.Linear(128, classes),
    )


def attention_cnn(planes: int, classes: int, size: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in ((planes, 64), (64, 128), (128, 256)):
        layers += [
            nn.Conv2d(before, after, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.BatchNorm2d(after),
            nn.MaxPool2d(2),
        ]
    return nn.Sequential(*layers, AttentionPool(256), *_dense(256, 512), *_dense(512, 256), nn.Linear(256, classes))


class AttentionPool(nn.Module):
    """Self-attention among a feature map's pixels, with full-width heads; a residual, layer norm and the mean."""

    def __init__(self, width: int, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * heads * width)
        self.merge = nn.Linear(heads * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2)
        query, key, value = self.project(tokens).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        return self.norm(tokens + self.merge(attended)).mean(1)


def _dense(before: int, after: int) -> list[nn.Module]:
    return [nn.Linear(before, after), nn.ReLU(), nn.Dropout(0.5)]
