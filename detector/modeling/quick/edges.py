"""A second, close look at a box, which moves each side to where its object ends.

It knows no classes. Every cell of a grid round the box votes for each side's place, so a side can
follow the one cell that holds a tail or a hand.
Shapes: N boxes. Inside, lengths are in patches.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.layers import Readout
from detector.modeling.common.patches import PARTS, PATCH
from detector.modeling.common.pooling import average_pool

GRID, VIEW = 12, 1.5  # cells along each side, over this many times the box
WIDTH, ALIKE, FINE = 64, 48, 16  # channels: of a cell, of its likeness, and of a quarter patch
DILATIONS = (1, 2, 1)
NEARNESS = 8.0  # how much a vote prefers the side where it is


class Edges(nn.Module):
    cells: Tensor  # (GRID², 4) each cell's x, y, x, y as fractions of the view
    fitted: Tensor

    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(PARTS * token_width + 1, WIDTH + ALIKE + 4 * FINE)
        self.embed.weight.data *= 0.7
        self.mix = nn.Linear(ALIKE + FINE + 3, WIDTH)
        self.position = nn.Parameter(torch.zeros(GRID, GRID, WIDTH))
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in DILATIONS)
        self.convs = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=d, dilation=d) for d in DILATIONS
        )
        self.votes = Readout(WIDTH, 8, std=0.03)
        self.grade = nn.Sequential(nn.Linear(9 * WIDTH + 8, 64), nn.ReLU(), Readout(64, 1))
        ticks = (torch.arange(GRID) + 0.5) / GRID
        cells = B.twice(torch.cartesian_prod(ticks, ticks).flip(1))
        self.register_buffer("cells", cells, persistent=False)
        self.register_buffer("fitted", torch.tensor(False))
        self.requires_grad_(False)  # fitted apart from the detector's training

    def maps(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """One image's patches, marked as inside it, and their quarters."""
        coarse, fine = self.embed(features).split([WIDTH + ALIKE, 4 * FINE], -1)
        rows, columns = features.shape[:2]
        fine = fine.reshape(rows, columns, 2, 2, FINE).transpose(1, 2)
        return F.pad(coarse, (0, 1), value=1)[None], fine.reshape(1, 2 * rows, 2 * columns, FINE)

    def forward(self, maps: tuple[Tensor, Tensor], boxes: Tensor) -> tuple[Tensor, Tensor]:
        """The moved boxes in pixels, and the logits of their expected IoU with the object."""
        size = B.sides(boxes) / PATCH
        view = B.around(B.centres(boxes) / PATCH, VIEW * size)
        coarse, fine = (
            average_pool(level, scale * view[None], GRID).reshape(-1, GRID, GRID, level.shape[3])
            for scale, level in enumerate(maps, 1)
        )
        own, alike, inside = coarse.split([WIDTH, ALIKE, 1], -1)
        core = alike[:, GRID // 3 : -GRID // 3, GRID // 3 : -GRID // 3].mean((1, 2), keepdim=True)
        scale = (size.log() / 2 - 1)[:, None, None].expand(-1, GRID, GRID, -1).to(own.dtype)
        hidden = self.mix(torch.cat([alike * core, fine, inside, scale], -1))
        hidden = hidden + own + self.position.to(own.dtype)
        for norm, conv in zip(self.norms, self.convs):
            hidden = hidden + conv(F.relu(norm(hidden)).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

        logits, shifts = self.votes(hidden).flatten(1, 2).split(4, -1)
        start = 0.5 + self.cells.new_tensor([-0.5, -0.5, 0.5, 0.5]) / VIEW
        weights = (logits - NEARNESS * (self.cells - start).abs()).softmax(1)
        places = self.cells + shifts / GRID
        sides = (weights * places).sum(1)
        doubt = (weights * (places - sides[:, None]).abs()).sum(1)
        layout = F.avg_pool2d(F.relu(hidden).permute(0, 3, 1, 2), GRID // 3).flatten(1)
        signs = 8 * torch.cat([doubt, (sides - start).abs()], 1).detach()
        fit = self.grade(torch.cat([layout, signs.to(layout.dtype)], 1))[:, 0]
        return PATCH * (B.twice(view[:, :2]) + sides * B.twice(B.sides(view))), fit

    def loss(self, features: Tensor, boxes: Tensor, targets: Tensor) -> Tensor:
        """(N,). The logarithm keeps pressing on sides that are already nearly right."""
        moved, fit = self(self.maps(features), boxes)
        errors = (moved - targets).abs() / (B.twice(B.sides(targets)) + PATCH / 2)
        moved = B.clipped(moved, PATCH * boxes.new_tensor(features.shape[1::-1]))
        graded = F.binary_cross_entropy_with_logits(
            fit, B.iou(moved.detach(), targets), reduction="none"
        )
        return 0.15 * (errors + 0.02).log().mean(1) + 1 - B.giou(moved, targets) + graded
