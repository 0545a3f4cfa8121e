"""The `accurate` recipe: what the teacher says of an image, beside what the detector says.

How far it is believed is measured on held-out photos, so where it is blind it changes nothing.
Shapes: T of its boxes, N of ours, C known classes.
"""

import torch
from torch import Tensor, nn
from torchvision.ops import nms

from detector.modeling.backbones.teacher import TEXT_WIDTH, belief
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Glance
from detector.modeling.common.layers import in_fp32

THINGS = 256  # room for the texts of everyday things
KNOWN_BOXES, OTHER_BOXES = 24, 110
SAME_IOU = 0.6
BLEND = 1.6  # its share of a box, relative to its share of a score
LEAST = 0.02  # the teacher may doubt a box, but not rule it out


class SecondOpinion(nn.Module):
    classes: Tensor  # (C, text width)
    things: Tensor  # (THINGS, text width)
    trust: Tensor  # its share of a score

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("classes", torch.zeros(classes, TEXT_WIDTH))
        self.register_buffer("things", torch.zeros(THINGS, TEXT_WIDTH))
        self.register_buffer("trust", torch.tensor(0.25))

    @property
    def blend(self) -> Tensor:
        """Its share of a box's corners."""
        return BLEND * self.trust

    def ask_for(self, classes: Tensor, things: Tensor) -> None:
        self.classes.copy_(classes)
        self.things.copy_(things[torch.arange(THINGS) % len(things)])

    @in_fp32
    def forward(self, glance: Glance, size: Tensor) -> tuple[Tensor, Tensor]:
        """Its distinct boxes in pixels, those of known classes first, and their scores (T, C + 1):
        for each class, and for being anything at all."""
        boxes, known = B.clipped(glance.boxes * B.twice(size), size), glance.scores(self.classes)
        anything = torch.maximum(glance.scores(self.things).amax(1), known.amax(1))
        rows = torch.cat(
            [nms(boxes, known.amax(1), 0.7)[:KNOWN_BOXES], nms(boxes, anything, 0.6)[:OTHER_BOXES]]
        )
        return boxes[rows], belief(torch.cat([known, anything[:, None]], 1)[rows])

    @in_fp32
    def on(self, ours: Tensor, theirs: Tensor, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Our boxes drawn towards the teacher's on the same objects, and its scores for them."""
        iou = B.iou(*B.cross(ours, theirs))
        nearness = ((iou - 0.3) / 0.4).clamp(0, 1)
        merit, twin = (iou * (iou > SAME_IOU) * scores[:, -1].sqrt()).max(1)
        boxes = ours.lerp(theirs[twin], self.blend * (merit > 0)[:, None])
        return boxes, (nearness[..., None] * scores).amax(1).clamp(min=LEAST)

    def factor(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """What turns our score into the weighted geometric mean of both."""
        return (theirs / ours.clamp(min=1e-9)) ** self.trust
