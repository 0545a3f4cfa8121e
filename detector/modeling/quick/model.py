"""Any method, and around it what can be read from a box's frozen features."""

from dataclasses import replace

from torch import Tensor

from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.model import Factors, OpenWorldModel
from detector.modeling.quick.familiarity import Familiarity, appearance
from detector.modeling.quick.probe import ConceptProbe


class Quick(OpenWorldModel):
    def __init__(
        self, method: OpenWorldModel, familiarity: Familiarity | None, probe: ConceptProbe | None
    ) -> None:
        super().__init__()
        self.method, self.familiarity, self.probe = method, familiarity, probe

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.method(batch)

    def propose(self, batch: Batch) -> Proposed:
        found = self.method.propose(batch)
        return replace(found, evidence=self._with_appearance(found.evidence, batch, found.rois))

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        return self._with_appearance(self.method.describe(batch, boxes), batch, boxes)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        if evidence.familiarity is not None:
            others = others | {"familiarity": evidence.familiarity}
        return self.method.factors(evidence, others)

    def _with_appearance(self, evidence: Evidence, batch: Batch, boxes: Tensor) -> Evidence:
        looks = appearance(batch.inputs[0], boxes)
        return replace(
            evidence,
            familiarity=self.familiarity(looks) if self.familiarity else None,
            shared=self.probe(looks, evidence.shared) if self.probe else evidence.shared,
        )
