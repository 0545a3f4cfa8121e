"""What the trainer and the predictor ask of any method."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from concepts.vocabulary import Pinned
from detector.modeling.backbones.neck import PatchNeck
from detector.modeling.backbones.resnet import FoldedConv, ResNetFPN
from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch, Candidates, Evidence
from detector.modeling.common.layers import cast_for_inference
from detector.modeling.common.pooling import Pyramid
from detector.modeling.concepts.decomposition import BackgroundSpace
from detector.modeling.concepts.model import ConceptModel
from detector.modeling.quick.familiarity import Familiarity, appearance
from detector.modeling.quick.probe import ConceptProbe
from detector.settings.config import Config

MARGIN = 1.3


class OpenWorldModel(nn.Module):
    def __init__(self, config: Config, pinned: Pinned, token_width: int) -> None:
        super().__init__()
        self.config = config
        frozen = config.backbone.kind == "dinov2"
        self.backbone = PatchNeck(token_width, config.backbone.dropout) if frozen else ResNetFPN()
        classes, shared = len(pinned.vocabulary.classes), len(pinned.vocabulary.shared)
        probed = config.concepts.probe and config.concepts.shared and config.method != "orthogonal"
        self.probe = ConceptProbe(classes, shared, token_width) if probed and shared else None
        self.familiarity = (
            Familiarity(classes, token_width) if config.concepts.familiarity else None
        )

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The training losses."""
        raise NotImplementedError

    def detect(self, batch: Batch) -> Candidates:
        """The candidates of a batch of one image. Alone, no other image's padding can touch it."""
        raise NotImplementedError

    def scores(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """The known (N, C) and unknown (N,) scores, from the evidence and nothing else."""
        raise NotImplementedError

    def explainer(self) -> ConceptModel:
        """The concept model that the final scores come from."""
        raise NotImplementedError

    def pool(self, maps: Pyramid, boxes: Tensor, size: int) -> Tensor:
        if isinstance(self.backbone, PatchNeck):  # a margin shows where the object ends
            boxes = B.around(B.centres(boxes), B.sides(boxes) * MARGIN)
        return maps.pool(boxes, size)

    def with_appearance(self, evidence: Evidence, batch: Batch, boxes: Tensor) -> Evidence:
        """With what the boxes' frozen features add."""
        if not self.familiarity and not self.probe:
            return evidence
        looks = appearance(batch.inputs[0], boxes)
        return replace(
            evidence,
            familiarity=self.familiarity(looks) if self.familiarity else None,
            shared=self.probe(looks, evidence.shared) if self.probe else evidence.shared,
        )

    def finish_training(self) -> None:
        for module in self.modules():
            if isinstance(module, BackgroundSpace):
                module.fit()

    def freeze(self, dtype: torch.dtype) -> None:
        """For inference only: the weights are folded and cast for good."""
        for module in list(self.modules()):
            for name, child in module.named_children():
                if isinstance(child, FoldedConv):
                    setattr(module, name, child.baked())
        cast_for_inference(self, dtype)
        self.to(memory_format=torch.channels_last).requires_grad_(False).eval()  # type: ignore[call-overload]
