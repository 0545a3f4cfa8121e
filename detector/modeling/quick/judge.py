"""A class-blind judge of boxes.

It never sees what a patch shows, only how alike patches are inside and around a box. So what it
learns from the known classes holds for the others, and their unlabelled objects cannot teach it
that they are background.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.layers import Readout
from detector.modeling.common.patches import PATCH, parts
from detector.modeling.common.pooling import bin_weights

BINS = 9  # seven across the box, and one of surroundings on each side
OWN_MAPS, COMMON_MAPS = 4, 4
STEP = 0.2  # the unit of the judge's corrections, relative to the box


def fit_quality(iou: Tensor) -> Tensor:
    """0 for a box that misses its object, up to 1 for a tight one."""
    return ((iou - 0.3) / 0.5).clamp(0, 1)


class Likeness:
    """One image's patches, from frozen features (height, width, channels). Boxes are in cells."""

    def __init__(self, features: Tensor) -> None:
        self.height, self.width = features.shape[:2]
        both = parts(features)[..., :2, :].flatten(0, 1).float().transpose(0, 1)
        both = F.normalize(both - both.mean(1, keepdim=True), dim=-1)
        self.patches = both.to(features.dtype)  # (tokens and keys, patches, width)
        grid = both[0].reshape(self.height, self.width, -1)
        across = F.pad(1 - (grid[:, 2:] * grid[:, :-2]).sum(-1), (1, 1))
        down = F.pad(1 - (grid[2:] * grid[:-2]).sum(-1), (0, 0, 1, 1))
        saliency = features[..., -1].float()
        self.common = torch.stack([torch.ones_like(saliency), across, down, saliency])

    def describe(self, boxes: Tensor) -> Tensor:
        """For each box, maps of likeness to its centre and to its inside, seen through the box."""
        size = B.sides(boxes)
        view = B.around(B.centres(boxes), size * BINS / (BINS - 2))
        rows = bin_weights(view[:, 1], view[:, 3], BINS, self.height)
        columns = bin_weights(view[:, 0], view[:, 2], BINS, self.width)

        def window(margin: int) -> Tensor:
            down, across = (axis[:, margin : BINS - margin].mean(1) for axis in (rows, columns))
            return (down[:, :, None] * across[:, None]).flatten(1)

        inside = window(1)
        queries = torch.cat([window(3), inside - window(0)]).to(self.patches.dtype)
        own = [F.normalize(queries @ patches, dim=-1) @ patches.T for patches in self.patches]
        maps = (
            torch.cat(own).reshape(OWN_MAPS, -1, self.height * self.width).transpose(0, 1).float()
        )
        alike = maps.relu().square()
        # How much of what resembles the box lies in it: little for a part or a piece of a wall.
        contained = (
            (alike * inside[:, None]).sum(-1) * B.area(boxes)[:, None] / (alike.sum(-1) + 1e-3)
        )
        maps = maps.reshape(-1, OWN_MAPS, self.height, self.width)
        maps = torch.cat([maps, self.common.expand(maps.shape[0], -1, -1, -1)], 1)
        strips = (maps.flatten(1, 2) @ columns.transpose(1, 2)).reshape(
            -1, OWN_MAPS + COMMON_MAPS, self.height, BINS
        )
        seen = rows @ strips.transpose(1, 2).flatten(2)
        return torch.cat([seen.flatten(1).float(), contained, size.log() / 2 - 1], 1)


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        width = (OWN_MAPS + COMMON_MAPS) * BINS**2 + OWN_MAPS + 2
        self.layers = nn.Sequential(
            nn.Linear(width, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), Readout(256, 5)
        )
        self.requires_grad_(False)  # fitted before the detector, which then learns from it

    def forward(self, features: Tensor, regions: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """`others` as they are and `regions` corrected, with the score of each. In pixels."""
        likeness = Likeness(features)
        size = torch.stack([torch.as_tensor(n) for n in (likeness.width, likeness.height)]).to(
            regions
        )
        cells = regions / PATCH
        cells = B.clipped(corrected(cells, self.layers(likeness.describe(cells))), size, 0.5)
        cells = torch.cat([others / PATCH, cells])
        verdict = self.layers(likeness.describe(cells))
        again = B.clipped(corrected(cells, verdict), size, 0.5)[others.shape[0] :]
        return torch.cat([others, again * PATCH]), verdict[:, 0].sigmoid()

    def loss(self, descriptions: Tensor, iou: Tensor, corrections: Tensor) -> Tensor:
        verdict = self.layers(descriptions)
        # A box far from every label may well be on an unlabelled object, so it counts for little.
        weights = torch.where(iou > 0.1, 1.0, 0.1)
        score = F.binary_cross_entropy_with_logits(verdict[:, 0], fit_quality(iou), weights)
        return score + ((verdict[:, 1:] - corrections).abs().mean(1) * (iou > 0.35)).mean()


def corrected(boxes: Tensor, verdict: Tensor) -> Tensor:
    return boxes + verdict[:, 1:] * STEP * B.twice(B.sides(boxes))


def corrections_to(boxes: Tensor, targets: Tensor) -> Tensor:
    return (targets - boxes) / (STEP * B.twice(B.sides(boxes)))
