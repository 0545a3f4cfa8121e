"""What each seen concept says for each class, and how much is left to overall appearance.

Shapes: N boxes, K concepts, C classes.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.backbones.encoders import Encoder
from detector.modeling.sight.model import UNCHECKED, Sight
from detector.training.examples import Example, covering
from owod_common.hardware import mixed_precision
from owod_common.processes import spread

BOXES = 120  # of each class, where it has that many
STAND_INS = 30
PENALTY = 0.1  # on the squared weights, against the summed cross-entropy


def fit_decision(
    sight: Sight, examples: Sequence[Example], encoder: Encoder, known_rows: Tensor
) -> None:
    """`known_rows` (K,) marks the concepts whose `usual` values hold from an earlier task."""
    rows, classes = sight.rows, len(sight.holders)
    seen, labels = _sightings(sight, examples, encoder)
    expected = 0.5 * sight.holders.T * (rows.source != UNCHECKED)[:, None]
    rows.usual.copy_(torch.where(known_rows[:, None], rows.usual, expected))
    generator = torch.Generator().manual_seed(0)
    for label in range(classes):
        if (labels == label).any():
            rows.usual[:, label] = seen[labels == label].mean(0)
        else:  # an earlier class with no box in this task
            usual = rows.usual[:, label].cpu().expand(STAND_INS, -1)
            seen = torch.cat([seen, usual.bernoulli(generator=generator)])
            labels = F.pad(labels, (0, STAND_INS), value=label)

    weights = torch.zeros(seen.shape[1], classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = F.cross_entropy(seen @ weights, labels) + PENALTY * weights.square().sum() / len(
            seen
        )
        value.backward()
        return value

    optimizer.step(loss)
    rows.weights.copy_(weights.detach())
    # Overall appearance gets the share of the doubt that the concepts leave.
    doubt = torch.special.entr(labels.bincount() / len(labels)).sum()
    left = F.cross_entropy(seen @ weights.detach(), labels) / doubt.clamp(min=1e-6)
    sight.appearance.copy_(left.clamp(sight.settings.appearance, 1))


def _sightings(
    sight: Sight, examples: Sequence[Example], encoder: Encoder
) -> tuple[Tensor, Tensor]:
    """The concepts (N, K) and labels of the boxes in enough photos to cover each class."""
    photos, device = [example for example in examples if not example.composed], sight.fitted.device
    chosen = covering(photos, lambda photo: photo.labels[photo.labels >= 0].tolist(), BOXES, seed=1)

    @torch.no_grad()
    def look(example: Example) -> tuple[Tensor, Tensor]:
        sample = example.sample(encoder)
        features, real = sample.inputs.to(device), sample.labels >= 0
        with mixed_precision(device):
            seen = sight(features, sample.boxes[real].to(device), sight.maps(features))
        return seen.cpu(), sample.labels[real]

    seen, labels_of_boxes = map(torch.cat, zip(*spread(look, chosen, "weighing concepts")))
    return seen, labels_of_boxes
