"""OrthogonalDet's equations: objectness and class from orthogonal parts of one feature."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def polar_split(features: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 2: the magnitude (..., 1), for objectness, and the direction, for the class."""
    magnitude = features.norm(dim=-1, keepdim=True)
    return magnitude, features / magnitude.clamp(min=1e-6)


def unknown_rule(logits: Tensor) -> Tensor:
    """Eq. 3: the unknown class (column 0) takes the probability of all known classes but the
    likeliest, and the known ones are rescaled to fill the rest. No logarithm can see a zero."""
    probabilities = logits.softmax(-1)
    if logits.shape[-1] == 2:  # a single class has no rivals, so the learned column stands
        return probabilities
    unknown = probabilities[..., 1:].sort(-1).values[..., :-1].sum(-1, keepdim=True)
    return torch.cat([unknown, (1 - unknown) * logits[..., 1:].softmax(-1)], -1)


def decorrelation_loss(probabilities: Tensor, objectness: Tensor) -> Tensor:
    """Eq. 4, as a mean over classes. It moves the objectness alone."""
    classes = probabilities.detach().flatten(0, -2)
    classes, objectness = classes - classes.mean(0), objectness.flatten() - objectness.mean()
    covariance = objectness @ classes / len(classes)
    return (
        covariance.square() / (classes.square().mean(0) * objectness.square().mean() + 1e-12)
    ).mean()


def task_probabilities(known: Tensor, task_sizes: Sequence[int], routing: str) -> Tensor:
    """Eq. 6: each task's share, by its likeliest class or by the sum of its classes."""
    parts = known.split(list(task_sizes), -1)
    shares = torch.stack(
        [part.amax(-1) if routing == "max" else part.sum(-1) for part in parts], -1
    )
    return shares / shares.sum(-1, keepdim=True).clamp(min=1e-12)


def route(shares: Tensor, uniform: Tensor | None) -> Tensor:
    """Eq. 7 with a straight-through gradient. Without noise, as at test time, it is the maximum."""
    logits = shares.clamp(min=1e-12).log()
    if uniform is not None:
        logits = logits - (-uniform.log()).log()
    soft = logits.softmax(-1)
    return F.one_hot(logits.argmax(-1), logits.shape[-1]) + soft - soft.detach()


class Calibration(nn.Module):
    """Eq. 5: an affine map of each channel for each earlier task; the current task has none."""

    def __init__(self, width: int, task_sizes: Sequence[int], routing: str) -> None:
        super().__init__()
        self.task_sizes, self.routing = task_sizes, routing
        self.scale = nn.Parameter(torch.ones(len(task_sizes) - 1, width))
        self.shift = nn.Parameter(torch.zeros(len(task_sizes) - 1, width))

    def forward(
        self, features: Tensor, known: Tensor, noise: Callable[..., Tensor] | None
    ) -> Tensor:
        shares = task_probabilities(known, self.task_sizes, self.routing)
        w = route(shares, noise(*shares.shape[1:]) if noise else None)
        return features * (w[..., :-1] @ self.scale + w[..., -1:]) + w[..., :-1] @ self.shift
