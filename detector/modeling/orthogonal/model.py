"""OrthogonalDet: a cascade that refines boxes from nowhere, and scores them in polar form.

Shapes: B images, N boxes, C known classes.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor, nn

from concepts.vocabulary import Pinned
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.layers import Readout, in_fp32
from detector.modeling.common.model import Backbone, Factors, OpenWorldModel, product
from detector.modeling.common.pooling import Pyramid
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.orthogonal.dynamic_matching import nearby_loss, stage_losses
from detector.modeling.orthogonal.polar import (
    Calibration,
    decorrelation_loss,
    polar_split,
    unknown_rule,
)
from detector.modeling.orthogonal.stage import Stage
from detector.settings.config import Cascade, Concepts

SMALLEST = 0.05  # a starting box's side, relative to the image's
NO_CONCEPTS = Concepts(discriminative=False, shared=False, background=False)


def spread_boxes(quantiles: Tensor, sizes: Tensor) -> Tensor:
    """Boxes from numbers (..., 4) between 0 and 1: even in position, leaning to small in size."""
    fractions = SMALLEST + (1 - SMALLEST) * quantiles[..., 2:] ** 1.7
    return B.clipped(B.around(quantiles[..., :2] * sizes, fractions * sizes), sizes)


def fixed_grid(steps: int, group: int) -> Tensor:
    """The fixed test boxes' quantiles, shuffled into groups like those of training."""
    ticks = (torch.arange(steps) + 0.5) / steps
    grid = torch.cartesian_prod(ticks, ticks, ticks, ticks)
    order = torch.randperm(len(grid), generator=torch.Generator().manual_seed(0))
    groups = math.ceil(len(grid) / group)
    return grid[order[torch.arange(groups * group) % len(grid)]].view(groups, group, 4)


