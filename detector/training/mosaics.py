"""More views of the training photos, as grids of several, and pictures of nothing.

Frozen features cannot be scaled or mirrored after the fact, and a photo's labelled objects are
mostly large. A grid shows them small and among clutter, for a fraction of a photo's cost.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from detector.data.views import Blank, Mosaic
from detector.settings.config import Schedule
from detector.training.examples import Example, Phase, balanced

MOST_TILED = 1500  # photos for each side; a larger data set has variety of its own
MOST_MINED = 48  # the surest; all of them would slow every step that has a large grid


def with_mosaics(
    examples: Sequence[Example], phases: Sequence[Phase], schedule: Schedule, *, mirror: bool
) -> tuple[list[Example], list[Phase]]:
    """Each phase gains, for each of the schedule's sides, one more showing of its pictures in such
    grids. A photo that needs tiles is too fine for a grid."""
    views, widened = list(examples), []
    split = {example.path for example in examples if example.view}
    for phase in phases:
        start = len(views)
        usable = [
            examples[i] for i in phase.indices if examples[i].view or examples[i].path not in split
        ]
        for number, side in enumerate(schedule.mosaics):
            # Not the run's seed, so that all runs on these photos share the cached features.
            order = random.Random(number).sample(usable, min(MOST_TILED, len(usable)))
            order.sort(key=lambda example: example.size[0] > example.size[1])
            for first in range(0, len(order) - side**2 + 1, side**2):
                cells = order[first : first + side**2]
                views.append(tiled(cells, side, mirrored=mirror and number % 2 == 0))
        views += _empty_views(usable, min(schedule.blanks, len(usable) // 4))
        indices = [*balanced(views, phase.indices, schedule.balance), *range(start, len(views))]
        widened.append(replace(phase, indices=indices))
    return views, widened


def _empty_views(examples: Sequence[Example], count: int) -> list[Example]:
    """Blank pictures, and some photos on a blank canvas, where their frame is no object."""
    blanks = [
        Example(
            examples[0].path,
            (4, 3),
            np.zeros((0, 4), np.float32),
            np.zeros(0, np.int64),
            view=Blank(n),
        )
        for n in range(count)
    ]
    framed = []
    for number, example in enumerate(random.Random(0).sample(examples, count // 2)):
        side = 2 + number % 2
        cells = [blanks[number % min(count, 5)]] * side**2
        cells[number % side**2] = example
        framed.append(tiled(cells, side, mirrored=False))
    return blanks + framed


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
        view=Mosaic(tuple(tile.source for tile in tiles), mirrored),
        photos=tuple(tile.path for tile in tiles for _ in tile.labels),
    )
