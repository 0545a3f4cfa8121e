"""How large a run's objects usually are, stored with its weights."""

import torch
from torch import Tensor, nn

from detector.modeling.common.zoom import Scale


class ObjectScale(nn.Module):
    pixels: Tensor
    patches: Tensor
    zoom: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pixels", torch.tensor(1e9))
        self.register_buffer("patches", torch.tensor(1e9))
        self.register_buffer("zoom", torch.tensor(1.0))

    def forward(self) -> Scale:
        return Scale(float(self.pixels), float(self.patches), float(self.zoom))