class Scorer(nn.Module):
    """From a stage's features to objectness and to what the class is read from."""

    def __init__(self, settings: Cascade, pinned: Pinned, concepts: Concepts) -> None:
        super().__init__()
        task_sizes = pinned.vocabulary.task_sizes
        self.classes = ConceptModel(settings.width, pinned, concepts)
        self.plain = None if settings.polar else Readout(settings.width, 1, std=0.1)
        self.norm = nn.BatchNorm1d(1)
        nn.init.constant_(self.norm.weight, 1.5)
        nn.init.constant_(self.norm.bias, -4.0)
        calibrated = settings.calibration and len(task_sizes) > 1
        self.calibration = (
            Calibration(settings.width, task_sizes, settings.routing) if calibrated else None
        )

    @in_fp32
    def forward(self, features: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        features = features.float()
        if self.calibration:
            known = self.classes.logits(self._split(features)[1]).softmax(-1)[..., 1:]
            features = self.calibration(features, known, batch.uniform if self.training else None)
        strength, z = self._split(features)
        return self.norm(strength.reshape(-1, 1)).view(z.shape[:-1]).sigmoid(), z

    def _split(self, features: Tensor) -> tuple[Tensor, Tensor]:
        if self.plain:  # Eq. 1
            return self.plain(features), features
        magnitude, direction = polar_split(features)
        return magnitude, direction * features.shape[-1] ** 0.5  # unit scale for each channel


class OrthogonalDet(OpenWorldModel):
    grid: Tensor

    def __init__(
        self,
        backbone: Backbone,
        pinned: Pinned,
        settings: Cascade,
        concepts: Concepts = NO_CONCEPTS,
    ) -> None:
        super().__init__()
        self.backbone, self.settings, channels = backbone, settings, backbone.channels
        self.reduce = (
            nn.Identity()
            if channels == settings.width
            else nn.Linear(channels, settings.width, False)
        )
        self.stages = nn.ModuleList(Stage(settings) for _ in range(settings.stages))
        # Only the last stage's scores are shown, so only it needs to explain them.
        by_stage = [NO_CONCEPTS] * (settings.stages - 1) + [concepts]
        self.scorers = nn.ModuleList(Scorer(settings, pinned, own) for own in by_stage)
        self.register_buffer("grid", fixed_grid(settings.grid, settings.boxes), persistent=False)

    @property
    def classes(self) -> ConceptModel:
        return cast(Scorer, self.scorers[-1]).classes

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        settings, maps = self.settings, self.backbone(batch).mapped(self.reduce)
        boxes, queries = spread_boxes(batch.uniform(settings.boxes, 4), batch.sizes), None
        losses: dict[str, Tensor] = defaultdict(lambda: batch.sizes.new_zeros(()))
        for stage, scorer in zip(self.stages, cast(list[Scorer], self.scorers)):
            queries, features, deltas = stage(queries, maps.pool(boxes, settings.size))
            starts, boxes = boxes, B.moved(boxes, deltas)
            if settings.nearby:
                losses["nearby"] = losses["nearby"] + settings.nearby * nearby_loss(
                    starts, boxes, batch
                )
            objectness, z = scorer(features, batch)
            for name, value in self._losses(scorer.classes, objectness, z, boxes, batch).items():
                losses[name] = losses[name] + value
            boxes = B.clipped(boxes.detach(), batch.sizes)
        return dict(losses)

    @in_fp32
    def _losses(
        self, classes: ConceptModel, objectness: Tensor, z: Tensor, boxes: Tensor, batch: Batch
    ) -> dict[str, Tensor]:
        probabilities = self._probabilities(classes.logits(z))
        losses, labels = stage_losses(
            objectness[..., None] * probabilities, boxes, batch, self.settings.matches
        )
        if weight := self.settings.decorrelation:
            losses["decorrelation"] = weight * decorrelation_loss(probabilities, objectness)
        # An unmatched box may be a second one on an object, or on an unlabelled object.
        is_background = ((labels < 0) & (objectness < 0.05)).float()
        return losses | classes.losses(z, labels, is_background)

    def propose(self, batch: Batch) -> Proposed:
        settings, maps = self.settings, self.backbone(batch).mapped(self.reduce)
        boxes, queries = spread_boxes(self.grid, batch.sizes), None
        for number, (stage, scorer) in enumerate(zip(self.stages, self.scorers), 1):
            queries, features, deltas = self._by_group(stage, maps, boxes, queries)
            boxes = B.clipped(B.moved(boxes, deltas), batch.sizes)
            objectness, z = scorer(features, batch)
            if number == 1 < settings.stages and settings.survivors < settings.boxes:
                best = objectness.topk(settings.survivors).indices
                boxes, queries = B.picked(boxes, best), B.picked(queries, best)
        boxes = boxes.flatten(0, 1)
        return Proposed(boxes, boxes, boxes, self._evidence(objectness.flatten(), z.flatten(0, 1)))

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        """The given boxes stay where they are, among a group that moves as in training."""
        maps, queries = self.backbone(batch).mapped(self.reduce), None
        group = spread_boxes(self.grid[:1], batch.sizes)
        for stage in self.stages:
            both = torch.cat([boxes[None], group], 1)
            queries, features, deltas = self._by_group(stage, maps, both, queries)
            group = B.clipped(B.moved(group, deltas[:, len(boxes) :]), batch.sizes)
        objectness, z = self.scorers[-1](features[:, : len(boxes)], batch)
        return self._evidence(objectness[0], z[0])

    def _by_group(
        self, stage: nn.Module, maps: Pyramid, boxes: Tensor, queries: Tensor | None
    ) -> tuple[Tensor, ...]:
        """A few groups at a time keep the generated kernels small enough to stay in the cache."""
        groups, size = boxes.shape[:2]
        step = groups if boxes.is_cuda or len(maps.levels) == 1 else max(1, 500 // size)
        parts = []
        for start in range(0, groups, step):
            own = boxes[start : start + step]
            pooled = maps.pool(own.reshape(1, -1, 4), self.settings.size)[0]
            asked = None if queries is None else queries[start : start + step]
            parts.append(stage(asked, pooled.unflatten(0, own.shape[:2])))
        return tuple(torch.cat(part) for part in zip(*parts))

    def _evidence(self, objectness: Tensor, z: Tensor) -> Evidence:
        return replace(self.classes.evidence(z), objectness=objectness)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        """Eq. 1: the objectness times the class's probability."""
        assert evidence.objectness is not None
        known = {"class": self._probabilities(evidence.logits)[:, 1:]} | others
        known |= self.classes.rectification(evidence)
        unknown = self.unknown(evidence.objectness, product(known))
        known["objectness"] = evidence.objectness[:, None]
        settings = self.settings
        return _scaled(known, settings.known_scale), _scaled(unknown, settings.unknown_scale)

    def unknown(self, objectness: Tensor, known: Tensor) -> Factors:
        """The unknown class has all the probability that the known ones do not."""
        return {"objectness": objectness, "no known class": (1 - known.sum(-1)).clamp(min=0)}

    def _probabilities(self, logits: Tensor) -> Tensor:
        return unknown_rule(logits) if self.settings.unknown_rule else logits.softmax(-1)


def _scaled(factors: Factors, scale: float) -> Factors:
    """With a constant factor, or as much of it as keeps the score within 1."""
    return factors if scale == 1 else factors | {"scale": (1 / product(factors)).clamp(max=scale)}
