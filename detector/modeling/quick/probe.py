"""Shared concepts, read straight from a box's frozen features.

A trained head learns to silence every concept on whatever is no known class, so an unseen motorbike
would show no wheels. A ridge regression from the classes' mean features cannot learn that.
"""

import torch
from torch import Tensor, nn

from detector.modeling.common.layers import in_fp32

RIDGE = 0.2  # relative to the spread of the classes' means
GAIN = 8.0  # logits between a class that lacks a concept and one that has it
HEAD_SHARE = 0.4  # of the trained head's logit, which knows better what is background


class ConceptProbe(nn.Module):
    means: Tensor  # (classes, width); kept, since a later task has no boxes of earlier classes
    weight: Tensor  # (concepts, width)
    bias: Tensor

    def __init__(self, classes: int, concepts: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(classes, width))
        self.register_buffer("weight", torch.zeros(concepts, width))
        self.register_buffer("bias", torch.zeros(concepts))

    def fit(self, holders: Tensor) -> None:
        """From `means`, and `holders` (classes, concepts): 1 where a class has a concept."""
        centre, usual = self.means.mean(0), holders.mean(0)
        centred = self.means - centre
        gram = centred @ centred.T
        gram.diagonal().add_(RIDGE * gram.diagonal().mean() + 1e-6)
        self.weight[:] = GAIN * torch.linalg.solve(gram, holders - usual).T @ centred
        self.bias[:] = GAIN * (usual - 0.5) - self.weight @ centre

    @in_fp32
    def forward(self, looks: Tensor, activations: Tensor) -> Tensor:
        """The head's `activations` (N, concepts), joined with what `looks` (N, width) say."""
        return (looks @ self.weight.T + self.bias + HEAD_SHARE * activations.logit(1e-6)).sigmoid()
