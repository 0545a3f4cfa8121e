"""The trained layers between the frozen patch features and the `quick` heads."""

import torch
from torch import nn
from torch.nn import functional as F

from detector.modeling.common.batch import Batch
from detector.modeling.common.patches import PARTS, PATCH
from detector.modeling.common.pooling import Pyramid

WIDE, NARROW = 256, 128
DILATIONS = (1, 2, 4)
MARGIN = 1.3  # of a pooled box's sides; it shows where the object ends


class PatchNeck(nn.Module):
    """What each patch is, by a linear map; and where its object ends, by dilated convolutions."""

    channels = WIDE + NARROW

    def __init__(self, token_width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.project = nn.Linear(PARTS * token_width + 1, self.channels)
        self.norms = nn.ModuleList(nn.LayerNorm(NARROW) for _ in DILATIONS)
        self.convs = nn.ModuleList(
            nn.Conv2d(NARROW, NARROW, 3, padding=d, dilation=d) for d in DILATIONS
        )

    def forward(self, batch: Batch) -> Pyramid:
        features = batch.inputs
        # Padding is kept at zero, so that an image gives the same result in any batch.
        inside = (features[..., :8] != 0).any(-1, keepdim=True)
        if self.training and self.dropout:
            kept = batch.uniform(1, 1, features.shape[-1]) > self.dropout
            features = features * (kept / (1 - self.dropout)).to(features.dtype)
        what, where = self.project(features).split([WIDE, NARROW], -1)
        for norm, conv in zip(self.norms, self.convs):
            hidden = F.relu(norm(where)) * inside
            where = where + conv(hidden.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return Pyramid([torch.cat([what, where], -1) * inside], [PATCH], MARGIN)
