"""IPOW: a two-stage detector whose class and unknown scores come from concepts.

Shapes: B images, N RoIs, G labelled boxes, P mined objects, C known classes.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concepts.vocabulary import Pinned
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Candidates, Evidence
from detector.modeling.common.layers import Readout, image_mean
from detector.modeling.common.model import OpenWorldModel
from detector.modeling.common.pooling import Pyramid
from detector.modeling.concepts.model import ConceptModel, unknown_score
from detector.modeling.ipow.box_prior import BoxPrior
from detector.modeling.ipow.rpn import AnchorProposals
from detector.modeling.ipow.sampling import jittered, sample_rois
from detector.modeling.quick.dense import DenseProposals
from detector.modeling.quick.judge import Judge, fit_quality
from detector.settings.config import Config

DELTA_SCALE = (0.1, 0.1, 0.2, 0.2)
ANY_OBJECT_PROPOSALS = 60  # of each range of size
UNSPOTTED = 0.25  # stands in for their score on boxes from elsewhere


class IPOW(OpenWorldModel):
    delta_scale: Tensor

    def __init__(self, config: Config, pinned: Pinned, token_width: int) -> None:
        super().__init__(config, pinned, token_width)
        rois, channels = config.rois, self.backbone.channels
        self.frozen = config.backbone.kind == "dinov2"
        self.proposals = DenseProposals(channels) if self.frozen else AnchorProposals(channels)
        self.prior = BoxPrior(rois.gmm)
        # Eq. 3, the concept head: a 1×1 convolution and two linear layers.
        self.reduce = nn.Linear(channels, rois.channels, bias=False)  # padding stays zero
        self.hidden = nn.Linear(rois.channels * rois.size**2, rois.width)
        self.to_z = nn.Linear(rois.width, rois.width)
        self.concepts = ConceptModel(rois.width, pinned, config.concepts)
        self.regressor = Readout(rois.width, 4)
        self.register_buffer("delta_scale", torch.tensor(DELTA_SCALE), persistent=False)
        self.judge = Judge() if rois.regions else None
        if self.judge:
            self.any_object = DenseProposals(channels)
            self.objectness = Readout(rois.width, 1)

    def explainer(self) -> ConceptModel:
        return self.concepts

    def head(self, maps: Pyramid, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """z, and the features that the box regressor and the objectness read."""
        z = self.to_z(F.relu(self.hidden(self.pool(maps, boxes, self.config.rois.size).flatten(2))))
        return z, F.relu(z)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        pyramid, settings = self.backbone(batch), self.config.rois
        learned, losses = self.proposals(pyramid, batch, settings.learned)
        pool = [learned, self.prior(batch)]
        if self.frozen:  # few proposals, so the labelled boxes are multiplied
            pool.append(jittered(batch, batch.boxes, batch.labels >= 0, settings.sampled // 3))
        if self.judge:
            objects = torch.cat([batch.boxes, batch.mined[..., :4]], 1)
            certainty = torch.cat([(batch.labels >= 0).float(), batch.mined[..., 4]], 1)
            others, terms = self.any_object.learn(pyramid, batch, 32, objects, certainty)
            losses |= {f"any_{name}": value for name, value in terms.items()}
            pool += [others, jittered(batch, batch.mined[..., :4], batch.mined[..., 4], 32)]
        rois = sample_rois(torch.cat(pool, 1), batch, settings.sampled, settings.foreground)
        z, features = self.head(pyramid.mapped(self.reduce), rois.boxes)

        errors = F.cross_entropy(
            self.concepts.logits(z).mT, rois.labels.clamp(min=-1) + 1, reduction="none"
        )
        losses["class"] = image_mean(errors, rois.counted)
        wanted = B.deltas_to(rois.boxes, rois.targets) / self.delta_scale
        errors = (self.regressor(features) - wanted).abs().sum(-1) * rois.near
        losses["box"] = image_mean(errors, rois.counted) * (0.5 if self.frozen else 1)
        is_background = rois.counted * (rois.labels < 0)
        if self.judge:
            fit = fit_quality(B.iou(*B.cross(rois.boxes, objects)))
            wanted = (fit * certainty[:, None]).amax(-1)
            errors = F.binary_cross_entropy_with_logits(
                self.objectness(features)[..., 0], wanted, reduction="none"
            )
            losses["objectness"] = 2 * image_mean(errors, rois.counted)
            # A likely object has concepts too, so it is not taught to have none.
            mined = (fit * certainty[:, None])[..., batch.boxes.shape[1] :].amax(-1)
            is_background = is_background * (mined < 0.1)
        return losses | self.concepts.losses(z, rois.labels, is_background)

    def detect(self, batch: Batch) -> Candidates:
        pyramid, settings = self.backbone(batch), self.config.rois
        maps = pyramid.mapped(self.reduce)
        boxes = self.proposals(pyramid, batch, settings.learned)[0]
        for _ in range(settings.passes - 1):
            boxes = self._refined(boxes, self.head(maps, boxes)[1], batch)
        boxes = torch.cat([boxes, self.prior(batch)], 1)
        for_known = boxes[0]
        if self.judge:
            others, spotted = self.any_object.by_range(pyramid, batch, ANY_OBJECT_PROPOSALS)
            boxes, judged = self.judge(
                batch.inputs[0], batch.regions[0], torch.cat([boxes[0], others])
            )
            boxes = boxes[None]
        z, features = self.head(maps, boxes)
        evidence = self.concepts.evidence(z[0])
        refined = self._refined(boxes, features, batch)[0]
        evidence = self.with_appearance(evidence, batch, boxes[0])
        if not self.judge:
            return Candidates(refined, refined, *self.scores(evidence), evidence)
        learned = self.objectness(features)[0, :, 0].sigmoid()
        before, after = (
            torch.full_like(own[:, 0], UNSPOTTED) for own in (for_known, batch.regions[0])
        )
        proposal = torch.cat([before, spotted, after])
        evidence = replace(evidence, objectness=learned, outline=judged, proposal=proposal)
        known, unknown = self.scores(evidence)
        # The proposals for any object fit known ones less well than the known classes' own do.
        known = (
            known
            * (torch.arange(known.shape[0], device=known.device) < for_known.shape[0])[:, None]
        )
        return Candidates(refined, boxes[0], known, unknown, evidence)

    def scores(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        probabilities = evidence.logits.softmax(-1)
        known = self.concepts.rectified(probabilities[:, 1:], evidence)
        strongest = None if evidence.shared is None else evidence.shared.amax(-1)
        cues = [
            cue for cue in (strongest, evidence.residual, evidence.background) if cue is not None
        ]
        opinions = (evidence.objectness, evidence.outline, evidence.proposal)
        votes = [vote for vote in opinions if vote is not None]
        if not self.config.concepts.objectness or evidence.objectness is None:
            return known, unknown_score(cues or [1 - probabilities[:, 0]], known)
        is_object = torch.stack(votes).prod(0) ** (1 / len(votes))
        unknown = unknown_score(cues or [torch.ones_like(is_object)], known)
        return known * evidence.objectness[:, None].sqrt(), unknown * is_object

    def _refined(self, boxes: Tensor, features: Tensor, batch: Batch) -> Tensor:
        return B.clipped(B.moved(boxes, self.regressor(features) * self.delta_scale), batch.sizes)
