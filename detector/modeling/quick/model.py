"""Any method, and around it what can be read from a box's frozen features."""

from dataclasses import replace

import torch
from torch import Tensor
from torchvision.ops import nms

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.model import Factors, OpenWorldModel, product
from detector.modeling.quick.calibration import Calibration
from detector.modeling.quick.class_means import ClassMeans
from detector.modeling.quick.edges import Edges
from detector.modeling.quick.familiarity import Familiarity, appearance
from detector.modeling.quick.memory import Memory
from detector.modeling.quick.probe import ConceptProbe
from detector.modeling.quick.scale import ObjectScale
from detector.modeling.quick.second_opinion import SecondOpinion
from detector.modeling.sight.model import Sight

KNOWN_ROWS, UNKNOWN_ROWS = 120, 120  # at most, after near copies are dropped
LEAST_KNOWN = 0.01
SAME_OBJECT_IOU = 0.5
GOOD_FIT = 0.9  # an emphasis on the fit leaves the score of such a box as it is
KNOWN_NMS, UNKNOWN_NMS = 0.8, 0.6


class Quick(OpenWorldModel):
    def __init__(
        self,
        method: OpenWorldModel,
        *,
        familiarity: Familiarity | None = None,
        probe: ConceptProbe | None = None,
        sight: Sight | None = None,
        edges: Edges | None = None,
        second_opinion: SecondOpinion | None = None,
        calibration: Calibration | None = None,
        scale: ObjectScale | None = None,
        memory: Memory | None = None,
        class_means: ClassMeans | None = None,
        fit_emphasis: float = 0,
    ) -> None:
        super().__init__()
        self.method, self.familiarity, self.probe, self.sight = method, familiarity, probe, sight
        self.edges, self.second_opinion, self.fit_emphasis = edges, second_opinion, fit_emphasis
        self.calibration, self.scale, self.memory = calibration, scale, memory
        self.class_means = class_means

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.method(batch)

    def propose(self, batch: Batch) -> Proposed:
        found = self.method.propose(batch)
        found = replace(found, evidence=self._looked_at(found.evidence, batch, found.rois))
        if self.edges:
            found = self._tightened(self.edges, batch, found)
        if self.second_opinion:
            found = self._with_teachers_boxes(self.second_opinion, batch, found)
        shown = found.shown_boxes()
        return replace(
            found, evidence=self._with_rivals(self._seen(found.evidence, batch, shown), shown)
        )

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        evidence = self._looked_at(self.method.describe(batch, boxes), batch, boxes)
        if self.edges:
            fit = self.edges(self.edges.maps(batch.inputs[0]), boxes)[1].sigmoid()
            evidence = replace(evidence, fit=fit)
        if (second := self.second_opinion) and batch.glance:
            scores = second.on(boxes, *second(batch.glance, batch.sizes[0, 0]))[1]
            evidence = replace(evidence, teacher=scores)
        return self._seen(evidence, batch, boxes)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        if evidence.familiarity is not None:
            others = others | {"familiarity": evidence.familiarity}
        if self.sight and evidence.seen is not None:
            evidence = replace(evidence, logits=self.sight.decide(evidence.logits, evidence.seen))
        known, unknown = self.method.factors(evidence, others)
        if evidence.fit is not None:
            stressed = evidence.fit * (evidence.fit / GOOD_FIT) ** self.fit_emphasis
            known["fit"], unknown["fit"] = stressed.clamp(max=1)[:, None], evidence.fit
        if self.calibration:
            if "objectness" in unknown:  # beside that, Eq. 24's cues only add noise
                unknown.pop("foreground", None)
            del unknown["no known class"]
        if (second := self.second_opinion) and evidence.teacher is not None:
            known["teacher"] = second.factor(product(known), evidence.teacher[:, :-1])
            unknown["teacher"] = second.factor(product(unknown), evidence.teacher[:, -1])
        if self.calibration:
            claimed = _claim(known)
            if evidence.claimed is not None:
                claimed = torch.maximum(claimed, evidence.claimed)
            unknown["no known class"] = 1 - claimed
            known["calibration"] = self.calibration(product(known))
        return known, unknown

    def _looked_at(self, evidence: Evidence, batch: Batch, boxes: Tensor) -> Evidence:
        looks = appearance(batch.inputs[0], boxes)
        return replace(
            evidence,
            looks=looks,
            familiarity=self.familiarity(looks) if self.familiarity else None,
            shared=self.probe(looks, evidence.shared) if self.probe else evidence.shared,
        )

    def _seen(self, evidence: Evidence, batch: Batch, shown: Tensor) -> Evidence:
        """What is said to be on an object is read from the box that a user will see."""
        if not self.sight:
            return evidence
        if self.class_means and evidence.looks is not None:  # it counts as overall appearance
            evidence = replace(evidence, logits=self.class_means(evidence.logits, evidence.looks))
        maps = self.sight.maps(batch.inputs[0])
        return replace(evidence, maps=maps, seen=self.sight(batch.inputs[0], shown, maps))

    def _with_rivals(self, evidence: Evidence, boxes: Tensor) -> Evidence:
        """An object that one box names is not unknown because another box fails to."""
        if not self.calibration:
            return evidence
        factors = self.factors(evidence, {})[0]
        del factors["calibration"]
        known = _claim(factors)
        rows = torch.arange(known.shape[0], device=known.device)
        rivals = (B.iou(*B.cross(boxes, boxes)) > SAME_OBJECT_IOU) & (rows[:, None] != rows)
        return replace(evidence, claimed=(rivals * known).amax(1))

    def _tightened(self, edges: Edges, batch: Batch, found: Proposed) -> Proposed:
        """The likeliest boxes alone, with their sides moved to the object's."""
        known, unknown = map(product, self.factors(found.evidence, {}))
        named = nms(found.boxes, known.amax(1), KNOWN_NMS)[:KNOWN_ROWS]
        named = named[known.amax(1)[named] >= LEAST_KNOWN]
        others = nms(found.unknown_boxes, unknown, UNKNOWN_NMS)[:UNKNOWN_ROWS]
        boxes = torch.cat([found.boxes[named], found.unknown_boxes[others]])
        boxes, fit = edges(edges.maps(batch.inputs[0]), boxes)
        boxes = B.clipped(boxes, batch.sizes[0])
        rows = torch.cat([named, others])
        looks = appearance(batch.inputs[0], boxes)
        evidence = replace(found.evidence[rows], fit=fit.sigmoid(), looks=looks)
        nameable = torch.arange(rows.shape[0], device=rows.device) < named.shape[0]
        return Proposed(found.rois[rows], boxes, boxes, evidence, nameable)

    def _with_teachers_boxes(self, second: SecondOpinion, batch: Batch, own: Proposed) -> Proposed:
        if not batch.glance:
            return own
        theirs, scores = second(batch.glance, batch.sizes[0, 0])
        evidence = self._looked_at(self.method.describe(batch, theirs), batch, theirs)
        added = theirs
        if self.edges:
            added, fit = self.edges(self.edges.maps(batch.inputs[0]), theirs)
            evidence = replace(evidence, fit=fit.sigmoid())
        added = B.clipped(added, batch.sizes[0]).lerp(theirs, second.blend)
        boxes, opinions = second.on(own.shown_boxes(), theirs, scores)
        opinions = torch.cat([opinions, second.on(theirs, theirs, scores)[1]])
        evidence = replace(Evidence.joined([own.evidence, evidence]), teacher=opinions)
        boxes = torch.cat([boxes, added])
        return Proposed(torch.cat([own.rois, theirs]), boxes, boxes, evidence)


def _claim(known: Factors) -> Tensor:
    """How far a box is some known class's. Even a faint score mostly means a known object, unless
    it is faint because the box is unlike the class."""
    return (product(known).sqrt() * known.get("familiarity", 1)).amax(1)
