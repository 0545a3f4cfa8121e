"""Fitting the edge refiner, on noisy copies of boxes that are known to be right."""

from collections.abc import Sequence

import torch
from torch import Tensor

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.patches import PATCH
from detector.modeling.quick.edges import Edges
from detector.training.descent import descend
from detector.training.examples import Example

IMAGES, COPIES, MOST_BOXES = 3, 3, 10  # in a step; of each box; of each image
NOISE, DROPOUT = 0.2, 0.1
SURE = 0.7  # an unlabelled object's box is learned from this belief up
RATE, LATER_RATE, LATER_STEPS = 2e-3, 3e-4, 300


def fit_edges(edges: Edges, examples: Sequence[Example], encoder: Encoder, steps: int) -> None:
    """A refiner that has been fitted before only needs to learn how these boxes are drawn."""
    usable, device = [e for e in examples if (e.labels >= 0).any()], edges.position.device

    def one_image(index: int) -> Tensor:
        sample = usable[index].sample(encoder)
        mined = sample.mined[sample.mined[:, 4] >= SURE, :4]
        targets = torch.cat([sample.boxes[sample.labels >= 0], mined])
        merit = (B.area(targets).sqrt() / (2 * PATCH)).clamp(1e-3, 1)  # specks teach little
        targets = targets[merit.multinomial(min(MOST_BOXES, COPIES * len(targets)), True)]
        noise = torch.randn(len(targets), 4) * (0.02 + NOISE * torch.rand(len(targets), 1))
        boxes = targets + noise * B.twice(B.sides(targets))
        boxes = B.clipped(boxes, torch.tensor(sample.size), PATCH / 4)
        kept = (torch.rand(sample.inputs.shape[2]) > DROPOUT) / (1 - DROPOUT)
        features = sample.inputs.to(device) * kept.to(device, sample.inputs.dtype)
        return edges.loss(features, boxes.to(device), targets.to(device)).mean()

    def loss() -> Tensor:
        return torch.stack(list(map(one_image, torch.randint(len(usable), (IMAGES,))))).mean()

    steps, rate = min(steps, 4 * len(usable)), RATE
    if edges.fitted:
        steps, rate = min(steps // 6, LATER_STEPS), LATER_RATE
    descend(edges.parameters(), loss, steps, rate, "box edges")
    edges.fitted.fill_(True)
