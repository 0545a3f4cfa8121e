"""Small pieces that several heads use."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor, nn

P = ParamSpec("P")
R = TypeVar("R")


def in_fp32(function: Callable[P, R]) -> Callable[P, R]:
    """Leave mixed precision: bf16 has three digits, too few for boxes, cosines and scores."""

    @wraps(function)
    def exact(*args: P.args, **kwargs: P.kwargs) -> R:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return function(*args, **kwargs)

    return exact


class Readout(nn.Linear):
    """A last layer, which stays in fp32 and starts near zero."""

    def __init__(self, inputs: int, outputs: int, std: float = 0.001) -> None:
        super().__init__(inputs, outputs)
        nn.init.normal_(self.weight, std=std)
        nn.init.zeros_(self.bias)

    @in_fp32
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.float())


class PackedLinear(nn.Module):
    """A frozen bf16 layer on a CPU, its weights laid out once in the order that oneDNN reads."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(
            layer.weight.detach().bfloat16(), 512
        )
        self._bias = None if layer.bias is None else layer.bias.detach().bfloat16()

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.bfloat16().contiguous()
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, "none", [], "")


def cast_for_inference(model: nn.Module, dtype: torch.dtype) -> None:
    """Cast the large layers once, and not on every call."""
    for module in list(model.modules()):
        for name, layer in module.named_children():
            if type(layer) is nn.Linear and dtype == torch.bfloat16 and layer.weight.is_cpu:
                setattr(module, name, PackedLinear(layer))
            elif type(layer) is nn.Linear or isinstance(layer, nn.Conv2d):
                layer.to(dtype)


def image_mean(values: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean within each image, then the mean over images.

    A loss of this form has the same gradient however a batch is split over steps or processes.
    """
    return ((values * weights).flatten(1).sum(1) / weights.flatten(1).sum(1).clamp(min=1)).mean()


def orthonormal(rows: int, columns: int, seed: int) -> Tensor:
    draws = torch.randn(
        rows, columns, generator=torch.Generator().manual_seed(seed), dtype=torch.float64
    )
    q, r = torch.linalg.qr(draws)
    return (q * r.diagonal().sign()).float().contiguous()
