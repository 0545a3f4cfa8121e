"""More views of the training photos, as grids of several.

Frozen features cannot be scaled or mirrored after the fact, and a photo's labelled objects are
mostly large. A grid shows them small and among clutter, for a fraction of a photo's cost.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.data.images import Mosaic
from detector.training.examples import Example, Phase

MOST_TILED = 2000  # photos for each side; a larger data set has variety of its own
MOST_MINED = 48  # the surest; all of them would slow every step that has a large grid


def with_mosaics(
    examples: Sequence[Example], phases: Sequence[Phase], sides: Sequence[int], *, mirror: bool
) -> tuple[list[Example], list[Phase]]:
    """Each phase gains, for each of `sides`, one more showing of its photos in such grids."""
    views, widened = list(examples), []
    for phase in phases:
        start = len(views)
        for number, side in enumerate(sides):
            # Not the run's seed, so that all runs on these photos share the cached features.
            order = random.Random(number).sample(phase.indices, min(MOST_TILED, len(phase.indices)))
            order.sort(key=lambda index: examples[index].size[0] > examples[index].size[1])
            for first in range(0, len(order) - side**2 + 1, side**2):
                tiles = [examples[index] for index in order[first : first + side**2]]
                views.append(tiled(tiles, side, mirrored=mirror and number % 2 == 0))
        widened.append(replace(phase, indices=[*phase.indices, *range(start, len(views))]))
    return views, widened


def tiled(tiles: Sequence[Example], side: int, *, mirrored: bool) -> Example:
    def placed(per_tile: list[np.ndarray]) -> np.ndarray:
        boxes = np.concatenate(per_tile)
        cells = np.repeat(np.arange(len(tiles)), [len(own) for own in per_tile])
        boxes[:, :4] = (boxes[:, :4] + np.tile(np.c_[cells % side, cells // side], 2)) / side
        if mirrored:
            boxes[:, [0, 2]] = 1 - boxes[:, [2, 0]]
        return boxes

    mined = placed([tile.mined for tile in tiles])
    return replace(
        tiles[0],
        boxes=placed([tile.boxes for tile in tiles]),
        labels=np.concatenate([tile.labels for tile in tiles]),
        mined=mined[np.argsort(-mined[:, 4], kind="stable")[:MOST_MINED]],
        mosaic=Mosaic(tuple(tile.path for tile in tiles), mirrored),
        photos=tuple(tile.path for tile in tiles for _ in tile.labels),
    )
