"""Before training: mark the unlabelled objects, so that they are not learned as background.

A scout is whatever boxes objects of any kind: the teacher, the shipped heads, or in a strict run
the judge of label-free regions.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import nms

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.backbones.teacher import Teacher, belief
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Sample
from detector.modeling.common.patches import parts
from detector.modeling.methods import find
from detector.modeling.quick.familiarity import appearance
from detector.modeling.quick.ipow import RegionIPOW
from detector.modeling.quick.judge import Judge
from detector.modeling.sight.ownership import Reach
from detector.settings.config import Config
from detector.training.examples import Example
from detector.training.shipped import shipped_heads
from owod_common.hardware import mixed_precision
from owod_common.processes import spread

Scout = Callable[[Sample], Tensor]  # gives a row of box and belief for each unlabelled object
MINED, LEAST_BELIEF = 24, 0.1
SCENERY_IMAGES, SCENERY_PATCHES = 150, 40
ALIKE, COMMON = 0.6, 0.04  # a cosine; and the share of the scenery at which belief is halved


def scout_for(
    model: nn.Module,
    config: Config,
    examples: Sequence[Example],
    encoder: Encoder,
    device: torch.device,
) -> Scout | None:
    """None for a model that learns nothing from unlabelled objects."""
    if not (judge := find(model, Judge)):
        return None
    heads = shipped_heads(config, encoder, device)
    return (
        by_heads(heads, scenery_of(examples, encoder).to(device))
        if heads
        else by_judge(judge, device)
    )


def _unlabelled(boxes: Tensor, beliefs: Tensor, labelled: Tensor, most: int = MINED) -> Tensor:
    taken = (B.iou(*B.cross(boxes, labelled)) > 0.4).any(1)
    rows = (~taken & (beliefs > LEAST_BELIEF)).nonzero()[:, 0]
    rows = rows[nms(boxes[rows], beliefs[rows], 0.4)[:most]]
    return torch.cat([boxes[rows], beliefs[rows, None]], 1).cpu()


def by_judge(judge: Judge, device: torch.device) -> Scout:
    """It cannot tell a part from an object, so nothing inside a labelled box counts."""

    @torch.no_grad()
    def scout(sample: Sample) -> Tensor:
        batch = Batch.of([sample], device)
        with mixed_precision(device):
            boxes, scores = judge(batch.inputs[0], batch.regions[0], batch.regions[0, :0])
        within = (B.inside(*B.cross(boxes, batch.boxes[0])) > 0.85).any(1)
        return _unlabelled(boxes, scores * ~within, batch.boxes[0], MINED // 2)

    return scout


def by_heads(heads: RegionIPOW, scenery: Tensor) -> Scout:
    """What looks like much of the photos' `scenery` is their background, whatever it would be in an
    everyday photo: the squares of a board, or the roofs of a town."""

    @torch.no_grad()
    def scout(sample: Sample) -> Tensor:
        batch = Batch.of([sample], scenery.device)
        with mixed_precision(scenery.device):
            boxes, beliefs = heads.objects(batch)
        share = (appearance(batch.inputs[0], boxes) @ scenery.T > ALIKE).float().mean(1)
        return _unlabelled(boxes, beliefs / (1 + (share / COMMON) ** 2), batch.boxes[0])

    return scout


def scenery_of(examples: Sequence[Example], encoder: Encoder) -> Tensor:
    """The unit tokens of patches that lie in no labelled box."""
    photos = [example for example in examples if not example.composed]
    tokens = [torch.zeros(1, encoder.token_width)]  # never empty
    generator = torch.Generator().manual_seed(0)
    for example in random.Random(0).sample(photos, min(SCENERY_IMAGES, len(photos))):
        sample = example.sample(encoder)
        outside = Reach(sample.inputs, sample.boxes).within().sum(0) == 0
        drawn = torch.randperm(len(outside), generator=generator)[:SCENERY_PATCHES]
        tokens.append(parts(sample.inputs)[..., 0, :].flatten(0, 1)[drawn[outside[drawn]]])
    return F.normalize(torch.cat(tokens).float(), dim=1)


def mine(scout: Scout, examples: Sequence[Example], encoder: Encoder) -> list[Example]:
    def mined(example: Example) -> np.ndarray:
        sample = example.sample(encoder)
        return (scout(sample) / torch.tensor([*sample.size, *sample.size, 1.0])).numpy()

    return _with(mined, examples)


def mine_by_teacher(teacher: Teacher, examples: Sequence[Example]) -> list[Example]:
    things = teacher.things()

    def mined(example: Example) -> np.ndarray:
        glance = teacher.survey(example.source)
        boxes = B.clipped(glance.boxes, torch.ones(2), 1e-3)
        # The root, because a doubtful box is still worth proposing.
        beliefs = belief(glance.scores(things).amax(1)).sqrt()
        return _unlabelled(boxes, beliefs, torch.from_numpy(example.boxes)).numpy()

    return _with(mined, examples)


def _with(mined: Callable[[Example], np.ndarray], examples: Sequence[Example]) -> list[Example]:
    found = spread(mined, examples, "finding unlabelled objects")
    return [replace(example, mined=boxes) for example, boxes in zip(examples, found)]
