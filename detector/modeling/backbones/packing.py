"""Frozen features in four bits a value, so that those of a large training set fit the cache."""

import torch
from torch import Tensor
from torch.nn import functional as F

STEPS = 15


def packed(features: Tensor) -> dict[str, Tensor]:
    """Each channel keeps its whole range in the picture: its extremes are the small objects."""
    values = features.float()
    low, high = values.amin((0, 1)), values.amax((0, 1))
    step = ((high - low) / STEPS).clamp(min=1e-12)
    codes = F.pad(((values - low) / step).round().byte(), (0, len(low) % 2))
    first, second = codes.chunk(2, -1)
    return {"codes": first | second << 4, "low": low, "step": step}


def unpacked(stored: dict[str, Tensor]) -> Tensor:
    codes = torch.cat([stored["codes"] & 15, stored["codes"] >> 4], -1)[..., : len(stored["low"])]
    return codes.float().mul_(stored["step"]).add_(stored["low"])
