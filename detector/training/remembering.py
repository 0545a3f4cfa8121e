"""Filling a run's memory from its training photos."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.quick.familiarity import appearance
from detector.modeling.quick.memory import OTHERS, PER_CLASS, Memory, surroundings
from detector.training.examples import Example, covering
from owod_common.processes import spread

MOST_OF_A_PHOTO = 4  # boxes of a class


def remember(memory: Memory, examples: Sequence[Example], encoder: Encoder) -> None:
    """The classes that it does not remember yet, and some regions."""
    known = set(memory.rows()[1].tolist())

    def wanted(example: Example) -> list[int]:
        labels = [label for label in example.labels.tolist() if label >= 0 and label not in known]
        return [
            label for label in set(labels) for _ in range(min(labels.count(label), MOST_OF_A_PHOTO))
        ]

    def look(example: Example) -> tuple[Tensor, Tensor, Tensor]:
        sample, chance = (
            example.sample(encoder),
            random.Random(len(example.boxes) + example.size[0]),
        )
        rows = [
            row
            for label in set(wanted(example))
            for row in (sample.labels == label).nonzero()[:MOST_OF_A_PHOTO, 0].tolist()
        ]
        regions = sample.regions[chance.sample(range(len(sample.regions)), per_photo)]
        boxes = torch.cat([sample.boxes[rows], regions])
        both = torch.stack([read(sample.inputs, boxes) for read in (appearance, surroundings)], 1)
        return both[: len(rows)], sample.labels[rows], both[len(rows) :]

    chosen = covering([e for e in examples if not e.composed], wanted, PER_CLASS, seed=2)
    if not chosen:
        return
    per_photo = min(40, OTHERS // len(chosen) + 1)
    objects, labels, regions = map(torch.cat, zip(*spread(look, chosen, "remembering")))
    for label in labels.unique().tolist():
        memory.add(label, objects[labels == label])
    memory.add_regions(regions)
