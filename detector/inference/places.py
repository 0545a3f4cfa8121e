"""From a concept's map to its likeliest place."""

import torch
from torch import Tensor

from detector.modeling.common import boxes as B


def peaks(maps: Tensor, boxes: Tensor, frame: Tensor) -> Tensor:
    """(N, K, 2) whole pixels within the boxes (N, 4), from maps (N, K, rows, columns) over `frame`.
    The patches round the best one place it more finely than a patch."""
    rows, columns = maps.shape[2:]
    flat, steps = maps.flatten(2), torch.arange(-1, 2, device=maps.device)
    best = flat.argmax(2, keepdim=True)
    x = (best % columns + steps.repeat(3)).clamp(min=0).clamp(max=columns - 1)
    y = (best // columns + steps.repeat_interleave(3)).clamp(min=0).clamp(max=rows - 1)
    weights = flat.gather(2, y * columns + x).square() + 1e-20
    cells = torch.stack([(axis * weights).sum(2) / weights.sum(2) for axis in (x, y)], -1) + 0.5
    grid = torch.stack([torch.as_tensor(length) for length in (columns, rows)]).to(cells)
    pixels = frame[:2] + cells * B.sides(frame) / grid
    return pixels.round().clamp(boxes[:, None, :2].ceil(), boxes[:, None, 2:].floor()).long()
