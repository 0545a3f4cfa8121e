"""From an image's candidates to its detections."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torchvision.ops import batched_nms, nms

from detector.modeling.common import boxes as B
from detector.modeling.common.batch import Candidates, Evidence
from detector.settings.flags import Thresholds

UNKNOWN_LABEL = -1
BEFORE_NMS = 30  # candidates for each box of the cap
VOTING_IOU = 0.6
ALIKE = 0.9  # the cosine between the looks of a row of things and of one of them
ROUNDS = 15  # so long a chain of boxes, each hiding the next, is resolved; odd, to show no repeat


@dataclass(frozen=True)
class Suppression:
    known_iou: float = 0.5
    unknown_iou: float = 0.5
    voting: bool = False


@dataclass(frozen=True)
class Selected:
    boxes: Tensor  # (n, 4)
    labels: Tensor  # (n,) a class index, or UNKNOWN_LABEL
    scores: Tensor  # (n,)
    evidence: Evidence

    @classmethod
    def joined(cls, parts: Sequence["Selected"]) -> "Selected":
        a, b, c = map(torch.cat, zip(*((own.boxes, own.labels, own.scores) for own in parts)))
        return cls(a, b, c, Evidence.joined([own.evidence for own in parts]))

    def __getitem__(self, rows: Tensor) -> "Selected":
        return Selected(self.boxes[rows], self.labels[rows], self.scores[rows], self.evidence[rows])


def select(
    found: Candidates, rules: Suppression, known_cut: float = 0.05, cap: int | None = 100
) -> Selected:
    """The best known boxes and then the best unknown ones, as the benchmarks count them."""
    most = cap and cap * BEFORE_NMS
    rows, labels = (found.known >= known_cut).nonzero(as_tuple=True)
    scores = found.known[rows, labels]
    order = scores.argsort(dim=0, descending=True, stable=True)[:most]
    rows, labels, scores = rows[order], labels[order], scores[order]
    boxes = found.boxes[rows]
    kept = batched_nms(boxes, scores, labels, rules.known_iou)[:cap]
    placed = _voted(boxes, labels, scores, kept) if rules.voting else boxes[kept]

    others = found.unknown.argsort(dim=0, descending=True, stable=True)[:most]
    others = others[
        nms(found.unknown_boxes[others], found.unknown[others], rules.unknown_iou)[:cap]
    ]
    return Selected(
        torch.cat([placed, found.unknown_boxes[others]]),
        torch.cat([labels[kept], torch.full_like(others, UNKNOWN_LABEL)]),
        torch.cat([scores[kept], found.unknown[others]]),
        found.evidence[torch.cat([rows[kept], others])],
    )


def labelled(found: Candidates, known_cut: float) -> Selected:
    """Every candidate, under the label that fits it best."""
    scores, labels = found.known.max(1)
    is_known = (scores >= known_cut) | (scores >= found.unknown)
    scores = torch.where(is_known, scores, found.unknown)
    return Selected(
        found.boxes, torch.where(is_known, labels, UNKNOWN_LABEL), scores, found.evidence
    )


def _voted(boxes: Tensor, labels: Tensor, scores: Tensor, kept: Tensor) -> Tensor:
    """The boxes that a winner suppressed still know something of where the object is."""
    votes = (B.iou(*B.cross(boxes[kept], boxes)) > VOTING_IOU) & (labels[kept, None] == labels)
    weights = votes * scores.square()
    return weights @ boxes / weights.sum(1, keepdim=True).clamp(min=1e-12)


def for_display(found: Selected, least: Thresholds) -> Selected:
    """The few boxes worth showing: one label for each object, and no unknown box on a known
    object, on a part of one, or on a better unknown box."""
    is_known = found.labels != UNKNOWN_LABEL
    sure = found.scores >= torch.where(is_known, least.known_threshold, least.unknown_threshold)
    found, is_known = found[sure], is_known[sure]
    ranks = found.scores.new_tensor(least.seniority)[found.labels] if least.seniority else 0
    # The known boxes come first, so their rows are the same among all.
    winners = nms(found.boxes[is_known], (found.scores - ranks)[is_known], 0.7)
    named = torch.zeros_like(is_known).long().scatter(0, winners, torch.ones_like(winners)) > 0
    a, b = B.cross(found.boxes, found.boxes)
    apart = is_known & (B.area(a) < least.apart * B.area(b))
    repeats = (B.iou(a, b) > 0.4) | ((B.inside(a, b) > 0.8) & ~apart)
    repeats = repeats | ((B.inside(b, a) > 0.8) & ~is_known)  # around a better unknown box
    rows = torch.arange(is_known.shape[0], device=is_known.device)
    hides = (repeats & (rows[:, None] > rows)).float()
    shown = free = named | (~is_known & ~_rows_of_things(found, ~is_known))
    for _ in range(ROUNDS):  # only a box that is shown hides another
        shown = named | (free & (hides @ shown.float() == 0))
    if least.max_unknown is not None:
        shown = shown & ((shown & ~is_known).long().cumsum(0) <= least.max_unknown)
    return found[shown]


def _rows_of_things(found: Selected, among: Tensor) -> Tensor:
    """The boxes around two or more good ones that look just like them."""
    looks, (part, whole) = found.evidence.looks, B.cross(found.boxes, found.boxes)
    if looks is None:
        return torch.zeros_like(among)
    members = (B.inside(part, whole) > 0.8) & (B.area(part) < 0.6 * B.area(whole)) & among[:, None]
    members = members & (looks @ looks.T > ALIKE) & (found.scores[:, None] > 0.6 * found.scores)
    apart = (B.iou(part, whole) < 0.2).float()
    return ((apart @ members.float()) * members).any(0)
