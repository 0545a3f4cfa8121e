"""What our speed is measured against."""

import torch
from detectron2.config import get_cfg
from detectron2.modeling import build_model
from detectron2.structures import Boxes, Instances
from detectron2.utils.events import EventStorage

from detector.modeling.backbones.resnet import load_imagenet
from detector.modeling.common.batch import Sample
from detector.modeling.common.layers import PIXEL_MEAN, PIXEL_STD

# Detectron2's own settings for Faster R-CNN R50-FPN, with the changes that timm's weights need.
STOCK = {
    "DEVICE": "cpu",
    "PIXEL_MEAN": list(PIXEL_MEAN),
    "PIXEL_STD": list(PIXEL_STD),
    "BACKBONE.NAME": "build_resnet_fpn_backbone",
    "RESNETS.OUT_FEATURES": ["res2", "res3", "res4", "res5"],
    "RESNETS.STRIDE_IN_1X1": False,
    "FPN.IN_FEATURES": ["res2", "res3", "res4", "res5"],
    "ANCHOR_GENERATOR.SIZES": [[32], [64], [128], [256], [512]],
    "RPN.IN_FEATURES": ["p2", "p3", "p4", "p5", "p6"],
    "RPN.PRE_NMS_TOPK_TRAIN": 2000,
    "RPN.PRE_NMS_TOPK_TEST": 1000,
    "RPN.POST_NMS_TOPK_TRAIN": 1000,
    "ROI_HEADS.NAME": "StandardROIHeads",
    "ROI_HEADS.IN_FEATURES": ["p2", "p3", "p4", "p5"],
    "ROI_HEADS.NUM_CLASSES": 20,
    "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
    "ROI_BOX_HEAD.NUM_FC": 2,
    "ROI_BOX_HEAD.POOLER_RESOLUTION": 7,
    # Untrained classes all score near the usual cut, which would give NMS thousands of boxes.
    "ROI_HEADS.SCORE_THRESH_TEST": 0.5,
}


class StockFasterRCNN:
    def __init__(self, weights: str) -> None:
        config = get_cfg()
        config.merge_from_list(
            [item for key, value in STOCK.items() for item in (f"MODEL.{key}", value)]
        )
        self.model = build_model(config)
        load_imagenet(self.model.backbone.bottom_up, weights)
        self.optimizer = torch.optim.SGD(
            [p for p in self.model.parameters() if p.requires_grad], 1e-5, 0.9
        )

    @torch.no_grad()
    def detect(self, sample: Sample) -> None:
        self.model.eval()([self._inputs(sample)])

    def step(self, samples: list[Sample]) -> None:

        with EventStorage():
            losses = self.model.train()([self._inputs(sample) for sample in samples])
        torch.stack(list(losses.values())).sum().backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    @staticmethod
    def _inputs(sample: Sample) -> dict[str, object]:
        truth = Instances(sample.size[::-1], gt_boxes=Boxes(sample.boxes), gt_classes=sample.labels)
        return {"image": sample.inputs.permute(2, 0, 1).contiguous(), "instances": truth}
