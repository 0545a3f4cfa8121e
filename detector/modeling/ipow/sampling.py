"""Which RoIs of a training batch get a loss, and against which labelled box."""

from dataclasses import dataclass

import torch
from torch import Tensor

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch

FOREGROUND_IOU = 0.5


@dataclass(frozen=True)
class Sampled:
    """All (B, N, ...)."""

    boxes: Tensor
    labels: Tensor  # a class index, or -1
    targets: Tensor  # the labelled box that each overlaps most
    overlap: Tensor  # the IoU with that box
    counted: Tensor  # 0 for the filling of an image with too few RoIs

    @property
    def background(self) -> Tensor:
        return self.counted * (self.labels < 0)


@torch.no_grad()
def sample_rois(proposals: Tensor, batch: Batch, count: int, foreground: float) -> Sampled:
    """Faster R-CNN's sampling for a whole batch at once. The labelled boxes are RoIs too."""
    real = batch.labels >= 0
    boxes = torch.cat([proposals, B.clipped(batch.boxes, batch.sizes)], 1)
    overlap, owner = (B.iou(*B.cross(boxes, batch.boxes)) * real[:, None]).max(-1)
    usable = torch.cat([B.area(proposals) > 1, real], 1)
    positive = usable & (overlap >= FOREGROUND_IOU)
    negative = usable & ~positive & ~batch.in_crowd(boxes)

    # Labelled boxes share one draw, so that the stream does not depend on the batch's padding.
    luck = batch.uniform(proposals.shape[1] + 1)
    spread = (luck[:, -1:] + 0.618 * torch.arange(real.shape[1], device=luck.device)) % 1
    luck = torch.cat([luck[:, :-1], spread], 1) + 1e-3
    place = (luck * positive).argsort(1, descending=True).argsort(1)
    priority = 3 * (positive & (place < count * foreground)) + luck * negative
    priority, chosen = priority.topk(min(count, priority.shape[1]))
    overlap, owner, counted = B.picked(overlap, chosen), B.picked(owner, chosen), priority > 0
    labels = torch.where(B.picked(positive, chosen) & counted, B.picked(batch.labels, owner), -1)
    return Sampled(
        B.picked(boxes, chosen), labels, B.picked(batch.boxes, owner), overlap, counted.float()
    )
