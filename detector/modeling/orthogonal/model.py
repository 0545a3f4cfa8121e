"""OrthogonalDet, and `combined`: the same detector with concepts read from the direction.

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
from detector.modeling.common.batch import Batch, Candidates, Evidence
from detector.modeling.common.layers import Readout, in_fp32
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.concepts.model import ConceptModel, unknown_score
from detector.modeling.orthogonal.dynamic_matching import nearby_loss, stage_losses
from detector.modeling.orthogonal.polar import (
    Calibration,
    decorrelation_loss,
    polar_split,
    unknown_rule,
)
from detector.modeling.orthogonal.stage import Stage
from detector.settings.config import Concepts, Config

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

    def __init__(self, config: Config, pinned: Pinned, concepts: Concepts) -> None:
        super().__init__()
        settings, task_sizes = config.cascade, pinned.vocabulary.task_sizes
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

    def __init__(self, config: Config, pinned: Pinned, token_width: int) -> None:
        super().__init__(config, pinned, token_width)
        settings, channels = config.cascade, self.backbone.channels
        self.reduce = (
            nn.Identity()
            if channels == settings.width
            else nn.Linear(channels, settings.width, False)
        )
        self.stages = nn.ModuleList(Stage(settings) for _ in range(settings.stages))
        # Only the last stage's scores are shown, so only it needs to explain them.
        last = config.concepts if config.method == "combined" else NO_CONCEPTS
        concepts = [NO_CONCEPTS] * (settings.stages - 1) + [last]
        self.scorers = nn.ModuleList(Scorer(config, pinned, own) for own in concepts)
        self.register_buffer("grid", fixed_grid(settings.grid, settings.boxes), persistent=False)

    def explainer(self) -> ConceptModel:
        return cast(Scorer, self.scorers[-1]).classes

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        settings, maps = self.config.cascade, self.backbone(batch).mapped(self.reduce)
        boxes, queries = spread_boxes(batch.uniform(settings.boxes, 4), batch.sizes), None
        losses: dict[str, Tensor] = defaultdict(lambda: batch.sizes.new_zeros(()))
        for stage, scorer in zip(self.stages, cast(list[Scorer], self.scorers)):
            queries, features, deltas = stage(queries, self.pool(maps, boxes, settings.size))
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
            objectness[..., None] * probabilities, boxes, batch, self.config.cascade.matches
        )
        if weight := self.config.cascade.decorrelation:
            losses["decorrelation"] = weight * decorrelation_loss(probabilities, objectness)
        # An unmatched box may be a second one on an object, or on an unlabelled object.
        is_background = ((labels < 0) & (objectness < 0.05)).float()
        return losses | classes.losses(z, labels, is_background)

    def detect(self, batch: Batch) -> Candidates:
        settings, maps = self.config.cascade, self.backbone(batch).mapped(self.reduce)
        boxes, queries = spread_boxes(self.grid, batch.sizes), None
        for number, (stage, scorer) in enumerate(zip(self.stages, self.scorers), 1):
            # A few groups at a time keep the generated kernels small enough to stay in the cache.
            step = (
                boxes.shape[0]
                if boxes.is_cuda or len(maps.levels) == 1
                else max(1, 500 // boxes.shape[1])
            )
            parts = []
            for start in range(0, len(self.grid), step):
                own = boxes[start : start + step]
                pooled = self.pool(maps, own.reshape(1, -1, 4), settings.size)[0].unflatten(
                    0, own.shape[:2]
                )
                parts.append(
                    stage(None if queries is None else queries[start : start + step], pooled)
                )
            queries, features, deltas = (torch.cat(part) for part in zip(*parts))
            boxes = B.clipped(B.moved(boxes, deltas), batch.sizes)
            objectness, z = scorer(features, batch)
            if number == 1 < settings.stages and settings.survivors < settings.boxes:
                best = objectness.topk(settings.survivors).indices
                boxes, queries = B.picked(boxes, best), B.picked(queries, best)
        evidence = replace(
            self.explainer().evidence(z.flatten(0, 1)), objectness=objectness.flatten()
        )
        boxes = boxes.flatten(0, 1)
        evidence = self.with_appearance(evidence, batch, boxes)
        return Candidates(boxes, boxes, *self.scores(evidence), evidence)

    def scores(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        assert evidence.objectness is not None
        settings, probabilities = self.config.cascade, self._probabilities(evidence.logits)
        known = self.explainer().rectified(probabilities[:, 1:], evidence)
        unknown = evidence.objectness * (1 - known.sum(-1)).clamp(
            min=0
        )  # column 0, and what was held back
        if self.config.method == "combined":
            unknown = unknown_score([evidence.objectness], known)
        known = evidence.objectness[:, None] * known
        return (known * settings.known_scale).clamp(max=1), (
            unknown * settings.unknown_scale
        ).clamp(max=1)

    def _probabilities(self, logits: Tensor) -> Tensor:
        return unknown_rule(logits) if self.config.cascade.unknown_rule else logits.softmax(-1)
