"""The concept maps, learned from the teacher's marks. One teacher's mark is often wrong, but on
frozen features the mistakes do not agree with each other, so the student is the better of the two.

Shapes: S specimens, P patches kept of each, K concepts.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.common import boxes as B
from detector.modeling.common.patches import PATCH
from detector.modeling.sight.maps import Trunk, patch_inputs, read_out
from detector.modeling.sight.ownership import Ownership
from detector.training.descent import descend
from detector.training.examples import Example
from detector.training.sight.marks import Marked
from owod_common.hardware import mixed_precision
from owod_common.parallel import threaded

PATCHES = 128
BLUR = 0.3  # a mark is a Gaussian of this share of its box's sides
BATCH, DRAWN = 24, 48  # specimens in a step, and patches of each
DROPOUT = 0.3


@dataclass(frozen=True)
class Lessons:
    inputs: Tensor  # (S, P, inputs)
    targets: Tensor  # (S, P, K) the teacher's scores
    owned: Tensor  # (S, P, 1) how surely the patch is the specimen's

    def of(self, concepts: Tensor) -> "Lessons":
        return Lessons(self.inputs, self.targets[..., concepts], self.owned)


def lessons_from(marked: Sequence[Marked], ownership: Ownership, encoder: Encoder) -> Lessons:
    device = ownership.embed.weight.device

    @torch.no_grad()
    def lesson(own: Marked) -> tuple[Tensor, Tensor, Tensor]:
        sample = encoder.load(own.specimen.example.source)
        features, size = sample.inputs.to(device), B.twice(torch.tensor(sample.size))
        with mixed_precision(device):
            owned = ownership(features, (own.specimen.box * size)[None].to(device))[0].cpu()
        cells = owned.nonzero()[:, 0]
        points = torch.stack([cells % features.shape[1], cells // features.shape[1]], 1) + 0.5
        targets = _painted(points, own.boxes * size / PATCH, own.scores)
        # A large object is thinned out, but keeps the patches of its best marks.
        luck = torch.rand(len(cells), generator=torch.Generator().manual_seed(len(cells)))
        luck[targets[:, own.scores[0].topk(min(16, targets.shape[1])).indices].argmax(0)] = -1
        kept = luck.argsort()[torch.arange(PATCHES) % len(cells)]
        inputs = patch_inputs(features)[cells[kept]]
        return inputs, targets[kept].half().to(device), owned[cells[kept], None].to(device)

    return Lessons(*map(torch.stack, zip(*threaded(lesson, marked))))


def _painted(points: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
    """(points, K), from marks (M, K) whose boxes are in patches."""
    reach = (BLUR * B.sides(boxes)).clamp(min=0.6)
    distance = ((points[:, None, None] - B.centres(boxes)) / reach).square().sum(-1)
    blots = (-0.5 * distance.clamp(max=40)).exp()
    return (blots / blots.amax(0).clamp(min=0.3) * scores).amax(1)


def standardise(trunk: Trunk, examples: Sequence[Example], encoder: Encoder) -> None:
    some = examples[:: 1 + len(examples) // 100]
    inputs = torch.cat([patch_inputs(e.sample(encoder).inputs)[::4] for e in some]).float()
    trunk.mean.copy_(inputs.mean(0))
    trunk.spread.copy_(inputs.std(0).clamp(min=1e-3))


def distil(
    trunk: Trunk,
    readouts: Callable[[], Tensor],
    parameters: Iterable[Tensor],
    lessons: Lessons,
    gains: Tensor,
    steps: int,
) -> None:
    """`gains` (S, K) take the teacher's scores on each specimen to probabilities."""
    device = lessons.inputs.device

    def loss() -> Tensor:
        specimens = torch.randint(len(gains), (BATCH, 1))
        drawn = specimens, torch.randint(PATCHES, (BATCH, DRAWN))
        inputs = trunk.standardised(lessons.inputs[drawn])
        kept = (torch.rand(BATCH, 1, inputs.shape[2]) > DROPOUT) / (1 - DROPOUT)
        logits = read_out(trunk(inputs * kept.to(device, inputs.dtype)), readouts())
        wanted = (lessons.targets[drawn] * gains[specimens]).clamp(max=1)
        return F.binary_cross_entropy_with_logits(logits, wanted, lessons.owned[drawn] + 0.05)

    descend(parameters, loss, steps)
