"""What a run remembers of its training photos, so that it can be taught without them.

A box is remembered as two mean tokens, which say what kind of thing it holds and hold no picture.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.patches import PATCH, parts
from detector.modeling.common.pooling import average_pool

PER_CLASS, OTHERS = 32, 800
RING = 1.5  # of a box's sides


def surroundings(features: Tensor, boxes: Tensor) -> Tensor:
    """The unit mean token (N, width) of a ring round each box. A part's ring is its own object."""
    tokens = parts(features)[None, ..., 0, :]
    inner, outer = (
        average_pool(tokens, B.around(B.centres(boxes), k * B.sides(boxes))[None] / PATCH, 1)
        for k in (1, RING)
    )
    ring = (RING**2 * outer.float() - inner.float())[0, :, 0]
    # A box that fills the picture has no ring.
    return ring / torch.maximum(ring.norm(dim=1), 0.2 * inner[0, :, 0].float().norm(dim=1))[:, None]


class Memory(nn.Module):
    """Each row is a box's `appearance` and its `surroundings`; unused rows are zero."""

    objects: Tensor  # (classes, PER_CLASS, 2, width)
    others: Tensor  # (OTHERS, 2, width) regions that were drawn at random

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("objects", torch.zeros(classes, PER_CLASS, 2, width, dtype=torch.half))
        self.register_buffer("others", torch.zeros(OTHERS, 2, width, dtype=torch.half))

    def rows(self) -> tuple[Tensor, Tensor]:
        """The remembered objects and their classes."""
        used = self.objects[:, :, 0].any(-1)
        return self.objects[used].float(), used.nonzero()[:, 0]

    def regions(self) -> Tensor:
        return self.others[self.others[:, 0].any(-1)].float()

    def add(self, label: int, rows: Tensor) -> None:
        """Where there is no room for all, earlier and new rows are thinned out alike."""
        own, labels = self.rows()
        self.objects[label] = _thinned(torch.cat([own[labels == label], rows.to(own)]), PER_CLASS)

    def add_regions(self, rows: Tensor) -> None:
        self.others[:] = _thinned(torch.cat([self.regions(), rows.to(self.others.device)]), OTHERS)


def _thinned(rows: Tensor, count: int) -> Tensor:
    kept = rows[torch.linspace(0, len(rows) - 1, min(count, len(rows))).round().long()]
    return F.pad(kept, (0, 0, 0, 0, 0, count - len(kept)))
