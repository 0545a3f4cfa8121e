"""Pictures that are made from photos: a piece of one, a grid of several, and one of nothing."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from detector.data.images import read_frame, read_image
from owod_common.files import digest, file_digest

Photo = Path | Image.Image
Window = tuple[float, float, float, float]  # x0, y0, x1, y1, as fractions of a photo
WHOLE: Window = (0, 0, 1, 1)


@dataclass(frozen=True)
class Tile:
    photo: Photo
    window: Window


@dataclass(frozen=True)
class Blank:
    """A flat colour, a gradient or noise, as its number decides."""

    number: int


@dataclass(frozen=True)
class Mosaic:
    """A square number of pictures, row by row, in the frame of the first."""

    cells: "tuple[View, ...]"
    mirrored: bool


View = Photo | Tile | Blank | Mosaic


def read_view(view: View, at_least: int) -> Image.Image:
    """A large JPEG may be decoded at a fraction of its size, each side still `at_least` long."""
    match view:
        case Path():
            return read_image(view, at_least)
        case Tile(photo, (x0, y0, x1, y1)):
            if isinstance(photo, Path):
                enough = round(at_least / min(x1 - x0, y1 - y0))
                photo = _decoded(photo, photo.stat().st_mtime_ns, enough)
            return cropped(photo, view.window)
        case Blank(number):
            return _blank(number)
        case Mosaic():
            return _grid(view, at_least)
    return view


def size_of(photo: Photo) -> tuple[int, int]:
    if isinstance(photo, Path):
        frame = read_frame(photo)
        return frame.width, frame.height
    return photo.size


def in_memory(view: View) -> bool:
    return isinstance(view.photo if isinstance(view, Tile) else view, Image.Image)


def content_key(view: View) -> str:
    """What identifies a picture that is not `in_memory`, whatever its files are called."""
    match view:
        case Path():
            return file_digest(view)
        case Tile(Path() as photo, window):
            return digest([file_digest(photo), window])
        case Blank(number):
            return digest(["blank", number])
        case Mosaic(cells, mirrored):
            return digest([*map(content_key, cells), mirrored])
    raise ValueError("a picture in memory has no key")


def cropped(image: Image.Image, window: Window) -> Image.Image:
    x0, y0, x1, y1 = (round(share * side) for share, side in zip(window, image.size * 2))
    return image.crop((x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))


@lru_cache(maxsize=4)
def _decoded(path: Path, _modified: int, at_least: int) -> Image.Image:
    """Once for all the tiles of a photo."""
    image = read_image(path, at_least)
    image.load()
    return image


def _grid(mosaic: Mosaic, at_least: int) -> Image.Image:
    side, canvas = math.isqrt(len(mosaic.cells)), read_view(mosaic.cells[0], at_least)
    size = math.ceil(canvas.width / side), math.ceil(canvas.height / side)
    canvas = Image.new("RGB", (size[0] * side, size[1] * side))
    for place, cell in enumerate(mosaic.cells):
        picture = read_view(cell, max(size)).resize(size)
        canvas.paste(picture, (place % side * size[0], place // side * size[1]))
    return ImageOps.mirror(canvas) if mosaic.mirrored else canvas


def _blank(number: int) -> Image.Image:
    """Black, white and grey come first, since they are what a broken camera or a canvas shows."""
    chance, kind = np.random.default_rng(number), number % 4
    width = int(chance.choice([240, 400, 512, 640, 640]))
    height = round(width * chance.choice([0.56, 0.75, 0.75, 1]))
    if number < 3:
        return Image.new("RGB", (width, height), ((0, 255, 128)[number],) * 3)
    grid = (1, 1) if kind == 0 else (2, 2) if kind == 1 else (height, width)
    values = chance.uniform(0, 255, (*grid, int(chance.choice([1, 3]))))
    if kind == 2:  # a sensor's noise on a flat colour
        values = chance.uniform(0, 220) + (values - 128) * chance.uniform(0.03, 0.6)
    pixels = np.broadcast_to(values, (*grid, 3)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR)
