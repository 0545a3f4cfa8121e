"""Quick products for generation, where a step has only one row for each unfinished answer."""

import torch
from torch import Tensor, nn

FEW = 96  # from about here on, MKL is as fast


class FewRowsLinear(nn.Linear):
    """In fp32, MKL takes up to three times as long as oneDNN over a few rows."""

    def forward(self, input: Tensor) -> Tensor:
        if input.numel() > FEW * self.in_features:
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def avoid_mkl(model: nn.Module) -> None:
    """In the layers that would use it. Their weights stay where they are, shared or not."""
    for layer in model.modules() if torch.backends.mkl.is_available() else ():
        if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            layer.__class__ = FewRowsLinear
