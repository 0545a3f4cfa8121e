"""When a picture is too coarse for its objects, and the tiles that show it closer."""

import math
from dataclasses import dataclass

import numpy as np

from detector.data.views import Window
from detector.modeling.common.patches import MOST_ENLARGEMENT, PATCH

AMPLE = 5.0  # patches along an object's side; more are of little use
LEAST_ZOOM, MOST_ZOOM = 1.4, 3.5  # of one step
OVERLAP = 0.2  # of a tile's side, at the least


@dataclass(frozen=True)
class Scale:
    """How large a run's objects usually are. A view has `patch` pixels along a patch's side."""

    pixels: float  # the upper quartile of the training objects' sides, in their photos' pixels
    patches: float  # the median of their sides, in the views that were trained on
    zoom: float  # of the training photos' tiles; 1 for none

    def zoom_for(self, boxes: np.ndarray, patch: float, zoom: float = 1) -> float:
        """How much closer to look than a view at `zoom`. With no boxes, objects are taken to have
        as many pixels as a large one in training. Only a run trained on tiles enlarges."""
        sides = np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1))
        side = float(np.quantile(sides, 0.25) if len(sides) else self.pixels) / patch
        usual, native = min(self.patches, AMPLE), patch / PATCH
        called_for = min(usual / side if side < 0.6 * usual else 1, native)
        return max(called_for, min(self.zoom / zoom, native * MOST_ENLARGEMENT))

    def next_step(
        self, boxes: np.ndarray, labels: np.ndarray, patch: float, zoom: float = 1
    ) -> float | None:
        """For a view that shows these boxes; None where it is close enough."""
        known = labels >= 0
        wanted = self.zoom_for(boxes[known] if known.any() else boxes, patch, zoom)
        return next(iter(steps_to(wanted)), None)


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
