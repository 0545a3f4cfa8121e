"""A concept's map from a few points on it, with no teacher."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from detector.modeling.common.patches import PATCH
from detector.modeling.sight.maps import patch_inputs
from detector.modeling.sight.model import BY_POINTS, Sight
from detector.modeling.sight.ownership import Reach

FEWEST = 2
THRESHOLD = 0.85  # of the way from an ordinary patch to a point that the filter has not seen
GAIN = 4.1  # logits over that way
WEIGHT = 2.0  # in the class decision, where no training has weighed the concept


@dataclass(frozen=True)
class Point:
    """In the pixels of the image as the backbone saw it."""

    features: Tensor
    at: Tensor  # (2,)
    box: Tensor  # (4,) of the object that it is on


def contrast(on_part: Tensor, on_object: Tensor) -> tuple[Tensor, Tensor]:
    """A linear filter for what some patches have and their boxes' mean patches do not; both are
    (examples, inputs). Returns its weights and bias, and how much the examples disagree."""
    differences = on_part - on_object
    differences[:, -differences.shape[1] // 3 :] = 0  # the neighbourhood's mean blurs the part
    direction = differences.mean(0)
    others = (len(differences) * direction - differences) / (len(differences) - 1)
    rises = (others * differences).sum(1)
    rise = rises.mean().clamp(min=0.1 * direction.square().sum() + 1e-6)
    floor = (on_object @ direction).mean().clamp(min=0)  # 0 is any patch of any photo
    bias = -(floor + THRESHOLD * rise)
    return GAIN * torch.cat([direction, bias[None]]) / rise, rises.std() / rise


def teach(sight: Sight, row: int, points: Sequence[Point]) -> None:
    rows, patches = sight.rows, zip(*(_patches(sight, point) for point in points))
    rows.readouts[row], rows.filters[row] = 0, contrast(*map(torch.stack, patches))[0]
    if not rows.source[row]:
        holders = sight.holders[:, row]
        rows.weights[row], rows.usual[row] = WEIGHT * holders, 0.5 * holders
    rows.source[row] = BY_POINTS


def _patches(sight: Sight, point: Point) -> tuple[Tensor, Tensor]:
    inputs = sight.trunk.standardised(patch_inputs(point.features).float())
    height, width = point.features.shape[:2]
    column, row = (point.at / PATCH).long().tolist()
    inside = Reach(point.features, point.box[None]).within()[0] > 0
    return inputs[min(row, height - 1) * width + min(column, width - 1)], inputs[inside].mean(0)
