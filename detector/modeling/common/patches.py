"""How frozen features are laid out: a grid of patches, each with several parts."""

from torch import Tensor

PATCH = 14  # pixels
PARTS = 4


def parts(features: Tensor) -> Tensor:
    """Frozen features as (..., PARTS, width): last tokens, last keys, and two earlier layers."""
    return features[..., :-1].reshape(*features.shape[:-1], PARTS, -1)
