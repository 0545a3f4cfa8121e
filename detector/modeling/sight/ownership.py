"""Which patches of a box belong to its object, and not to a neighbour or to the background.

It knows no classes: a box's layout makes a query, and patches that answer it are the object's.
Shapes: N boxes, P patches.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.layers import Readout
from detector.modeling.common.patches import PATCH, parts
from detector.modeling.common.pooling import average_pool

WIDTH = 48
BINS = 5  # three across the box, and one of surroundings on each side
SURE = 0.7  # of a box's best answer; from here up a patch is wholly the object's


def offsets(features: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """For each box and patch (N, P): the larger of the offsets from the box's centre along the two
    axes, where 1 is the edge, and the squared distance. Every box holds at least one patch."""
    middle, reach = B.centres(boxes) / PATCH, (B.sides(boxes) / PATCH / 2 + 0.25).clamp(min=0.51)
    across, down = (
        (torch.arange(length, device=boxes.device) + 0.5 - middle[:, axis, None])
        / reach[:, axis, None]
        for axis, length in enumerate((features.shape[1], features.shape[0]))
    )
    across, down = across.abs()[:, None], down.abs()[:, :, None]
    return torch.maximum(across, down).flatten(1), (across.square() + down.square()).flatten(1)


def centrality(extent: Tensor, distance: Tensor) -> Tensor:
    """1 at a box's centre, falling towards its edge, and 0 outside."""
    return (extent < 1) * (-1.5 * distance.clamp(max=2)).exp()


class Ownership(nn.Module):
    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * token_width, WIDTH)
        self.query = nn.Sequential(
            nn.Linear((BINS**2 + 1) * WIDTH, 256), nn.GELU(), Readout(256, WIDTH + 2, std=0.02)
        )

    def logits(self, features: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """(N, P), and the extent of `offsets`."""
        grid = F.layer_norm(self.embed(parts(features)[..., :2, :].flatten(2)).float(), [WIDTH])
        patches, (extent, distance) = grid.flatten(0, 1), offsets(features, boxes)
        weights = centrality(extent, distance)
        core = weights @ patches / weights.sum(1, keepdim=True).clamp(min=1e-6)
        view = B.around(B.centres(boxes), B.sides(boxes) * BINS / (BINS - 2)) / PATCH
        layout = average_pool(grid[None], view[None], BINS)[0].flatten(1)
        query, bias, falloff = self.query(torch.cat([layout, core], 1)).split([WIDTH, 1, 1], 1)
        answers = (core + query) @ patches.T / WIDTH**0.5
        return answers + bias - (1 + falloff) * distance.clamp(max=2), extent

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """(N, P) from 0 to 1. Some patch is always the object's: the box says that there is one."""
        logits, extent = self.logits(features, boxes)
        owned = logits.sigmoid() * (extent < 1)
        return (owned / (SURE * owned.amax(1, keepdim=True)).clamp(min=1e-6)).clamp(max=1)
