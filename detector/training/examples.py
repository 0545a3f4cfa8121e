"""Training images with their labels, and the order in which the trainer meets them."""

import math
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from detector.data.labelled import LabelledImage
from detector.data.views import Blank, Mosaic, Tile
from detector.modeling.backbones.encoders import Encoder, PixelEncoder
from detector.modeling.common.batch import CROWD, Sample
from owod_common.parallel import read_ahead

Draw = tuple[int, int]  # an example's index, and the seed of this showing of it


@dataclass(frozen=True)
class Example:
    """Boxes are fractions of the image, so that they hold at any size."""

    path: Path
    size: tuple[int, int]
    boxes: np.ndarray
    labels: np.ndarray
    mined: np.ndarray = field(default_factory=lambda: np.zeros((0, 5), np.float32))
    view: Tile | Mosaic | Blank | None = None  # if set, the boxes and the size are this one's
    photos: tuple[Path, ...] = ()  # of a mosaic: the photo that each box comes from

    @classmethod
    def of(cls, image: LabelledImage, classes: Sequence[str]) -> "Example":
        labels = np.array([classes.index(name) for name in image.names], dtype=np.int64)
        size = (image.width, image.height)
        boxes = (image.boxes / (size * 2)).astype(np.float32)
        return cls(image.path, size, boxes, np.where(image.crowd, CROWD, labels))

    @property
    def source(self) -> Path | Tile | Mosaic | Blank:
        return self.view or self.path

    @property
    def composed(self) -> bool:
        return isinstance(self.view, Mosaic | Blank)

    def sample(self, encoder: Encoder, seed: int | None = None) -> Sample:
        """With a seed, as training sees it: at a random size and perhaps mirrored."""
        chance = None if seed is None else random.Random(seed)
        sample = encoder.load(self.source, chance)
        scale = torch.tensor([*sample.size, *sample.size, 1.0])
        boxes, mined = (
            torch.from_numpy(self.boxes) * scale[:4],
            torch.from_numpy(self.mined) * scale,
        )
        sample = replace(
            sample, boxes=boxes, labels=torch.from_numpy(self.labels), mined=mined, seed=seed or 0
        )
        # Frozen features say which side of an object they are on, so only pixels can be mirrored.
        flips = isinstance(encoder, PixelEncoder) and encoder.settings.flip
        return mirrored(sample) if flips and chance and chance.random() < 0.5 else sample


def mirrored(sample: Sample) -> Sample:
    boxes = sample.boxes.clone()
    boxes[:, [0, 2]] = sample.size[0] - sample.boxes[:, [2, 0]]
    return replace(sample, inputs=sample.inputs.flip(1), boxes=boxes)


def endless_batches(
    examples: Sequence[Example], indices: Sequence[int], size: int, seed: str
) -> Iterator[list[Draw]]:
    """Shuffled epochs. A batch holds images of one orientation, so that little of it is padding."""
    chance = random.Random(seed)
    waiting: dict[bool, list[Draw]] = {True: [], False: []}
    while True:
        for index in chance.sample(indices, len(indices)):
            width, height = examples[index].size
            waiting[width > height].append((index, chance.getrandbits(62)))
            if len(waiting[width > height]) == size:
                yield waiting[width > height]
                waiting[width > height] = []


@dataclass(frozen=True)
class Phase:
    """A stretch of training with its own images and its own run of the learning rate."""

    indices: list[int]
    steps: int


class Feed:
    """One process's share of each step's batch. The seed alone decides what a step sees."""

    def __init__(self, examples: Sequence[Example], encoder: Encoder) -> None:
        self.examples, self.encoder = examples, encoder

    def sample(self, draw: Draw) -> Sample:
        return self.examples[draw[0]].sample(self.encoder, draw[1])

    def batches(self, phases: Sequence[Phase], size: int, seed: int) -> Iterator[list[Draw]]:
        for number, phase in enumerate(phases):
            yield from islice(
                endless_batches(self.examples, phase.indices, size, f"{seed} {number}"), phase.steps
            )

    def read(self, batches: Iterable[Sequence[Draw]], workers: int) -> Iterator[list[Sample]]:
        """Frozen features need no decoding, so they are read ahead only where a GPU would wait."""
        ahead = isinstance(self.encoder, PixelEncoder) or self.encoder.device.type != "cpu"
        return read_ahead(self.sample, batches, workers * ahead)


def step_count(images: int, batch: int, epochs: float, at_least: int) -> int:
    return max(1, at_least, math.ceil(images * epochs / batch))


def covering[T](
    images: Sequence[T], classes_of: Callable[[T], Sequence[Hashable]], per_class: int, seed: int
) -> list[T]:
    """A seeded few images that give each class `per_class` boxes, where it has that many."""
    counts: Counter[Hashable] = Counter()
    kept = []
    for image in random.Random(seed).sample(images, len(images)):
        if any(counts[name] < per_class for name in classes_of(image)):
            counts.update(classes_of(image))
            kept.append(image)
    return kept


def balanced(examples: Sequence[Example], indices: Sequence[int], common: float) -> list[int]:
    """LVIS's repeat factors: an image with a class that is in less than the `common` share of the
    images is listed more often."""
    classes = [{label for label in examples[i].labels.tolist() if label >= 0} for i in indices]
    counts, chance = Counter(label for own in classes for label in own), random.Random(0)
    rarest = (min((counts[label] for label in own), default=len(indices)) for own in classes)
    repeats = (max(1, math.sqrt(common * len(indices) / count)) for count in rarest)
    return [i for i, often in zip(indices, repeats) for _ in range(int(often + chance.random()))]
