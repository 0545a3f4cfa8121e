"""Small pieces that several heads use."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

PIXEL_MEAN, PIXEL_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


def in_fp32[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Leave mixed precision: bf16 has three digits, too few for boxes, cosines and scores."""

    @wraps(function)
    def exact(*args: P.args, **kwargs: P.kwargs) -> R:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            return function(*args, **kwargs)

    return exact


def normalised(pixels: Tensor) -> Tensor:
    """(..., 3) RGB from 0 to 255, as both backbones were trained to see it."""
    mean, std = (torch.tensor(values, device=pixels.device) for values in (PIXEL_MEAN, PIXEL_STD))
    return (pixels.float() - mean) / std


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


class FoldedConv(nn.Module):
    """A convolution whose frozen batch norm scales the kernel, not the far larger output.

    It is made from one of Detectron2's, which carry their norm.
    """

    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.weight, self.norm = conv.weight, conv.norm
        self.stride, self.padding = conv.stride, conv.padding

    def folded(self) -> tuple[Tensor, Tensor]:
        scale = self.norm.weight * (self.norm.running_var + self.norm.eps).rsqrt()
        return self.weight * scale[
            :, None, None, None
        ], self.norm.bias - self.norm.running_mean * scale

    def forward(self, inputs: Tensor) -> Tensor:
        return F.conv2d(inputs, *self.folded(), self.stride, self.padding)

    def baked(self) -> nn.Conv2d:
        conv = nn.Conv2d(1, 1, 1, self.stride, self.padding)
        conv.weight, conv.bias = (nn.Parameter(tensor.detach()) for tensor in self.folded())
        return conv


def freeze(model: nn.Module, dtype: torch.dtype) -> None:
    """For inference only: the weights are folded and cast for good."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, FoldedConv):
                setattr(module, name, child.baked())
    cast_for_inference(model, dtype)
    model.to(memory_format=torch.channels_last).requires_grad_(False).eval()  # type: ignore[call-overload]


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


def reranked(logits: Tensor, ranking: Tensor) -> Tensor:
    """Logits (N, 1 + C) whose known classes follow `ranking` (N, C). Their total stays, and so does
    the belief that there is a known object at all."""
    total = logits[:, 1:].logsumexp(1, keepdim=True)
    return torch.cat([logits[:, :1], ranking.log_softmax(1) + total], 1)
