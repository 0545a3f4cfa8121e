"""How large a run's objects usually are, and when a picture is too coarse for them."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from detector.data.views import Window

AMPLE = 5.0  # patches along an object's side; more are of little use
LEAST_ZOOM, MOST_ZOOM = 1.4, 3.5  # of one step
OVERLAP = 0.2  # of a tile's side, at the least


class ObjectScale(nn.Module):
    pixels: Tensor  # the upper quartile of the training objects' sides, in their photos' pixels
    patches: Tensor  # the median of their sides, in the views that were trained on
    zoom: Tensor  # of the training photos' tiles; 1 for none

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pixels", torch.tensor(1e9))
        self.register_buffer("patches", torch.tensor(1e9))
        self.register_buffer("zoom", torch.tensor(1.0))

    def wanted_zoom(self, found: np.ndarray, patch: float) -> float:
        """For a view with `patch` pixels to a patch, whose sure objects have the sides `found`, in
        patches. With none, they are taken to have as many pixels as a large one in training."""
        side = np.quantile(found, 0.25) if len(found) else float(self.pixels) / patch
        usual = min(float(self.patches), AMPLE)
        return float(usual / side) if side < 0.6 * usual else 1


def steps_to(zoom: float) -> list[float]:
    """Equal steps that lead to `zoom`. Each is short enough that an object too large for the
    tiles' overlap is large enough for the view before."""
    count = math.ceil(math.log(zoom) / math.log(MOST_ZOOM)) if zoom >= LEAST_ZOOM else 0
    return [zoom ** (1 / count) for _ in range(count)]


def tiles(size: tuple[int, int], zoom: float) -> list[Window]:
    """Overlapping windows that cover a photo of `size`, each `zoom`² times smaller. Those of a long
    photo are less long."""
    sides = np.array(size, dtype=float)
    area = sides.prod() / zoom**2
    short = min(sides.min(), math.sqrt(area * max(0.66, sides.min() / sides.max())))
    tile = np.where(np.arange(2) == sides.argmin(), short, area / short)
    counts = np.ceil((sides - tile) / (tile * (1 - OVERLAP)) - 1e-6).astype(int) + 1
    width, height = tile / size
    across, down = np.linspace(0, 1 - width, counts[0]), np.linspace(0, 1 - height, counts[1])
    corners = np.array([(x, y, x + width, y + height) for y in down for x in across])
    return list(map(tuple, corners.clip(0, 1).round(5).tolist()))
