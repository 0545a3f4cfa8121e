"""Before training: fit the class-blind judge, and let it mark the unlabelled objects."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import nms

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Sample
from detector.modeling.common.patches import PATCH
from detector.modeling.quick.dense import jittered
from detector.modeling.quick.judge import Judge, Likeness, corrections_to
from detector.training.examples import Example
from owod_common.hardware import mixed_precision
from owod_common.processes import spread

FIT_IMAGES, FIT_EPOCHS, FIT_BATCH = 600, 4, 512
MINED, LEAST_SCORE = 12, 0.1


def fit_judge(
    judge: Judge, examples: Sequence[Example], encoder: Encoder, device: torch.device, seed: int
) -> None:
    chance = random.Random(seed)
    labelled = [example for example in examples if (example.labels >= 0).any()]
    rows = []
    for example in chance.sample(labelled, min(FIT_IMAGES, len(labelled))):
        batch = Batch.of([example.sample(encoder, chance.getrandbits(62))], device)
        real = batch.labels >= 0
        boxes = torch.cat([batch.regions, jittered(batch, batch.boxes, real, 48)], 1)[0] / PATCH
        truth = batch.boxes[real] / PATCH
        iou, nearest = B.iou(*B.cross(boxes, truth)).max(1)
        with mixed_precision(device):
            described = Likeness(batch.inputs[0]).describe(boxes).to(batch.inputs.dtype)
        rows.append((described, iou, corrections_to(boxes, truth[nearest])))
    columns = [torch.cat(column) for column in zip(*rows)]

    steps = max(20, FIT_EPOCHS * len(columns[0]) // FIT_BATCH)
    optimizer = torch.optim.AdamW(
        judge.requires_grad_(True).parameters(), weight_decay=0.1, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=steps)
    for picks in torch.randint(
        len(columns[0]), (steps, FIT_BATCH), generator=torch.Generator().manual_seed(seed)
    ):
        with mixed_precision(device):
            loss = judge.loss(*(column[picks] for column in columns))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    judge.requires_grad_(False)


@torch.no_grad()
def unlabelled_objects(judge: Judge, sample: Sample, device: torch.device) -> Tensor:
    """The judge's best boxes that are no labelled object or part of one, with their scores."""
    batch = Batch.of([sample], device)
    with mixed_precision(device):
        boxes, scores = judge(batch.inputs[0], batch.regions[0], batch.regions[0, :0])
    own, truth = B.cross(boxes, batch.boxes[0])
    taken = ((B.iou(own, truth) > 0.4) | (B.inside(own, truth) > 0.85)).any(1)
    rows = (~taken & (scores > LEAST_SCORE)).nonzero()[:, 0]
    rows = rows[nms(boxes[rows], scores[rows], 0.4)[:MINED]]
    return torch.cat([boxes[rows], scores[rows, None]], 1).cpu()


def mine(
    judge: Judge, examples: Sequence[Example], encoder: Encoder, device: torch.device
) -> list[Example]:
    """The examples, each with the judge's best boxes that are no labelled object or part of one."""

    def mined(example: Example) -> np.ndarray:
        sample = example.sample(encoder)
        scale = torch.tensor([*sample.size, *sample.size, 1.0])
        return (unlabelled_objects(judge, sample, device) / scale).numpy()

    found = spread(mined, examples, "finding unlabelled objects")
    return [replace(example, mined=boxes) for example, boxes in zip(examples, found)]
