"""What a task trains on, and how the earlier classes stay in it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from detector.data.dataset import Dataset
from detector.data.labelled import LabelledImage
from detector.data.splitting import for_calibration
from detector.inference.scanner import Scanner
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import CROWD
from detector.settings.config import Config
from detector.training.examples import Example, Phase, covering, step_count
from detector.training.tiling import with_tiles
from owod_common.processes import spread

PSEUDO_LABEL_IOU = 0.5
DOUBTFUL = 0.3  # of the threshold: from here up, a calibrated run's box is no background either


@dataclass(frozen=True)
class Plan:
    examples: list[Example]  # before any pseudo-labels
    phases: list[Phase]
    held_out: dict[int, list[LabelledImage]]  # by task, with its labels alone


def plan(dataset: Dataset, task: int, config: Config) -> Plan:
    classes, keep, schedule = dataset.benchmark.known(task), config.retention, config.train
    recalls = keep.exemplars or (keep.pseudo_labels and keep.revisit)
    earlier = [t for t in range(1, task) if recalls and dataset.benchmark.task(t).train]
    by_task = {t: dataset.training(t) for t in (*earlier, task)}
    spared = for_calibration(by_task.values()) if config.calibrated else set()
    held_out = {t: [i for i in own if i.path in spared] for t, own in by_task.items()}
    usable = {t: [i for i in own if i.path not in spared] for t, own in by_task.items()}
    images = {image.path: image for image in usable[task]}
    for t in earlier if keep.exemplars and not keep.finetune else ():
        for image in covering(usable[t], LabelledImage.objects, keep.exemplars, 0):
            images[image.path] = images.get(image.path, image).merged(image)
    if keep.pseudo_labels and keep.revisit:
        others = {i.path: i for t in earlier for i in usable[t] if i.path not in images}
        # Not the run's seed, so that all runs share the cached features of their mosaics.
        again = random.Random(0).sample(list(others.values()), min(keep.revisit, len(others)))
        images |= {image.path: image.keeping(()) for image in again}
    exemplars = []
    if task > 1 and keep.exemplars and keep.finetune:
        pool = {i.path: i for t in by_task for i in dataset.training(t, classes)}
        whole = [image for path, image in pool.items() if path not in spared]
        exemplars = covering(whole, LabelledImage.objects, keep.exemplars, config.seed)
    dataset.problems.raise_errors()

    def views(own: Sequence[LabelledImage]) -> list[Example]:
        photos = [Example.of(image, classes) for image in own]
        return with_tiles(photos, config.backbone.patches) if config.tiles else photos

    examples = views(list(images.values()))
    steps = (schedule.later_steps if task > 1 else 0) or schedule.steps
    epochs = (schedule.later_epochs if task > 1 else 0) or schedule.epochs
    steps = steps or step_count(len(examples), schedule.batch, epochs, schedule.min_steps)
    phases = [Phase(list(range(len(examples))), steps)]
    if exemplars:
        start, examples = len(examples), examples + views(exemplars)
        phases.append(Phase(list(range(start, len(examples))), round(steps * keep.finetune)))
    return Plan(examples, phases, held_out)


def with_pseudo_labels(
    examples: Sequence[Example], previous: Scanner, threshold: float
) -> list[Example]:
    """IPOW's appendix D: the previous run labels earlier classes, or they become background."""
    least = threshold * (DOUBTFUL if previous.config.calibrated else 1)

    def labelled(example: Example) -> Example:
        candidates = previous.glimpse(example.source, (1, 1))[0]
        found = previous.select(candidates, least)
        found = found[found.labels >= 0]
        boxes = found.boxes.cpu()
        labels = found.labels.masked_fill(found.scores < threshold, CROWD).cpu()
        free = (B.iou(*B.cross(boxes, torch.from_numpy(example.boxes))) < PSEUDO_LABEL_IOU).all(1)
        return replace(
            example,
            boxes=np.concatenate([example.boxes, boxes[free].numpy()]),
            labels=np.concatenate([example.labels, labels[free].numpy()]),
        )

    return spread(labelled, examples, "labelling earlier classes")
