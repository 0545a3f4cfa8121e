"""From a box's own patches to the concepts that it shows, and from those to its class.

Shapes: N boxes, P patches, K concepts, C known classes.
"""

import numpy as np
import torch
from torch import Tensor, nn

from concepts.vocabulary import Vocabulary
from detector.modeling.common.layers import in_fp32, reranked
from detector.modeling.sight.maps import HIDDEN, Trunk, patch_inputs, read_out
from detector.modeling.sight.ownership import Ownership
from detector.modeling.sight.strength import calibrated
from detector.settings.config import Seeing

UNCHECKED, BY_TEACHER, BY_POINTS = range(3)
LOOKS = 4  # of one concept: a bird's wing is not an aeroplane's
FAINT = 0.02  # weaker values count as this or as nothing, which keeps their powers normal floats


class ConceptRows(nn.Module):
    """Everything that a run holds for each concept, a row each."""

    slots: Tensor  # its place in the vocabulary, which later tasks keep
    source: Tensor  # UNCHECKED, BY_TEACHER or BY_POINTS
    readouts: Tensor  # (K, HIDDEN + 1) on the trunk
    filters: Tensor  # (K, LOOKS, inputs + 1) on the patches themselves; the best one counts
    weights: Tensor  # (K, C) what seeing it adds to each class's logit
    usual: Tensor  # (K, C) its mean probability on each class's training boxes

    def __init__(self, slots: list[int], inputs: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("slots", torch.tensor(slots))
        self.register_buffer("source", torch.full((len(slots),), UNCHECKED))
        self.register_buffer("readouts", torch.zeros(len(slots), HIDDEN + 1))
        self.register_buffer("filters", torch.zeros(len(slots), LOOKS, inputs + 1))
        self.register_buffer("weights", torch.zeros(len(slots), classes))
        self.register_buffer("usual", torch.zeros(len(slots), classes))


class Sight(nn.Module):
    """It is fitted apart from the detector's training, and no gradient reaches it."""

    holders: Tensor  # (C, K) whether the vocabulary gives the class the concept
    appearance: Tensor  # the weight of the method's own class logits
    fitted: Tensor

    def __init__(
        self, vocabulary: Vocabulary, token_width: int, settings: Seeing, *, shuffle: bool = False
    ) -> None:
        super().__init__()
        self.vocabulary, self.settings = vocabulary, settings
        self._by_slot = {
            2 * index + kind: concept
            for kind, concepts in enumerate((vocabulary.discriminative, vocabulary.shared))
            for index, concept in enumerate(concepts)
        }
        slots = {concept.text: slot for slot, concept in self._by_slot.items()}
        self.texts = tuple(slots)
        self.concepts = tuple(self._by_slot[slot] for slot in slots.values())
        holders = vocabulary.holders(self.concepts)
        holders = np.random.default_rng(0).permuted(holders, axis=0) if shuffle else holders
        self.register_buffer("holders", torch.from_numpy(holders), persistent=False)
        self.register_buffer("appearance", torch.tensor(1.0))
        self.register_buffer("fitted", torch.tensor(False))
        self.trunk, self.ownership = Trunk(token_width), Ownership(token_width)
        self.rows = ConceptRows(list(slots.values()), 3 * token_width, len(vocabulary.classes))
        self.requires_grad_(False)

    def rearranged(self, weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
        """An earlier task's `weights`, with each concept's rows where they are now."""
        slots = weights.get(f"{prefix}rows.slots")
        if slots is None:
            return weights
        places = [self.texts.index(self._by_slot[slot].text) for slot in slots.tolist()]
        moved = self.rows.state_dict(prefix=f"{prefix}rows.")
        for name in moved.keys() - {f"{prefix}rows.slots"}:
            old, moved[name] = weights[name].to(moved[name]), moved[name].clone()
            moved[name][(places, *map(slice, old.shape[1:]))] = old
        return weights | moved

    def take_rows(self, other: "Sight") -> None:
        """Those of the concepts that both have. The other's classes are the first of these."""
        common = [text for text in other.texts if text in self.texts]
        to, of = ([own.texts.index(text) for text in common] for own in (self, other))
        for name, rows in other.rows.state_dict().items():
            if name != "slots":
                getattr(self.rows, name)[(to, *map(slice, rows.shape[1:]))] = rows[of]

    def maps(self, features: Tensor) -> Tensor:
        """(P, K) from 0 to 1, from one image's frozen features."""
        inputs, rows = self.trunk.standardised(patch_inputs(features)), self.rows
        filtered = read_out(inputs, rows.filters.flatten(0, 1)).reshape(inputs.shape[0], -1, LOOKS)
        return (read_out(self.trunk(inputs), rows.readouts) + filtered.amax(2)).sigmoid()

    def forward(self, features: Tensor, boxes: Tensor, maps: Tensor) -> Tensor:
        """(N, K): the probability that each concept is visible on each box's object."""
        strength = soft_maximum(self.ownership(features, boxes), maps)
        return calibrated(strength) * (self.rows.source != UNCHECKED)

    def where(self, features: Tensor, boxes: Tensor, maps: Tensor) -> Tensor:
        """(N, checked concepts, rows, columns): their strength on the patches of each object."""
        owned = self.ownership(features, boxes)[:, None] * maps.T[self.rows.source != UNCHECKED]
        return owned.reshape(*owned.shape[:2], *features.shape[:2])

    @in_fp32
    def decide(self, logits: Tensor, seen: Tensor) -> Tensor:
        """The method's logits (N, 1 + C) with the known classes ranked anew."""
        own = logits[:, 1:]  # of the trained classes; taught ones come after them
        return reranked(logits, seen @ self.rows.weights[:, : own.shape[1]] + self.appearance * own)

    def shares(
        self, logits: Tensor, seen: Tensor, winner: Tensor, rival: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each concept's part (N, K) of the margin between two classes, and appearance's (N,)."""
        weights, own = self.rows.weights.T, logits[:, 1:]
        lead = own.gather(1, winner[:, None]) - own.gather(1, rival[:, None])
        return seen * (weights[winner] - weights[rival]), self.appearance * lead[:, 0]


@in_fp32
def soft_maximum(owned: Tensor, maps: Tensor) -> Tensor:
    """Nearly the maximum over patches of owned × map, as matrix products: a Lehmer mean."""
    owned, maps = torch.where(owned > FAINT, owned.float(), 0), maps.clamp(min=FAINT)
    owned_power, map_power = owned.square().square(), maps.square().square()
    return ((owned_power * owned) @ (map_power * maps)) / (owned_power @ map_power).clamp(min=1e-35)
