"""The `quick` recipe's learned proposals: each patch predicts the box of its object."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from detector.modeling import boxes as B
from detector.modeling.batch import Batch
from detector.modeling.layers import Readout, image_mean
from detector.modeling.pooling import Pyramid

CORE = 0.3  # patches this near an object's centre, relative to its size, learn its box
BEFORE_NMS = 400


class DenseProposals(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(channels, 128)
        self.readout = Readout(128, 5, std=0.01)
        self.readout.bias.data[0] = -3.0

    def forward(
        self, pyramid: Pyramid, batch: Batch, count: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The proposals (B, count, 4) for known objects, and in training the losses."""
        return self.propose(pyramid, batch, count, batch.boxes, (batch.labels >= 0).float())

    def propose(
        self, pyramid: Pyramid, batch: Batch, count: int, objects: Tensor, certainty: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The same for any `objects` (B, G, 4), each believed with a `certainty` from 0 to 1."""
        level, stride = pyramid.levels[0], pyramid.strides[0]
        rows, columns = (torch.arange(n, device=level.device) for n in level.shape[1:3])
        points = (
            torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1).flatten(0, 1) + 0.5
        ) * stride
        outputs = self.readout(F.relu(self.hidden(level.flatten(1, 2))))  # (B, patches, 5)
        size = outputs[..., 3:].clamp(-B.MAX_GROWTH, B.MAX_GROWTH).exp() * (6 * stride)
        boxes = B.around(points + outputs[..., 1:3] * size / 2, size)
        inside = (points < batch.sizes).all(-1)
        logits = outputs[..., 0]
        fixed = B.clipped(boxes.detach(), batch.sizes)
        if not self.training:
            return _distinct(fixed[0], logits[0])[None, :count], {}

        proposals = torch.stack([_best(*own, count) for own in zip(fixed, logits.detach(), inside)])
        owner, weight = assign(points, stride, objects, certainty)
        targets, sure = B.picked(objects, owner), B.picked(certainty, owner) * (weight > 0) * inside
        weight = weight * sure**2
        quality = sure * (0.25 + 0.75 * B.iou(boxes.detach(), targets))
        focus = (logits.sigmoid() - quality) ** 2  # quality focal loss
        errors = F.binary_cross_entropy_with_logits(logits, quality, reduction="none") * focus
        # Small objects own few patches, so each of those counts for more.
        errors = errors * inside * (1 + 4 * weight)
        return proposals, {
            "proposal_score": (errors.sum(1) / (sure.sum(1) + 20)).mean() * 2,
            "proposal_box": 2 * image_mean(1 - B.giou(boxes, targets), weight),
        }


@torch.no_grad()
def assign(
    points: Tensor, stride: int, objects: Tensor, certainty: Tensor
) -> tuple[Tensor, Tensor]:
    """Each patch's object and its weight (B, patches). The surer object wins, then the nearer."""
    reach = (CORE * B.sides(objects)).clamp(min=0.6 * stride)[:, None]  # (B, 1, G, 2)
    offset = ((points[:, None] - B.centres(objects)[:, None]) / reach).abs()
    distance = torch.maximum(offset[..., 0], offset[..., 1])
    claims = (distance <= 1) & (certainty[:, None] > 0)  # (B, patches, G)
    patches = claims.sum(1, keepdim=True).clamp(min=1)
    merit = 4 * certainty[:, None] - 0.5 * distance - 0.25 * patches.log()
    owner = merit.masked_fill(~claims, -1e4).argmax(-1)
    return owner, claims.any(-1) * B.picked(patches[:, 0], owner) ** -0.5


def _distinct(boxes: Tensor, scores: Tensor) -> Tensor:
    order = scores.argsort(descending=True)[:BEFORE_NMS]
    return boxes[order][nms(boxes[order], scores[order], 0.7)]


def _best(boxes: Tensor, scores: Tensor, inside: Tensor, count: int) -> Tensor:
    """Exactly `count` boxes, repeated if there are too few."""
    kept = _distinct(boxes[inside], scores[inside])
    return kept[torch.arange(count, device=kept.device) % len(kept)]
