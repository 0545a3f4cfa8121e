"""IPOW: a two-stage detector whose class and unknown scores come from concepts.

Shapes: B images, N RoIs, C known classes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from concepts.vocabulary import Pinned
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Evidence, Proposed
from detector.modeling.common.layers import Readout, image_mean
from detector.modeling.common.model import Backbone, Factors, OpenWorldModel, product
from detector.modeling.common.pooling import Pyramid
from detector.modeling.concepts.model import ConceptModel, foreground_cues, unknown_factors
from detector.modeling.ipow.box_prior import BoxPrior
from detector.modeling.ipow.sampling import Sampled, sample_rois
from detector.settings.config import Concepts, Rois

DELTA_SCALE = (0.1, 0.1, 0.2, 0.2)


class IPOW(OpenWorldModel):
    delta_scale: Tensor

    def __init__(
        self,
        backbone: Backbone,
        proposals: nn.Module,
        pinned: Pinned,
        rois: Rois,
        concepts: Concepts,
    ) -> None:
        super().__init__()
        self.backbone, self.proposals, self.settings = backbone, proposals, rois
        self.prior = BoxPrior(rois.gmm)
        # Eq. 3, the concept head: a 1×1 convolution and two linear layers.
        self.reduce = nn.Linear(backbone.channels, rois.channels, bias=False)  # padding stays zero
        self.hidden = nn.Linear(rois.channels * rois.size**2, rois.width)
        self.to_z = nn.Linear(rois.width, rois.width)
        self.concepts = ConceptModel(rois.width, pinned, concepts)
        self.regressor = Readout(rois.width, 4)
        self.register_buffer("delta_scale", torch.tensor(DELTA_SCALE), persistent=False)

    def head(self, maps: Pyramid, boxes: Tensor) -> Tensor:
        """Eq. 2 and 3: z (B, N, width), from maps that have been through `reduce`."""
        return self.to_z(F.relu(self.hidden(maps.pool(boxes, self.settings.size).flatten(2))))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        pyramid = self.backbone(batch)
        proposals, losses = self.all_proposals(pyramid, batch)
        rois = sample_rois(proposals, batch, self.settings.sampled, self.settings.foreground)
        z = self.head(pyramid.mapped(self.reduce), rois.boxes)
        losses["class"] = self.class_loss(z, rois)
        losses["box"] = self.box_loss(F.relu(z), rois, rois.labels >= 0)
        return losses | self.concepts.losses(z, rois.labels, rois.background)

    def all_proposals(self, pyramid: Pyramid, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """The learned proposals and those of the GMM, and in training the former's losses."""
        learned, losses = self.proposals(pyramid, batch, self.settings.learned)
        return torch.cat([learned, self.prior(batch)], 1), losses

    def class_loss(self, z: Tensor, rois: Sampled) -> Tensor:
        errors = F.cross_entropy(self.concepts.logits(z).mT, rois.labels + 1, reduction="none")
        return image_mean(errors, rois.counted)

    def box_loss(self, features: Tensor, rois: Sampled, regressed: Tensor) -> Tensor:
        wanted = B.deltas_to(rois.boxes, rois.targets) / self.delta_scale
        errors = (self.regressor(features) - wanted).abs().sum(-1) * regressed
        return image_mean(errors, rois.counted)

    def propose(self, batch: Batch) -> Proposed:
        pyramid = self.backbone(batch)
        rois = self.all_proposals(pyramid, batch)[0]
        return self.read(pyramid.mapped(self.reduce), rois, batch)

    def describe(self, batch: Batch, boxes: Tensor) -> Evidence:
        return self.read(self.backbone(batch).mapped(self.reduce), boxes[None], batch).evidence

    def read(self, maps: Pyramid, rois: Tensor, batch: Batch) -> Proposed:
        z = self.head(maps, rois)
        refined = self.refined(rois, z, batch)[0]
        return Proposed(rois[0], refined, refined, self.concepts.evidence(z[0]))

    def refined(self, rois: Tensor, z: Tensor, batch: Batch) -> Tensor:
        return B.clipped(B.moved(rois, self.regressor(F.relu(z)) * self.delta_scale), batch.sizes)

    def factors(self, evidence: Evidence, others: Factors) -> tuple[Factors, Factors]:
        """Eq. 23 and 24."""
        probabilities = evidence.logits.softmax(-1)
        known = {"class": probabilities[:, 1:]} | others | self.concepts.rectification(evidence)
        cues = foreground_cues(evidence) or [1 - probabilities[:, 0]]
        return known, unknown_factors(cues, product(known))
