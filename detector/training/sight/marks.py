"""Which training objects the teacher is shown, and where it marks each concept on them.

Shapes: K concepts, M marks of each.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from detector.modeling.backbones.teacher import Teacher
from detector.modeling.common import boxes as B
from detector.training.examples import Example
from owod_common.processes import spread

MARKS = 6
LARGE = 0.13  # of the image's side; smaller objects are shown only where larger ones are lacking
WHOLE = 0.5  # of the object's box; only one concept may claim a larger mark
MOST_OF_A_CLASS = 0.2  # of the budget
COLOURS = "black white grey brown red orange yellow green blue purple pink".split()  # noqa: SIM905
_COLOUR = re.compile(rf"\b({'|'.join(COLOURS)}|gray)\b")


@dataclass(frozen=True)
class Specimen:
    example: Example
    index: int

    @property
    def label(self) -> int:
        return int(self.example.labels[self.index])

    @property
    def box(self) -> Tensor:
        return torch.from_numpy(self.example.boxes[self.index])

    @property
    def alone(self) -> bool:
        """Little of its box is taken by objects of other classes."""
        others = torch.from_numpy(self.example.boxes[self.example.labels != self.label])
        return bool(B.inside(self.box, others).sum() < 0.25)


@dataclass(frozen=True)
class Marked:
    specimen: Specimen
    scores: Tensor  # (M, K), best first
    boxes: Tensor  # (M, K, 4) as fractions of the image
    dominance: Tensor  # (K,) at its best mark, its score relative to the best text's there
    recognition: float  # the score of the object's own class


def choose_specimens(examples: Sequence[Example], budget: int) -> list[Specimen]:
    """Each class's share follows the root of its size. A larger share only adds to a smaller one,
    whatever the run's seed, so the teacher's cached answers serve again."""
    by_class = defaultdict(list)
    for example in examples:
        for index in np.flatnonzero(example.labels >= 0) if not example.composed else ():
            by_class[int(example.labels[index])].append(Specimen(example, int(index)))
    total, chosen = sum(len(own) ** 0.5 for own in by_class.values()), []
    for label, own in sorted(by_class.items()):
        random.Random(label).shuffle(own)
        own.sort(key=lambda specimen: bool(B.area(specimen.box) < LARGE**2))
        chosen += own[: max(1, round(budget * min(MOST_OF_A_CLASS, len(own) ** 0.5 / total)))]
    return chosen


def mark(
    teacher: Teacher, specimens: Sequence[Specimen], concepts: Sequence[str], classes: Sequence[str]
) -> list[Marked]:
    """The teacher hears "wheel" in "a steering wheel", and "coat" in "a brown coat". So a text is
    discounted where another fits better, and a colour counts only where no other colour does."""
    texts = teacher.texts([*concepts, *(f"a {name}" for name in classes)])
    recoloured = {
        column: teacher.texts([_COLOUR.sub(colour, text) for colour in COLOURS])
        for column, text in enumerate(concepts)
        if _COLOUR.search(text)
    }

    def marked(specimen: Specimen) -> Marked:
        glance = teacher.look(specimen.example.source, tuple(specimen.box.tolist()))
        everything = glance.scores(texts)
        scores, names = everything.split([len(concepts), len(classes)], 1)
        dominance = scores / everything.amax(1, keepdim=True).clamp(min=1e-12)
        for column, rivals in recoloured.items():
            dominance[:, column] *= scores[:, column] >= 0.99 * glance.scores(rivals).amax(1)
        # Every part of a television fits the whole television a little, and none is found by that.
        whole = B.area(glance.boxes) > WHOLE * B.area(specimen.box)
        dominance[whole] *= scores[whole] == scores[whole].amax(1, keepdim=True)
        best, tokens = (scores * dominance).topk(MARKS, dim=0)
        recognition = float(names[:, specimen.label].max())
        return Marked(
            specimen, best, glance.boxes[tokens], dominance.gather(0, tokens[:1])[0], recognition
        )

    return spread(marked, specimens, "asking the teacher")
