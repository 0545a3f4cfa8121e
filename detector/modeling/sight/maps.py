"""A map over the patches for each concept.

Shapes: P patches, K concepts.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from detector.modeling.common.patches import parts

HIDDEN = 512


def patch_inputs(features: Tensor) -> Tensor:
    """(P, 3 * width): each patch's last token, an earlier one, and its neighbourhood's mean."""
    last, _, _, earlier = parts(features).unbind(-2)
    around = F.avg_pool2d(
        last.contiguous()[None].permute(0, 3, 1, 2), 3, 1, 1, count_include_pad=False
    )
    return torch.cat([last, earlier, around[0].permute(1, 2, 0)], -1).flatten(0, 1)


class Trunk(nn.Module):
    """The layer that all concepts share."""

    mean: Tensor
    spread: Tensor

    def __init__(self, token_width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(3 * token_width))
        self.register_buffer("spread", torch.ones(3 * token_width))
        self.hidden = nn.Linear(3 * token_width, HIDDEN)

    def standardised(self, inputs: Tensor) -> Tensor:
        return (inputs - self.mean.to(inputs.dtype)) / self.spread.to(inputs.dtype)

    def forward(self, standardised: Tensor) -> Tensor:
        return F.gelu(self.hidden(standardised))


class TextSpace(nn.Module):
    """From the trunk to the teacher's text space, so that any text has a map."""

    def __init__(self, text_width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(text_width, HIDDEN + 1)
        nn.init.zeros_(self.projection.bias)
        self.projection.bias.data[-1] = -4.0

    def forward(self, texts: Tensor) -> Tensor:
        """The readouts (K, HIDDEN + 1) of the texts' unit vectors."""
        return self.projection(texts)


def read_out(hidden: Tensor, readouts: Tensor) -> Tensor:
    """Logits (..., K). A readout's last entry is its bias."""
    return F.linear(hidden, readouts[:, :-1]).float() + readouts[:, -1]
