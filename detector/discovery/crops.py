"""A box, cut out of its photo as sharp as the photo allows."""

import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from detector.data.images import read_image
from detector.inference.colours import UNKNOWN_COLOUR

MARGIN = 1.15
LEAST_VIEW = 80  # pixels of the photo: a smaller object is a blur without what is around it


def crop(path: Path, size: Sequence[int], box: Sequence[float], side: int) -> Image.Image:
    """The box alone, on a white square."""
    x0, y0, x1, y1 = box
    image, scale = _decoded(path, size, side / max(x1 - x0, y1 - y0, 1))
    x0, y0, x1, y1 = (round(value * scale) for value in box)
    cut = image.crop((x0, y0, max(x1, x0 + 2), max(y1, y0 + 2)))
    cut.thumbnail((side, side))
    square = Image.new("RGB", (max(cut.size),) * 2, "white")
    square.paste(cut, ((square.width - cut.width) // 2, (square.height - cut.height) // 2))
    return square


def in_context(path: Path, size: Sequence[int], box: Sequence[float], side: int) -> Image.Image:
    """A square of `side`, with the box outlined in it and all else faded."""
    view = max(MARGIN * (box[2] - box[0]), MARGIN * (box[3] - box[1]), LEAST_VIEW)
    image, scale = _decoded(path, size, side / view)
    corner = [(box[i] + box[i + 2] - view) / 2 for i in (0, 1)]
    window = [max(0, c) for c in corner] + [min(c + view, most) for c, most in zip(corner, size)]

    def placed(values: Sequence[float]) -> tuple[int, int, int, int]:
        x0, y0, x1, y1 = (round((v - c) * side / view) for v, c in zip(values, corner * 2))
        return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)

    left, top, right, bottom = placed(window)
    x0, y0, x1, y1 = (min(v * scale, most) for v, most in zip(window, image.size * 2))
    sharp = image.resize((right - left, bottom - top), box=(min(x0, x1), min(y0, y1), x1, y1))
    white = Image.new("RGB", (side, side), "white")
    whole = white.copy()
    whole.paste(sharp, (left, top))
    tile = Image.blend(whole, white, 0.45)
    tile.paste(whole.crop(placed(box)), placed(box))
    ImageDraw.Draw(tile).rectangle(placed(box), outline=UNKNOWN_COLOUR, width=max(1, side // 100))
    return tile


def _decoded(path: Path, size: Sequence[int], scale: float) -> tuple[Image.Image, float]:
    """The photo at no less than that scale, and the scale that it has."""
    image = read_image(path, math.ceil(min(size) * min(scale, 1)))
    return image, image.width / size[0]
