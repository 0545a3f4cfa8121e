"""Scores as probabilities, and the least of them that a person is shown."""

import torch
from torch import Tensor, nn

from detector.modeling.common.layers import in_fp32

UNFITTED = (1.0, 1.0, 0.0)  # leaves a score as it is
KNOWN_THRESHOLD, UNKNOWN_THRESHOLD = 0.4, 0.35  # where too few photos can be held out


def terms(scores: Tensor) -> Tensor:
    """(..., 3), whose weighted sum is the probability's logit: Kull et al.'s beta calibration."""
    scores = scores.clamp(1e-9, 1 - 1e-4)
    return torch.stack([scores.log(), -(1 - scores).log(), torch.ones_like(scores)], -1)


class Calibration(nn.Module):
    """A rising curve for each class, so no class's ranking changes."""

    curves: Tensor  # (classes, 3)
    thresholds: Tensor  # known, unknown

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.register_buffer("curves", torch.tensor([UNFITTED] * classes))
        self.register_buffer("thresholds", torch.tensor([KNOWN_THRESHOLD, UNKNOWN_THRESHOLD]))

    @in_fp32
    def forward(self, scores: Tensor) -> Tensor:
        """The factor (N, classes) that turns each score into its probability."""
        return (terms(scores) * self.curves).sum(-1).sigmoid() / scores.clamp(min=1e-9)
