"""Any method, and around it what can be read from a box's frozen features."""

from dataclasses import replace

import torch
from torch import Tensor

from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.model import Factors, OpenWorldModel
from detector.modeling.quick.familiarity import Familiarity, appearance
from detector.modeling.quick.probe import ConceptProbe
from detector.modeling.sight.model import Sight


class Quick(OpenWorldModel):
    def __init__(
        self,
        method: OpenWorldModel,
        familiarity: Familiarity | None,
        probe: ConceptProbe | None,
        sight: Sight | None,
    ) -> None:
        super().__init__()
        self.method, self.familiarity, self.probe, self.sight = method, familiarity, probe, sight

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.method(batch)

    def propose(self, batch: Batch) -> Proposed:
        found = self.method.propose(batch)
        shown = found.boxes
        if found.nameable is not None:
            shown = torch.where(found.nameable[:, None], shown, found.unknown_boxes)
        return replace(found, evidence=self._read(found.evidence, batch, found.rois, shown))

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        return self._read(self.method.describe(batch, boxes), batch, boxes, boxes)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        if evidence.familiarity is not None:
            others = others | {"familiarity": evidence.familiarity}
        if self.sight and evidence.seen is not None:
            evidence = replace(evidence, logits=self.sight.decide(evidence.logits, evidence.seen))
        return self.method.factors(evidence, others)

    def _read(self, evidence: Evidence, batch: Batch, rois: Tensor, shown: Tensor) -> Evidence:
        """What is said to be on an object is read from the box that a user will see."""
        features = batch.inputs[0]
        looks = appearance(features, rois)
        if self.sight:
            maps = self.sight.maps(features)
            evidence = replace(evidence, maps=maps, seen=self.sight(features, shown, maps))
        return replace(
            evidence,
            looks=looks,
            familiarity=self.familiarity(looks) if self.familiarity else None,
            shared=self.probe(looks, evidence.shared) if self.probe else evidence.shared,
        )
