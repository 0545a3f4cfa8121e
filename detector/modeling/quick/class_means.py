"""Which class a box is of, by the boxes that a run remembers: a linear discriminant.

After a later task, the head favours the classes that it has seen most of. The memory holds as many
boxes of a new or rare class as of a common one, so it has no such favourites.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.layers import in_fp32, reranked

TEMPERATURE = 2.0
LEAST_VARIANCE = 1e-4  # a few near copies say too little of how a class varies


class ClassMeans(nn.Module):
    weights: Tensor  # (classes, width + 1); the last is the bias
    share: Tensor  # of the class logits; zero until it is fitted

    def __init__(self, classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("weights", torch.zeros(classes, width + 1))
        self.register_buffer("share", torch.tensor(0.0))

    def fit(self, looks: Tensor, labels: Tensor, share: float) -> None:
        """It has no say unless every class is remembered."""
        members = F.one_hot(labels, len(self.weights)).float()
        self.share.fill_(share if members.any(0).all() else 0)
        if not self.share:
            return
        means = members.T @ looks / members.sum(0)[:, None]
        offsets = looks - means[labels]
        covariance = offsets.T @ offsets / len(looks)
        covariance.diagonal().add_(covariance.diagonal().mean().clamp(min=LEAST_VARIANCE))
        directions = torch.linalg.solve(covariance, means.T).T / TEMPERATURE
        self.weights.copy_(torch.cat([directions, -(means * directions).sum(1)[:, None] / 2], 1))

    @in_fp32
    def forward(self, logits: Tensor, looks: Tensor) -> Tensor:
        """The logits (N, 1 + C) with its `share` in how the known classes rank."""
        own = logits[:, 1:]
        mixed = own + self.share * (F.pad(looks, (0, 1), value=1) @ self.weights.T - own)
        return reranked(logits, mixed)
