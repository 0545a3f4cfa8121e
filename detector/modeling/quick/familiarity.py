"""Whether a box looks like the training boxes of a class.

Concepts cannot tell a horse from the only hoofed class that they know, but frozen features can. A
class is the span of a few directions of its boxes' features, and a box must lie near that span.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.layers import in_fp32
from detector.modeling.common.patches import PATCH, parts
from detector.modeling.common.pooling import average_pool

CORE = 0.7  # of a box's sides; its rim is mostly background
RANK, FOLDS = 8, 4
FEWEST_IMAGES = 8  # with fewer, a class's range is not known and every box counts as familiar
# Of a class's own unseen boxes, those of about this many training images fall under one half, and
# at most this share. A common class's odd members outnumber the strangers that resemble it.
ODD_IMAGES, RAREST = 1.5, 0.03


def appearance(features: Tensor, boxes: Tensor) -> Tensor:
    """The unit mean token (N, width) of each box, from one image's frozen features."""
    tokens = parts(features)[None, ..., 0, :]
    cores = B.around(B.centres(boxes), CORE * B.sides(boxes))[None] / PATCH
    return F.normalize(average_pool(tokens, cores, 1)[0, :, 0].float(), dim=1)


def _span(looks: Tensor) -> Tensor:
    directions = torch.linalg.svd(looks, full_matrices=False).Vh[:RANK]
    return F.pad(directions, (0, 0, 0, RANK - len(directions)))


class Familiarity(nn.Module):
    spans: Tensor  # (classes, RANK, width)
    level: Tensor  # (classes,) the cosine to the span at which familiarity is one half
    softness: Tensor

    def __init__(self, classes: int, width: int, wariness: float = 0) -> None:
        """A wary class doubts more of its own boxes, and more gently, to doubt more strangers."""
        super().__init__()
        self.wariness = wariness
        self.register_buffer("spans", torch.zeros(classes, RANK, width))
        self.register_buffer("level", torch.full((classes,), -1.0))
        self.register_buffer("softness", torch.full((classes,), 0.03))

    def fit(self, label: int, looks: Tensor, images: Tensor) -> None:
        """`images` numbers each box's image. The level is set on images held out of a span."""
        distinct, folds = images.unique(return_inverse=True)
        if len(distinct) < FEWEST_IMAGES:
            return
        held_out = [folds % FOLDS == fold for fold in range(FOLDS)]
        cosines = torch.cat(
            [(looks[rows] @ _span(looks[~rows]).T).norm(dim=1) for rows in held_out]
        )
        rare = min(RAREST, ODD_IMAGES / len(distinct))
        spread = 0.3 * (cosines.median() - cosines.quantile(0.05))
        self.spans[label] = _span(looks)
        self.level[label] = cosines.quantile(rare) + self.wariness * spread
        self.softness[label] = (spread * (1 + 0.3 * self.wariness)).clamp(min=0.03)
        # A very uniform class would otherwise reject its own kind under slightly other light.
        self.level[label] = torch.minimum(self.level[label], cosines.median() - 0.12)

    @in_fp32
    def forward(self, looks: Tensor) -> Tensor:
        """(N, classes), from 0 to 1."""
        cosines = (
            (looks @ self.spans.flatten(0, 1).T).reshape(looks.shape[0], -1, RANK).norm(dim=-1)
        )
        return ((cosines - self.level) / self.softness).sigmoid()
