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


class Reach:
    """Where each patch lies in each box. Every box holds at least one patch.

    All of it is a product of what holds across and what holds down, which is far less work.
    """

    def __init__(self, features: Tensor, boxes: Tensor) -> None:
        middle, half = B.centres(boxes) / PATCH, (B.sides(boxes) / PATCH / 2 + 0.25).clamp(min=0.51)
        across, down = (
            (torch.arange(length, device=boxes.device) + 0.5 - middle[:, axis, None])
            / half[:, axis, None]
            for axis, length in enumerate((features.shape[1], features.shape[0]))
        )
        self._across, self._down = across.square()[:, None], down.square()[:, :, None]

    def within(self, extent: float = 1) -> Tensor:
        """(N, P): 1 inside the box, widened by `extent`."""
        return ((self._across < extent**2).float() * (self._down < extent**2).float()).flatten(1)

    def distance(self) -> Tensor:
        """(N, P): squared, from the centre, where an edge is at 1; no more than a corner's."""
        return (self._across + self._down).flatten(1).clamp(max=2)

    def centrality(self) -> Tensor:
        """(N, P): 1 at the centre, falling towards the edge, and 0 outside."""
        across, down = ((s < 1) * (-1.5 * s.clamp(max=1)).exp() for s in (self._across, self._down))
        return (across * down).flatten(1)


class Ownership(nn.Module):
    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(2 * token_width, WIDTH)
        self.query = nn.Sequential(
            nn.Linear((BINS**2 + 1) * WIDTH, 256), nn.GELU(), Readout(256, WIDTH + 2, std=0.02)
        )

    def logits(self, features: Tensor, boxes: Tensor) -> tuple[Tensor, Reach]:
        grid = F.layer_norm(self.embed(parts(features)[..., :2, :].flatten(2)).float(), [WIDTH])
        patches, reach = grid.flatten(0, 1), Reach(features, boxes)
        weights = reach.centrality()
        core = weights @ patches / weights.sum(1, keepdim=True).clamp(min=1e-6)
        view = B.around(B.centres(boxes), B.sides(boxes) * BINS / (BINS - 2)) / PATCH
        layout = average_pool(grid[None], view[None], BINS)[0].flatten(1)
        query, bias, falloff = self.query(torch.cat([layout, core], 1)).split([WIDTH, 1, 1], 1)
        answers = (core + query) / WIDTH**0.5 @ patches.T
        return torch.addcmul(answers.float() + bias, -1 - falloff, reach.distance()), reach

    def forward(self, features: Tensor, boxes: Tensor) -> Tensor:
        """(N, P) from 0 to 1. Some patch is always the object's: the box says that there is one."""
        logits, reach = self.logits(features, boxes)
        owned = logits.sigmoid() * reach.within()
        return (owned / (SURE * owned.amax(1, keepdim=True)).clamp(min=1e-6)).clamp(max=1)
