"""Pieces of the training photos whose objects are too small for a view of the whole."""

import math
import random
from collections.abc import Sequence

import numpy as np
import torch

from detector.data.views import Tile, Window
from detector.modeling.backbones.encoders import patch_count
from detector.modeling.common.batch import CROWD
from detector.modeling.common.patches import MOST_ENLARGEMENT, PATCH
from detector.modeling.common.zoom import AMPLE, LEAST_ZOOM, steps_to, tiles
from detector.modeling.quick.scale import ObjectScale
from detector.training.examples import Example

SMALL, TINY = 2.75, 1.5  # patches along a side: of a quarter of the objects, or of a whole class
FOUR_TILES = 1.79  # the most zoom that two by two give; less would cost as much
USUALLY = 0.15  # where this share of the training photos is tiled, so is every photo in prediction
WHOLE_ENOUGH, GLIMPSED = 0.7, 0.1  # of an object that a tile cuts; between them it is left out


def with_tiles(examples: Sequence[Example], patches: int) -> list[Example]:
    """Each photo, and after it those of its tiles that show objects, with a few that show none."""
    views = []
    for number, photo in enumerate(examples):
        views.append(photo)
        for zoom in np.cumprod(steps_to(needed_zoom(photo, patches))):
            pieces = [_piece(photo, window) for window in tiles(photo.size, zoom)]
            empty = [piece for piece in pieces if not (piece.labels >= 0).any()]
            views += [piece for piece in pieces if (piece.labels >= 0).any()]
            spare = min(len(empty), math.ceil((len(pieces) - len(empty)) / 2))
            views += random.Random(number).sample(empty, spare)
    return views


def needed_zoom(photo: Example, patches: int) -> float:
    labels, patch = photo.labels[photo.labels >= 0], _patch(photo, patches)
    sides = _sides(photo) / patch
    if not len(sides):
        return 1
    side = np.quantile(sides, 0.25)
    least = min(np.median(sides[labels == label]) for label in set(labels))
    if side >= SMALL and least >= TINY:
        return 1
    wanted = max(FOUR_TILES, AMPLE / side if side < SMALL else SMALL / least)
    zoom = min(wanted, patch / PATCH * MOST_ENLARGEMENT)
    return float(zoom) if zoom >= LEAST_ZOOM else 1


def fit_scale(scale: ObjectScale, examples: Sequence[Example], patches: int) -> None:
    """What an earlier task called for still holds."""
    photos = [e for e in examples if not e.view and (e.labels >= 0).any()]
    zooms = [needed_zoom(photo, patches) for photo in photos]
    seen = [_sides(photo) * zoom / _patch(photo, patches) for photo, zoom in zip(photos, zooms)]
    scale.pixels.clamp_(max=float(np.quantile(np.concatenate(list(map(_sides, photos))), 0.75)))
    scale.patches.clamp_(max=float(np.quantile(np.concatenate(seen), 0.5)))
    scale.zoom.clamp_(min=usual_zoom(zooms))


def usual_zoom(zooms: Sequence[float]) -> float:
    tiled = [zoom for zoom in zooms if zoom > 1]
    return max(FOUR_TILES, float(np.median(tiled))) if len(tiled) > USUALLY * len(zooms) else 1


def _patch(photo: Example, patches: int) -> float:
    """The pixels along a patch's side, in a view of the whole photo."""
    return math.sqrt(math.prod(photo.size) / patch_count(torch.tensor(photo.size), patches).item())


def _sides(photo: Example) -> np.ndarray:
    boxes = photo.boxes[photo.labels >= 0]
    return np.sqrt(((boxes[:, 2:] - boxes[:, :2]) * photo.size).prod(1))


def _piece(photo: Example, window: Window) -> Example:
    start, extent = np.array(window[:2]), np.subtract(window[2:], window[:2])
    boxes = ((photo.boxes - np.tile(start, 2)) / np.tile(extent, 2)).astype(np.float32)
    within = boxes.clip(0, 1)
    shown = np.divide(*((own[:, 2:] - own[:, :2]).prod(1) for own in (within, boxes)))
    labels, kept = np.where(shown >= WHOLE_ENOUGH, photo.labels, CROWD), shown > GLIMPSED
    kept |= ((within[:, 2:] - within[:, :2]).prod(1) > 0.25) & (shown > 0)  # a piece of a giant
    width, height = (extent * photo.size).round().astype(int).tolist()
    tile = Tile(photo.path, window)
    return Example(photo.path, (width, height), within[kept], labels[kept], view=tile)
