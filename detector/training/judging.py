"""Fitting the class-blind judge to the labelled boxes."""

import random
from collections.abc import Sequence

import torch

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch
from detector.modeling.common.patches import PATCH
from detector.modeling.quick.dense import jittered
from detector.modeling.quick.judge import Judge, Likeness, corrections_to
from detector.training.examples import Example
from owod_common.hardware import mixed_precision

FIT_IMAGES, FIT_EPOCHS, FIT_BATCH = 600, 4, 512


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
