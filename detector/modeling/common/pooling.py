"""RoI pooling on channels-last maps. Both forms give (B, N, size * size, channels)."""

from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.common import boxes as B

POOLED_LEVELS = 4  # the FPN's fifth level is for the RPN alone


@dataclass(frozen=True)
class Pyramid:
    levels: list[Tensor]  # each (B, height, width, channels)
    strides: list[int]
    margin: float = 1  # boxes are widened by this before pooling

    def mapped(self, layer: torch.nn.Module) -> "Pyramid":
        """With a 1×1 convolution applied. It commutes with pooling and is cheaper before it."""
        levels = [layer(level) for level in self.levels[:POOLED_LEVELS]]
        return replace(self, levels=levels, strides=self.strides[:POOLED_LEVELS])

    @cached_property
    def table(self) -> Tensor:
        """All positions of all levels: (B, positions, channels)."""
        return torch.cat([level.flatten(1, 2) for level in self.levels], 1)

    @cached_property
    def layout(self) -> Tensor:
        """For each level: its first row in `table`, its width, its height and its stride."""
        rows, start = [], 0
        for level, stride in zip(self.levels, self.strides):
            rows.append([start, level.shape[2], level.shape[1], stride])
            start += level.shape[1] * level.shape[2]
        return torch.tensor(rows).to(self.levels[0].device, non_blocking=True)

    @cached_property
    def _rows(self) -> Tensor:
        rows = self.table.flatten(0, 1)
        return rows.float() if rows.requires_grad else rows  # gradients of many bins add up in it

    def pool(self, boxes: Tensor, size: int) -> Tensor:
        if self.margin != 1:
            boxes = B.around(B.centres(boxes), B.sides(boxes) * self.margin)
        if len(self.levels) == 1:
            return average_pool(self.levels[0], boxes / self.strides[0], size)
        return self.roi_align(boxes, size) if boxes.is_cuda else self.gathered(boxes, size)

    def roi_align(self, boxes: Tensor, size: int) -> Tensor:
        from detectron2.modeling.poolers import ROIPooler  # the quick recipe does without
        from detectron2.structures import Boxes

        scales = [1 / stride for stride in self.strides[:POOLED_LEVELS]]
        maps = [level.permute(0, 3, 1, 2).float() for level in self.levels[:POOLED_LEVELS]]
        pooled = ROIPooler(size, scales, 2, "ROIAlignV2")(maps, [Boxes(own) for own in boxes])
        return pooled.flatten(2).mT.unflatten(0, boxes.shape[:2])

    def gathered(self, boxes: Tensor, size: int) -> Tensor:
        """RoIAlign as weighted sums of table rows; on a CPU this is many times faster."""
        level = (
            (2 + torch.log2(B.area(boxes).sqrt() / 224 + 1e-8)).floor().clamp(0, POOLED_LEVELS - 1)
        )
        # A box that is not a number reads valid rows with NaN weights, so the loss shows it.
        start, width, height, stride = self.layout[level.nan_to_num().long()].unbind(-1)  # (B, N)
        start = start + torch.arange(len(boxes))[:, None] * self.table.shape[1]
        x, x_weight = _taps(boxes[..., 0] / stride, boxes[..., 2] / stride, size, width)
        y, y_weight = _taps(boxes[..., 1] / stride, boxes[..., 3] / stride, size, height)
        y = start[..., None, None] + y * width[..., None, None]
        rows = (y[:, :, :, None, :, None] + x[:, :, None, :, None, :]).reshape(-1, 16)
        weights = (y_weight[:, :, :, None, :, None] * x_weight[:, :, None, :, None, :]).reshape(
            -1, 16
        )
        weights = weights.to(self._rows.dtype)
        pooled = F.embedding_bag(rows, self._rows, per_sample_weights=weights, mode="sum")
        return pooled.view(*boxes.shape[:2], size * size, -1).to(self.table.dtype)


def _taps(low: Tensor, high: Tensor, bins: int, length: Tensor) -> tuple[Tensor, Tensor]:
    """The cells and weights of two bilinear samples in each bin: both (B, N, bins, 4)."""
    steps = (torch.arange(2 * bins) + 0.5) / (2 * bins)
    last = (length - 1)[..., None]
    points = torch.minimum(
        (low[..., None] + (high - low)[..., None] * steps - 0.5).clamp(min=0), last
    )
    left = points.nan_to_num().long()
    cells = torch.stack([left, torch.minimum(left + 1, last)], -1)
    weights = torch.stack([1 - (points - left), points - left], -1) / 2
    return cells.view(*low.shape, bins, 4), weights.view(*low.shape, bins, 4)


def bin_weights(low: Tensor, high: Tensor, bins: int, length: int) -> Tensor:
    """Each cell's share in a bin's mean of the interpolated row: (..., bins, length)."""
    step = ((high - low) / bins).unsqueeze(-1)
    edges = low.unsqueeze(-1) + step * torch.arange(bins + 1, device=low.device)
    reach = (edges.unsqueeze(-1) - 0.5 - torch.arange(length, device=low.device)).clamp(-1, 1)
    integral = reach - reach * reach.abs() / 2
    return (integral[..., 1:, :] - integral[..., :-1, :]) / step.unsqueeze(-1)


def average_pool(level: Tensor, boxes: Tensor, size: int) -> Tensor:
    """Exact bin averages as two matrix products. Boxes are in cells; outside the map is zero."""
    rows = bin_weights(boxes[..., 1], boxes[..., 3], size, level.shape[1]).to(level.dtype)
    columns = bin_weights(boxes[..., 0], boxes[..., 2], size, level.shape[2]).to(level.dtype)
    batch, channels = level.shape[0], level.shape[3]
    strips = rows.flatten(1, 2) @ level.flatten(2)  # (B, N * size, width * channels)
    strips = strips.reshape(batch, boxes.shape[1], size, -1, channels)
    return (columns.unsqueeze(2) @ strips).reshape(batch, boxes.shape[1], size * size, channels)
