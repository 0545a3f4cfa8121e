"""What the trainer and the predictor ask of any method."""

import math
from typing import Protocol

from torch import Tensor, nn

from detector.modeling.common.batch import Batch, Candidates, Evidence, Proposed
from detector.modeling.common.pooling import Pyramid

Factors = dict[str, Tensor]  # named numbers whose product is a score


def product(factors: Factors) -> Tensor:
    first, *others = factors.values()
    return math.prod(others, start=first)


class Backbone(Protocol):
    channels: int

    def __call__(self, batch: Batch) -> Pyramid: ...


class OpenWorldModel(nn.Module):
    """At test time a batch is one image: alone, no other image's padding can touch it."""

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The training losses."""
        raise NotImplementedError

    def propose(self, batch: Batch) -> Proposed:
        """The boxes that the model finds, with their evidence."""
        raise NotImplementedError

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        """The evidence of given boxes (N, 4)."""
        raise NotImplementedError

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        """Those of the known (N, C) and the unknown (N,) scores, from the evidence alone.

        `others` are further factors of the known scores, from a model around this one.
        """
        raise NotImplementedError

    def detect(self, batch: Batch) -> Candidates:
        found = self.propose(batch)
        known, unknown = map(product, self.factors(found.evidence, {}))
        if found.nameable is not None:
            known = known * found.nameable[:, None]
        return Candidates(found.boxes, found.unknown_boxes, known, unknown, found.evidence)
