"""From a concept's map to its likeliest place."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from detector.modeling.common import boxes as B


@dataclass(frozen=True)
class ConceptMap:
    """One box's maps, over the view that it was found in."""

    strength: Tensor  # (concepts, rows, columns)
    frame: Tensor  # (4,) the view, in the photo's pixels
    places: list[list[int]]  # x and y of each concept's peak

    @classmethod
    def each(cls, maps: Tensor, boxes: Tensor, frame: Tensor) -> list["ConceptMap"]:
        places = peaks(maps, boxes, frame).tolist()
        return [cls(own, frame.cpu(), at) for own, at in zip(maps.half().cpu(), places)]

    def over_photo(self, concept: int, size: tuple[int, int]) -> Tensor:
        """On a grid as fine as the view's."""
        own = self.strength[concept].float()
        cell = B.sides(self.frame) / torch.tensor(own.shape[::-1])
        columns, rows = (torch.tensor(size) / cell).round().long().tolist()
        left, top = (self.frame[:2] / cell).round().long().tolist()
        return F.pad(own, (left, columns - left - own.shape[1], top, rows - top - own.shape[0]))


def peaks(maps: Tensor, boxes: Tensor, frame: Tensor) -> Tensor:
    """(N, K, 2) whole pixels within the boxes (N, 4), from maps (N, K, rows, columns) over `frame`.
    The patches round the best one place it more finely than a patch."""
    rows, columns = maps.shape[2:]
    flat, steps = maps.flatten(2), torch.arange(-1, 2, device=maps.device)
    best = flat.argmax(2, keepdim=True)
    x = (best % columns + steps.repeat(3)).clamp(0, columns - 1)
    y = (best // columns + steps.repeat_interleave(3)).clamp(0, rows - 1)
    weights = flat.gather(2, y * columns + x).square() + 1e-20
    cells = torch.stack([(axis * weights).sum(2) / weights.sum(2) for axis in (x, y)], -1) + 0.5
    pixels = frame[:2] + cells * B.sides(frame) / cells.new_tensor([columns, rows])
    return pixels.round().clamp(boxes[:, None, :2].ceil(), boxes[:, None, 2:].floor()).long()
