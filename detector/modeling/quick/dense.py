"""The `quick` recipe's learned proposals: each patch predicts a box for each range of size.

With one box a patch, a cup is lost to the table that it stands on.
Shapes: B images, K ranges, P patches, G objects.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch
from detector.modeling.common.layers import Readout, image_mean
from detector.modeling.common.pooling import Pyramid

CORE = 0.3  # patches this near an object's centre, relative to its size, learn its box
RANGES = ((0.5, 1.6, 2.4), (2.0, 3.2, 5.5), (4.5, 10.0, math.inf))  # least, usual, most; in patches
BEFORE_NMS = 250  # of each range


class DenseProposals(nn.Module):
    ranges: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(channels, 192)
        self.readout = Readout(192, 5 * len(RANGES), std=0.01)
        self.readout.bias.data[::5] = -3.0
        self.register_buffer("ranges", torch.tensor(RANGES).T[..., None], persistent=False)

    def forward(
        self, pyramid: Pyramid, batch: Batch, count: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The proposals (B, count, 4) for known objects, and in training the losses."""
        if self.training:
            return self.learn(pyramid, batch, count, batch.boxes, (batch.labels >= 0).float())
        _, boxes, logits = self._predict(pyramid)
        return _distinct(B.clipped(boxes[0], batch.sizes[0]), logits[0])[0][None, :count], {}

    def by_range(self, pyramid: Pyramid, batch: Batch, count: int) -> tuple[Tensor, Tensor]:
        """One image's `count` best boxes of each range, and their scores."""
        _, boxes, logits = self._predict(pyramid)
        boxes = B.clipped(boxes[0], batch.sizes[0])
        found = [_distinct(boxes[k, None], logits[0, k, None]) for k in range(len(RANGES))]
        boxes, logits = (torch.cat([own[:count] for own in part]) for part in zip(*found))
        return boxes, logits.sigmoid()

    def learn(
        self, pyramid: Pyramid, batch: Batch, count: int, objects: Tensor, certainty: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Proposals and losses for `objects` (B, G, 4), each believed with a `certainty`."""
        points, boxes, logits = self._predict(pyramid)
        stride, inside = pyramid.strides[0], (points < batch.sizes).all(-1)[:, None]
        fixed = B.clipped(boxes.detach(), batch.sizes[:, None])
        ranked = logits.detach().masked_fill(~inside, -math.inf)
        proposals = torch.stack([_best(*own, count) for own in zip(fixed, ranked)])

        size = B.area(objects).sqrt()[:, None] / stride
        certainty = certainty[:, None] * ((size > self.ranges[0]) & (size < self.ranges[2]))
        owner, weight = assign(points, stride, objects, certainty)
        targets = B.picked(objects, owner.flatten(1)).view_as(boxes)
        sure = certainty.gather(2, owner) * (weight > 0) * inside
        weight = weight * sure**2
        quality = sure * (0.25 + 0.75 * B.iou(boxes.detach(), targets))
        focus = (logits.sigmoid() - quality) ** 2  # quality focal loss
        errors = F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * focus
        crowded = batch.in_crowd(
            B.around(points, torch.ones_like(points)).expand(len(objects), -1, -1)
        )[:, None]
        # Small objects own few patches, so each of those counts for more.
        errors = errors * inside * (1 + 4 * weight) * (~crowded | (weight > 0))
        return proposals, {
            "proposal_score": (errors.sum(2) / (sure.sum(2) + 20)).sum(1).mean() * 2,
            "proposal_box": 2 * image_mean(1 - B.giou(boxes, targets), weight),
        }

    def _predict(self, pyramid: Pyramid) -> tuple[Tensor, Tensor, Tensor]:
        """The patches' centres (P, 2), their boxes (B, K, P, 4) and logits (B, K, P)."""
        level, stride = pyramid.levels[0], pyramid.strides[0]
        rows, columns = (torch.arange(n, device=level.device) for n in level.shape[1:3])
        cells = torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1)
        points = (cells.flatten(0, 1) + 0.5) * stride
        outputs = self.readout(F.relu(self.hidden(level.flatten(1, 2))))
        outputs = torch.stack(outputs.split(5, -1), 1)
        growth = outputs[..., 3:].clamp(-B.MAX_GROWTH, B.MAX_GROWTH).exp()
        size = growth * self.ranges[1, :, None] * stride
        return points, B.around(points + outputs[..., 1:3] * size / 2, size), outputs[..., 0]


@torch.no_grad()
def assign(
    points: Tensor, stride: int, objects: Tensor, certainty: Tensor
) -> tuple[Tensor, Tensor]:
    """Each patch's object and its weight (B, K, P), from each range's `certainty` (B, K, G).

    The surer object wins, then the nearer.
    """
    reach, middle = (CORE * B.sides(objects)).clamp(min=0.6 * stride), B.centres(objects)
    across, down = (
        ((points[:, None, axis] - middle[:, None, :, axis]) / reach[:, None, :, axis]).abs()
        for axis in (0, 1)
    )
    distance = torch.maximum(across, down)  # (B, P, G)
    patches = (distance <= 1).sum(1).clamp(min=1)
    merit = (4 * certainty - 0.25 * patches.log()[:, None]).masked_fill(certainty <= 0, -1e4)
    best, owner = (merit[:, :, None] - 0.5 * distance.masked_fill(distance > 1, 1e4)[:, None]).max(
        -1
    )
    return owner, (best > -1e3) * B.picked(patches, owner.flatten(1)).view_as(owner) ** -0.5


def _distinct(boxes: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """(K, P) predictions in order of score, less near copies."""
    order = logits.argsort(dim=1, descending=True)[:, :BEFORE_NMS]
    boxes, logits = B.picked(boxes, order).flatten(0, 1), B.picked(logits, order).flatten()
    kept = nms(boxes, logits, 0.7)
    return boxes[kept], logits[kept]


def _best(boxes: Tensor, logits: Tensor, count: int) -> Tensor:
    """Exactly `count` boxes, repeated if there are too few."""
    boxes, logits = _distinct(boxes, logits)
    usable = logits.isfinite().sum().clamp(min=1)  # none once training has diverged
    return boxes[torch.arange(count, device=boxes.device) % usable]


def jittered(batch: Batch, boxes: Tensor, weights: Tensor, count: int) -> Tensor:
    """`count` noisy copies of boxes, drawn in proportion to `weights`."""
    total = weights.float().cumsum(1)
    drawn = torch.searchsorted(total, batch.uniform(count) * total[:, -1:]).clamp(
        max=boxes.shape[1] - 1
    )
    noise = batch.normal(count, 4) * batch.uniform(count, 1) * 0.2
    noise[..., 2:] *= 2
    return B.clipped(B.moved(B.picked(boxes, drawn), noise), batch.sizes)
