"""How frozen features are laid out: a grid of patches, each with several parts."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

PATCH = 14  # pixels
PARTS = 4
FEWEST_PATCHES, MOST_ENLARGEMENT = 256, 1.25


def parts(features: "Tensor") -> "Tensor":
    """Frozen features as (..., PARTS, width): last tokens, last keys, and two earlier layers."""
    return features[..., :-1].reshape(*features.shape[:-1], PARTS, -1)


def ample_side(patches: int) -> int:
    """A photo need not be decoded any larger than this to become so many patches."""
    return 2 * PATCH * math.isqrt(patches)
