"""Which RoIs of a training batch get a loss, and against which labelled box."""

from dataclasses import dataclass

import torch
from torch import Tensor

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import CROWD, Batch

FOREGROUND_IOU, REGRESSION_IOU = 0.5, 0.4


@dataclass(frozen=True)
class Sampled:
    """All (B, N, ...)."""

    boxes: Tensor
    labels: Tensor  # a class index, or -1
    targets: Tensor  # the labelled box that each overlaps most
    near: Tensor  # 1 where that box is near enough to regress to
    counted: Tensor  # 0 for the filling of an image with too few RoIs


def in_crowd(boxes: Tensor, batch: Batch) -> Tensor:
    """A box within a crowd is neither one object nor background."""
    covered = B.inside(*B.cross(boxes, batch.boxes)) > 0.5
    return (covered & (batch.labels == CROWD)[:, None]).any(-1)


def jittered(batch: Batch, boxes: Tensor, weights: Tensor, count: int) -> Tensor:
    """`count` noisy copies of boxes, drawn in proportion to `weights`."""
    total = weights.float().cumsum(1)
    drawn = torch.searchsorted(total, batch.uniform(count) * total[:, -1:]).clamp(
        max=boxes.shape[1] - 1
    )
    noise = batch.normal(count, 4) * batch.uniform(count, 1) * 0.2
    noise[..., 2:] *= 2
    return B.clipped(B.moved(B.picked(boxes, drawn), noise), batch.sizes)


@torch.no_grad()
def sample_rois(proposals: Tensor, batch: Batch, count: int, foreground: float) -> Sampled:
    """Faster R-CNN's sampling for a whole batch at once. The labelled boxes are RoIs too."""
    real = batch.labels >= 0
    boxes = torch.cat([proposals, B.clipped(batch.boxes, batch.sizes)], 1)
    overlap, owner = (B.iou(*B.cross(boxes, batch.boxes)) * real[:, None]).max(-1)
    usable = torch.cat([B.area(proposals) > 1, real], 1)
    positive = usable & (overlap >= FOREGROUND_IOU)
    negative = usable & ~positive & ~in_crowd(boxes, batch)

    # Labelled boxes share one draw, so that the stream does not depend on the batch's padding.
    luck = batch.uniform(proposals.shape[1] + 1)
    spread = (luck[:, -1:] + 0.618 * torch.arange(real.shape[1], device=luck.device)) % 1
    luck = torch.cat([luck[:, :-1], spread], 1) + 1e-3
    place = (luck * positive).argsort(1, descending=True).argsort(1)
    priority = 3 * (positive & (place < count * foreground)) + luck * negative
    priority, chosen = priority.topk(min(count, priority.shape[1]))
    overlap, owner, counted = B.picked(overlap, chosen), B.picked(owner, chosen), priority > 0
    labels = torch.where(B.picked(positive, chosen) & counted, B.picked(batch.labels, owner), -1)
    near = ((overlap >= REGRESSION_IOU) & counted).float()
    return Sampled(
        B.picked(boxes, chosen), labels, B.picked(batch.boxes, owner), near, counted.float()
    )
