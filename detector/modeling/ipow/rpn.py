"""The `paper` recipe's learned proposals: Detectron2's RPN, with a cheaper backward pass."""

import torch
from detectron2.modeling.anchor_generator import DefaultAnchorGenerator
from detectron2.modeling.box_regression import Box2BoxTransform
from detectron2.modeling.matcher import Matcher
from detectron2.modeling.proposal_generator.rpn import RPN, StandardRPNHead
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch
from detector.modeling.common.pooling import Pyramid

SHAPES = 3  # anchors at each position
SAMPLED = 256


class AnchorProposals(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.rpn = RPN(
            in_features=[],
            head=StandardRPNHead(in_channels=channels, num_anchors=SHAPES),
            anchor_generator=DefaultAnchorGenerator(
                sizes=[[32], [64], [128], [256], [512]],
                aspect_ratios=[[0.5, 1.0, 2.0]],
                strides=[4, 8, 16, 32, 64],
                offset=0.0,
            ),
            anchor_matcher=Matcher([0.3, 0.7], [0, -1, 1], allow_low_quality_matches=True),
            box2box_transform=Box2BoxTransform((1.0, 1.0, 1.0, 1.0)),
            batch_size_per_image=SAMPLED,
            positive_fraction=0.5,
            pre_nms_topk=(2000, 1000),
            post_nms_topk=(1000, 1000),
        )

    def forward(
        self, pyramid: Pyramid, batch: Batch, count: int
    ) -> tuple[Tensor, dict[str, Tensor]]:
        maps = [level.permute(0, 3, 1, 2) for level in pyramid.levels]
        anchors = self.rpn.anchor_generator(maps)
        sizes = [size[::-1] for size in batch.pixel_sizes]
        # The loss comes first: autocast would otherwise reuse weights cast without a gradient.
        losses = self._losses(pyramid, batch, anchors, sizes) if self.training else {}
        with torch.no_grad():
            logits, deltas = self.rpn.rpn_head(maps)
            found = self.rpn.predict_proposals(
                anchors,
                [level.permute(0, 2, 3, 1).flatten(1).float() for level in logits],
                [level.permute(0, 2, 3, 1).reshape(len(level), -1, 4).float() for level in deltas],
                sizes,
            )
        boxes = [image.proposal_boxes.tensor[:count] for image in found]
        return B.clipped(nn.utils.rnn.pad_sequence(boxes, True), batch.sizes), losses

    def _losses(
        self, pyramid: Pyramid, batch: Batch, anchors: list[Boxes], sizes: list[tuple[int, int]]
    ) -> dict[str, Tensor]:
        images = zip(sizes, batch.boxes, batch.labels >= 0)
        truth = [Instances(size, gt_boxes=Boxes(boxes[real])) for size, boxes, real in images]
        labels, matched = map(torch.stack, self.rpn.label_and_sample_anchors(anchors, truth))
        labels, chosen = labels.int().topk(min(SAMPLED, labels.shape[1]))  # unsampled ones are -1
        logits, deltas = self.at_anchors(pyramid, chosen)
        wanted = B.deltas_to(Boxes.cat(anchors).tensor[chosen], B.picked(matched, chosen))
        errors = F.binary_cross_entropy_with_logits(logits, (labels == 1).float(), reduction="none")
        return {
            "proposal_score": (errors * (labels >= 0)).mean(),
            "proposal_box": ((deltas - wanted).abs().sum(-1) * (labels == 1)).mean(),
        }

    def at_anchors(self, pyramid: Pyramid, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """The head's outputs at the few anchors that have a loss, and so need a gradient."""
        position, shape = chosen // SHAPES, chosen % SHAPES
        level = torch.bucketize(position, pyramid.layout[:, 0].contiguous(), right=True) - 1
        start, width, height, _ = pyramid.layout[level][..., None].unbind(-2)  # (B, anchors, 1)
        window = torch.arange(9, device=chosen.device)
        y = (position[..., None] - start) // width + window // 3 - 1
        x = (position[..., None] - start) % width + window % 3 - 1
        on_map = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        rows = ((start + y * width + x) * on_map).flatten(1)
        patches = B.picked(pyramid.table, rows).unflatten(1, (-1, 9)) * on_map[..., None]

        def apply(conv: nn.Conv2d, inputs: Tensor) -> Tensor:
            return F.linear(inputs, conv.weight.permute(0, 2, 3, 1).flatten(1), conv.bias)

        head = self.rpn.rpn_head
        hidden = F.relu(apply(head.conv, patches.flatten(2)))
        logits = apply(head.objectness_logits, hidden).gather(2, shape[..., None])
        deltas = apply(head.anchor_deltas, hidden).unflatten(2, (SHAPES, 4))
        deltas = deltas.gather(2, shape[..., None, None].expand(-1, -1, 1, 4))
        return logits[..., 0].float(), deltas[:, :, 0].float()
