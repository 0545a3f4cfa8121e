"""What a task trains on, and how the earlier classes stay in it."""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.inference.engine import Engine
from detector.modeling.common import boxes as B
from detector.settings.config import Config
from detector.training.examples import Example, Phase, covering, step_count
from owod_common.processes import spread

PSEUDO_LABEL_IOU = 0.5


def plan(dataset: Dataset, task: int, config: Config) -> tuple[list[Example], list[Phase]]:
    """The examples of a task and the phases over them, before any pseudo-labels."""
    classes, keep, schedule = dataset.benchmark.known(task), config.retention, config.train
    images = dataset.training(task)
    with_data = [t for t in range(1, task) if dataset.benchmark.task(t).train]
    if keep.pseudo_labels and keep.revisit:
        seen = {image.path for image in images}
        earlier = {i.path: i for t in with_data for i in dataset.training(t) if i.path not in seen}
        # Not the run's seed, so that all runs share the cached features of their mosaics.
        again = random.Random(0).sample(list(earlier.values()), min(keep.revisit, len(earlier)))
        images += [image.keeping(()) for image in again]
    steps = (schedule.later_steps if task > 1 else 0) or schedule.steps
    epochs = (schedule.later_epochs if task > 1 else 0) or schedule.epochs
    steps = steps or step_count(len(images), schedule.batch, epochs, schedule.min_steps)
    phases = [Phase(list(range(len(images))), steps)]
    if task > 1 and keep.exemplars:
        pool = {
            image.path: image for t in (*with_data, task) for image in dataset.training(t, classes)
        }
        kept = covering(list(pool.values()), LabelledImage.objects, keep.exemplars, config.seed)
        phases.append(
            Phase(list(range(len(images), len(images) + len(kept))), round(steps * keep.finetune))
        )
        images += kept
    dataset.problems.raise_errors()
    return [Example.of(image, classes) for image in images], phases


def with_pseudo_labels(
    examples: Sequence[Example], previous: Engine, threshold: float
) -> list[Example]:
    """IPOW's appendix D: the previous run labels earlier classes, or they become background."""

    def labelled(example: Example) -> Example:
        sample = previous.encoder.load(example.path)
        found = previous.detect(
            replace(sample, regions=sample.regions[:1]), (1, 1), threshold
        )  # known boxes only
        boxes, labels = found.boxes[found.labels >= 0].cpu(), found.labels[found.labels >= 0].cpu()
        free = (B.iou(*B.cross(boxes, torch.from_numpy(example.boxes))) < PSEUDO_LABEL_IOU).all(1)
        return replace(
            example,
            boxes=np.concatenate([example.boxes, boxes[free].numpy()]),
            labels=np.concatenate([example.labels, labels[free].numpy()]),
        )

    return spread(labelled, examples, "labelling earlier classes")
