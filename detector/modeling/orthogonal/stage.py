"""One stage of OrthogonalDet's cascade: boxes look at each other, then at their own pixels."""

from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.layers import Readout
from detector.settings.config import Cascade

HEAD_WIDTH = 32


def _tower(width: int, depth: int) -> nn.Sequential:
    blocks = (
        [nn.Linear(width, width, bias=False), nn.LayerNorm(width), nn.ReLU()] for _ in range(depth)
    )
    return nn.Sequential(*(layer for block in blocks for layer in block))


class DynamicConv(nn.Module):
    """Each query makes two 1×1 kernels, which filter its own RoI."""

    def __init__(self, width: int, inner: int, bins: int) -> None:
        super().__init__()
        self.inner = inner
        self.first, self.second = nn.Linear(width, width * inner), nn.Linear(width, inner * width)
        self.norms = nn.ModuleList(nn.LayerNorm(size) for size in (inner, width, width))
        self.output = nn.Linear(bins * width, width)
        for generator in (self.first, self.second):  # kernels that start alike are learned sooner
            generator.weight.data *= 0.1

    def forward(self, queries: Tensor, pooled: Tensor) -> Tensor:
        hidden = pooled @ self.first(queries).unflatten(-1, (-1, self.inner))
        hidden = F.relu_(self.norms[0](hidden)) @ self.second(queries).unflatten(
            -1, (self.inner, -1)
        )
        return F.relu(self.norms[2](self.output(F.relu_(self.norms[1](hidden)).flatten(-2))))


class Stage(nn.Module):
    def __init__(self, settings: Cascade) -> None:
        super().__init__()
        width = settings.width
        self.heads = max(1, width // HEAD_WIDTH)
        self.to_qkv, self.from_heads = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.dynamic = DynamicConv(width, settings.dynamic, settings.size**2)
        self.shortcut = nn.Linear(settings.size**2 * width, width) if settings.shortcut else None
        self.feedforward = nn.Sequential(
            nn.Linear(width, settings.feedforward),
            nn.ReLU(),
            nn.Linear(settings.feedforward, width),
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_feature = nn.Sequential(_tower(width, 1), nn.Linear(width, width))
        self.to_deltas = nn.Sequential(_tower(width, 3), Readout(width, 4))

    def forward(self, queries: Tensor | None, pooled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """pooled is (groups, N, bins, width). Returns queries, features f and box deltas."""
        queries = pooled.mean(2) if queries is None else queries
        q, k, v = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in self.to_qkv(queries).chunk(3, -1)
        )
        seen = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        queries = self.norms[0](queries + self.from_heads(seen))
        direct = self.shortcut(pooled.flatten(-2)) if self.shortcut else 0
        queries = self.norms[1](queries + self.dynamic(queries, pooled) + direct)
        queries = self.norms[2](queries + self.feedforward(queries))
        return queries, self.to_feature(queries), self.to_deltas(queries) / 2
