"""IPOW on frozen features: few proposals, and a way to box objects of no known class.

Shapes: B images, N RoIs, G labelled boxes, P mined objects.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from concepts.vocabulary import Pinned
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.layers import Readout, image_mean
from detector.modeling.common.model import Backbone, Factors
from detector.modeling.common.pooling import Pyramid
from detector.modeling.concepts.model import foreground_cues
from detector.modeling.ipow.model import IPOW
from detector.modeling.ipow.sampling import Sampled, sample_rois
from detector.modeling.quick.dense import DenseProposals, jittered
from detector.modeling.quick.judge import Judge, fit_quality
from detector.settings.config import Concepts, Rois

REGRESSION_IOU = 0.4  # the head runs twice, so a near miss is worth drawing in
ANY_OBJECT_PROPOSALS = 60  # of each range of size
UNSPOTTED = 0.25  # stands in for their score on boxes from elsewhere


class DenseIPOW(IPOW):
    """A dense head in place of the RPN."""

    def __init__(self, backbone: Backbone, pinned: Pinned, rois: Rois, concepts: Concepts) -> None:
        super().__init__(backbone, DenseProposals(backbone.channels), pinned, rois, concepts)

    def all_proposals(self, pyramid: Pyramid, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """In training. There are few, so the labelled boxes are multiplied."""
        proposals, losses = super().all_proposals(pyramid, batch)
        copies = jittered(batch, batch.boxes, batch.labels >= 0, self.settings.sampled // 3)
        return torch.cat([proposals, copies], 1), losses

    def box_loss(self, features: Tensor, rois: Sampled, regressed: Tensor) -> Tensor:
        return super().box_loss(features, rois, rois.overlap >= REGRESSION_IOU) * 0.5

    def propose(self, batch: Batch) -> Proposed:
        pyramid = self.backbone(batch)
        maps = pyramid.mapped(self.reduce)
        return self.read(maps, self.test_rois(pyramid, maps, batch), batch)

    def test_rois(self, pyramid: Pyramid, maps: Pyramid, batch: Batch) -> Tensor:
        rois = self.proposals(pyramid, batch, self.settings.learned)[0]
        for _ in range(self.settings.passes - 1):
            rois = self.refined(rois, self.head(maps, rois), batch)
        return torch.cat([rois, self.prior(batch)], 1)


class RegionIPOW(DenseIPOW):
    """With a head for any object, learned from mined boxes, and a judge of label-free regions."""

    def __init__(self, backbone: Backbone, pinned: Pinned, rois: Rois, concepts: Concepts) -> None:
        super().__init__(backbone, pinned, rois, concepts)
        self.judge = Judge()
        self.any_object = DenseProposals(backbone.channels)
        self.objectness = Readout(rois.width, 1)
        self.weighs_scores = concepts.objectness

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        pyramid = self.backbone(batch)
        proposals, losses = self.all_proposals(pyramid, batch)
        mined, belief = batch.mined[..., :4], batch.mined[..., 4]
        objects = torch.cat([batch.boxes, mined], 1)
        certainty = torch.cat([(batch.labels >= 0).float(), belief], 1)
        others, terms = self.any_object.learn(pyramid, batch, 32, objects, certainty)
        losses |= {f"any_{name}": value for name, value in terms.items()}
        proposals = torch.cat([proposals, others, jittered(batch, mined, belief, 32)], 1)
        rois = sample_rois(proposals, batch, self.settings.sampled, self.settings.foreground)
        z = self.head(pyramid.mapped(self.reduce), rois.boxes)
        features = F.relu(z)
        losses["class"] = self.class_loss(z, rois)
        losses["box"] = self.box_loss(features, rois, rois.labels >= 0)

        fit = fit_quality(B.iou(*B.cross(rois.boxes, objects))) * certainty[:, None]
        errors = F.binary_cross_entropy_with_logits(
            self.objectness(features)[..., 0], fit.amax(-1), reduction="none"
        )
        losses["objectness"] = 2 * image_mean(errors, rois.counted)
        # A likely object has concepts too, so it is not taught to have none.
        is_background = rois.background * (fit[..., -mined.shape[1] :].amax(-1) < 0.1)
        return losses | self.concepts.losses(z, rois.labels, is_background)

    def propose(self, batch: Batch) -> Proposed:
        pyramid = self.backbone(batch)
        maps = pyramid.mapped(self.reduce)
        for_known = self.test_rois(pyramid, maps, batch)[0]
        others, spotted = self.any_object.by_range(pyramid, batch, ANY_OBJECT_PROPOSALS)
        rois, outline = torch.cat([for_known, others]), None
        if self.settings.clustered:
            rois, outline = self.judge(batch.inputs[0], batch.regions[0], rois)
        found = self.read(maps, rois[None], batch)
        elsewhere, count = torch.full_like(rois[:, 0], UNSPOTTED), for_known.shape[0]
        spotted = torch.cat([elsewhere[:count], spotted, elsewhere[count + others.shape[0] :]])
        # The proposals for any object fit known ones less well than the known classes' own do.
        nameable = torch.arange(rois.shape[0], device=rois.device) < count
        evidence = self._with_opinions(found.evidence, outline, spotted)
        return Proposed(rois, found.boxes, rois, evidence, nameable)

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        pyramid, outline = self.backbone(batch), None
        if self.settings.clustered:
            outline = self.judge(batch.inputs[0], batch.regions[0, :1], boxes)[1][: boxes.shape[0]]
        others, spotted = self.any_object.by_range(pyramid, batch, ANY_OBJECT_PROPOSALS)
        spotted = (fit_quality(B.iou(*B.cross(boxes, others))) * spotted).amax(1)
        evidence = self.read(pyramid.mapped(self.reduce), boxes[None], batch).evidence
        return self._with_opinions(evidence, outline, spotted)

    def objects(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """One image's boxes of anything at all, and the belief in each. No class takes part."""
        pyramid = self.backbone(batch)
        boxes, spotted = self.any_object.by_range(pyramid, batch, ANY_OBJECT_PROPOSALS // 2)
        z = self.head(pyramid.mapped(self.reduce), boxes[None])[0]
        return boxes, (self.objectness(F.relu(z))[:, 0].sigmoid() * spotted).sqrt()

    def _with_opinions(
        self, evidence: Evidence, outline: Tensor | None, spotted: Tensor
    ) -> Evidence:
        assert evidence.z is not None
        learned = self.objectness(F.relu(evidence.z))[:, 0].sigmoid()
        return replace(evidence, objectness=learned, outline=outline, proposal=spotted)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        known, unknown = super().factors(evidence, others)
        if not self.weighs_scores:
            return known, unknown
        learned = evidence.objectness
        assert learned is not None
        opinions = [v for v in (learned, evidence.outline, evidence.proposal) if v is not None]
        if not foreground_cues(evidence):  # the classifier takes unknown objects for background
            del unknown["foreground"]
        return (
            known | {"objectness": learned[:, None].sqrt()},
            unknown | {"objectness": torch.stack(opinions).prod(0) ** (1 / len(opinions))},
        )
