"""OrthogonalDet's label assignment and losses, for a whole batch at once.

Shapes: B images, N predictions, G labelled boxes, C known classes; column 0 is unknown.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Batch
from detector.modeling.common.layers import image_mean

CLASS_WEIGHT, L1_WEIGHT, GIOU_WEIGHT = 2.0, 5.0, 2.0
UNKNOWN_CANDIDATES, UNKNOWN_WEIGHT = 10, 0.1
ALPHA = 0.25
NEARBY_IOU = 0.25


def focal_terms(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """The focal loss if the target is 1, and if it is 0."""
    p = probabilities.clamp(0, 1)
    return -ALPHA * (1 - p) ** 2 * (p + 1e-8).log(), -(1 - ALPHA) * p**2 * (1 - p + 1e-8).log()


@torch.no_grad()
def dynamic_match(joint: Tensor, boxes: Tensor, batch: Batch, most: int = 5) -> Tensor:
    """Each prediction's labelled box (B, N), or -1.

    An object takes its k cheapest predictions, k being the sum of its best IoUs. A prediction that
    two objects want goes to the cheaper, and an object left with none takes a free one.
    """
    real = (batch.labels >= 0)[:, None]  # (B, 1, G)
    own, truth = B.cross(boxes, batch.boxes)
    right, wrong = focal_terms(
        joint.gather(2, (batch.labels.clamp(min=0) + 1)[:, None].expand(-1, boxes.shape[1], -1))
    )
    distance = ((own - truth).abs() / B.twice(batch.sizes)[:, None]).sum(-1)
    centred = ((B.centres(own) - B.centres(truth)).abs() < B.sides(truth) / 2).all(-1)
    cost = CLASS_WEIGHT * (right - wrong) + L1_WEIGHT * distance - GIOU_WEIGHT * B.giou(own, truth)
    cost = (cost + 100 * ~centred).nan_to_num(1e4)

    most = min(most, boxes.shape[1])
    k = B.iou(own, truth).topk(most, dim=1).values.sum(1, keepdim=True).floor().clamp(min=1)
    wanted = torch.arange(most, device=k.device)[:, None] < k  # (B, most, G)
    claims = torch.zeros_like(centred).scatter(
        1, cost.topk(most, dim=1, largest=False).indices, wanted
    )
    owner = _cheapest(cost, claims & real)

    left_out = real & (owner[..., None] != torch.arange(cost.shape[2], device=k.device)).all(
        1, keepdim=True
    )
    free = (owner < 0)[..., None]
    second = torch.zeros_like(centred).scatter(
        1, (cost + 1e5 * ~free).argmin(1, keepdim=True), left_out
    )
    return torch.where(owner < 0, _cheapest(cost, second), owner)


def _cheapest(cost: Tensor, claims: Tensor) -> Tensor:
    return torch.where(claims.any(-1), cost.masked_fill(~claims, torch.inf).argmin(-1), -1)


@torch.no_grad()
def unknown_pseudo_labels(joint: Tensor, matched: Tensor) -> Tensor:
    """The unmatched predictions among the best-scoring few are taken for unknown objects."""
    best = joint.sum(-1).topk(min(UNKNOWN_CANDIDATES, joint.shape[1])).indices
    return torch.zeros_like(matched).scatter(1, best, True) & ~matched


def stage_losses(
    joint: Tensor, boxes: Tensor, batch: Batch, most: int
) -> tuple[dict[str, Tensor], Tensor]:
    """The losses of one stage, and each prediction's class index or -1."""
    owner = dynamic_match(joint, boxes, batch, most)
    matched, owner = owner >= 0, owner.clamp(min=0)
    labels = torch.where(matched, B.picked(batch.labels, owner), -1)
    unknown = unknown_pseudo_labels(joint, matched)
    targets = F.one_hot(labels + 1, joint.shape[-1]).bool() & (matched | unknown)[..., None]
    errors = torch.where(targets, *focal_terms(joint)).sum(-1)
    weights = torch.where(unknown, UNKNOWN_WEIGHT, 1.0) * (
        matched | ~batch.in_crowd(boxes.detach())
    )
    truth = B.picked(batch.boxes, owner)
    terms = {
        "class": CLASS_WEIGHT * errors * weights,
        "l1": L1_WEIGHT * ((boxes - truth).abs() / B.twice(batch.sizes)).sum(-1) * matched,
        "giou": GIOU_WEIGHT * (1 - B.giou(boxes, truth)) * matched,
    }
    count = matched.sum(1).clamp(min=1)
    return {name: (term.sum(1) / count).mean() for name, term in terms.items()}, labels


def nearby_loss(starts: Tensor, boxes: Tensor, batch: Batch) -> Tensor:
    """Five matches an object teach regression too slowly for a short schedule, so every box that
    starts near an object is drawn to it."""
    overlap, owner = (B.iou(*B.cross(starts, batch.boxes)) * (batch.labels >= 0)[:, None]).max(-1)
    return image_mean(
        1 - B.giou(boxes, B.picked(batch.boxes, owner)), (overlap > NEARBY_IOU).float()
    )
