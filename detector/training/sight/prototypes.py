"""Steadying the student. It has learned the teacher's habits too, such as calling a shoulder an
arm, while the mean of its surest patches is the part itself.

Shapes: S specimens, K concepts.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.sight.maps import Trunk, read_out
from detector.modeling.sight.model import LOOKS
from detector.modeling.sight.points import contrast
from detector.training.sight.student import Lessons
from owod_common.hardware import mixed_precision

SURE, FEWEST = 0.5, 4  # a patch's strength, and how many such patches make a class's prototype
SHARE = 0.55  # of the filters in a map's logit
AGREEING = 0.5  # at twice this disagreement they have none


@torch.no_grad()
def steadied(
    trunk: Trunk, readouts: Tensor, lessons: Lessons, labels: Tensor, held: Tensor
) -> tuple[Tensor, Tensor]:
    """Readouts and filters that share each map. `held` (S, K) is the table's row for `labels`."""
    peaks, means = [], []
    for inputs, owned in zip(lessons.inputs, lessons.owned):
        inputs = trunk.standardised(inputs)
        with mixed_precision(inputs.device):
            peaks.append((read_out(trunk(inputs), readouts).sigmoid() * owned).max(0))
        means.append(inputs.float().mean(0))
    (strength, places), on_object = map(torch.stack, zip(*peaks)), torch.stack(means)
    shares = readouts.new_zeros(len(readouts))
    filters = readouts.new_zeros(len(readouts), LOOKS, on_object.shape[1] + 1)
    for row, sure in enumerate(((strength > SURE) & held).T):
        on_part, around = (
            trunk.standardised(lessons.inputs[sure, places[sure, row]].float()),
            on_object[sure],
        )
        if groups := _looks(on_part - around, labels[sure]):
            found, disagreement = map(
                torch.stack, zip(*(contrast(on_part[g], around[g]) for g in groups))
            )
            # Fur or metal is all over its object, and has no patch that stands out.
            shares[row] = SHARE * (2 - disagreement.max() / AGREEING).clamp(0, 1)
            filters[row] = shares[row] * found[torch.arange(LOOKS) % len(found)]
    return readouts * (1 - shares[:, None]), filters


def _looks(differences: Tensor, labels: Tensor) -> list[Tensor]:
    """Masks of the examples: a class each, with the most alike merged until few enough are left."""
    groups = [labels == label for label in labels.unique() if (labels == label).sum() >= FEWEST]
    while len(groups) > LOOKS:
        directions = F.normalize(torch.stack([differences[group].mean(0) for group in groups]))
        first, second = divmod(int((directions @ directions.T + 1).triu(1).argmax()), len(groups))
        groups[first] |= groups.pop(second)
    return groups
