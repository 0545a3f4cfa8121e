"""Box arithmetic on tensors of any leading shape, always in fp32. Boxes are x0, y0, x1, y1."""

import torch
from torch import Tensor

MAX_GROWTH = 4.0  # of a side's logarithm in one step


def sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def around(middle: Tensor, size: Tensor) -> Tensor:
    return torch.cat([middle - size / 2, middle + size / 2], -1)


def twice(pair: Tensor) -> Tensor:
    """(x, y) as (x, y, x, y), to scale boxes by."""
    return torch.cat([pair, pair], -1)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    width = torch.minimum(a[..., 2], b[..., 2]) - torch.maximum(a[..., 0], b[..., 0])
    height = torch.minimum(a[..., 3], b[..., 3]) - torch.maximum(a[..., 1], b[..., 1])
    return width.clamp(min=0) * height.clamp(min=0)


def iou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared).clamp(min=1e-6)


def giou(a: Tensor, b: Tensor) -> Tensor:
    shared = intersection(a, b)
    union = (area(a) + area(b) - shared).clamp(min=1e-6)
    hull = torch.maximum(a[..., 2:], b[..., 2:]) - torch.minimum(a[..., :2], b[..., :2])
    return shared / union + union / (hull[..., 0] * hull[..., 1]).clamp(min=1e-6) - 1


def cross(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """(..., N, 4) and (..., M, 4) arranged so that the functions above give (..., N, M)."""
    return a.unsqueeze(-2), b.unsqueeze(-3)


def inside(a: Tensor, b: Tensor) -> Tensor:
    """The share of `a` that lies in `b`."""
    return intersection(a, b) / area(a).clamp(min=1e-6)


def moved(boxes: Tensor, deltas: Tensor) -> Tensor:
    """Faster R-CNN's parametrisation: shifts relative to the size, and log growth."""
    size, deltas = sides(boxes), deltas.float()
    growth = deltas[..., 2:].clamp(-MAX_GROWTH, MAX_GROWTH).exp()
    return around(centres(boxes) + deltas[..., :2] * size, size * growth)


def deltas_to(boxes: Tensor, targets: Tensor) -> Tensor:
    """The inverse of `moved`."""
    size = sides(boxes).clamp(min=1e-3)
    growth = (sides(targets).clamp(min=1e-3) / size).log()
    return torch.cat([(centres(targets) - centres(boxes)) / size, growth], -1)


def clipped(boxes: Tensor, size: Tensor, smallest: float = 1.0) -> Tensor:
    """Within an image of `size` (width, height), and never empty."""
    low = torch.minimum(boxes[..., :2].clamp(min=0), size - smallest)
    return torch.cat([low, torch.maximum(torch.minimum(boxes[..., 2:], size), low + smallest)], -1)


def picked(values: Tensor, index: Tensor) -> Tensor:
    """values[b, index[b, n]] for each image b."""
    return values[torch.arange(index.shape[0], device=index.device)[:, None], index]
