"""Image files. Everything downstream sees one frame: the upright original, in RGB."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from owod_common.errors import UserError, listing

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm"}
)
MAX_PIXELS = 120_000_000


@dataclass(frozen=True)
class Frame:
    width: int
    height: int
    turned: bool  # EXIF swaps the stored width and height
    flipped: bool  # EXIF turns or mirrors the image in any way


def visible_files(folder: Path, suffixes: Iterable[str]) -> list[Path]:
    """The files under a folder, less hidden ones and what macOS adds to archives."""
    found, endings, seen = [], tuple(suffixes), set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [f"{parent}/{n}" for n in names if n.lower().endswith(endings) and n[0] != "."]
    return [Path(name) for name in sorted(found)]


def find_images(places: Iterable[Path], suffixes: Iterable[str] = SUFFIXES) -> list[Path]:
    """The given files and the images under the given folders, each once."""
    found: dict[str, Path] = {}
    for place in places:
        for path in visible_files(place, suffixes) if place.is_dir() else [place]:
            found.setdefault(os.path.realpath(path), path)
    paths = list(found.values())
    if not any(path.exists() for path in paths):
        raise UserError(f"found no image in {listing(places)}")
    return paths


def read_image(path: Path, at_least: int | None = None) -> Image.Image:
    """`at_least` lets a large JPEG decode at a fraction of its size, each side still that long."""
    with _opened(path) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        return upright_rgb(image)


def upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I") or image.mode == "F":
        values = np.nan_to_num(np.asarray(image, dtype=np.float32))
        # Cameras store 10, 12 or 14 bits in a 16-bit file.
        peak = next((2**b - 1 for b in (1, 8, 10, 12, 14) if values.max() < 2**b), 65535)
        image = Image.fromarray((values * (255 / peak)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def read_frame(path: Path, *, verify: bool = False) -> Frame:
    """An image's upright size. `verify` also makes sure that the file is whole."""
    with _opened(path) as image:
        width, height = image.size
        # The HEIF and TIFF readers turn the picture themselves, and give its upright size.
        applied = image.info.get("original_orientation")
        orientation = applied or image.getexif().get(ExifTags.Base.Orientation, 1)
        upright = applied or image.format == "TIFF"
        if verify and not (image.format == "JPEG" and _ends_like_jpeg(path)):
            image.load()
    turned = orientation in (5, 6, 7, 8)
    size = (height, width) if turned and not upright else (width, height)
    return Frame(*size, turned, orientation in range(2, 9))


def _ends_like_jpeg(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(-2, os.SEEK_END)
        return file.read() == b"\xff\xd9"


@cache
def _register_heif() -> None:
    """For any file, since phones' HEIC photos often arrive renamed as .jpg."""
    from pillow_heif import register_heif_opener

    register_heif_opener()


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    _register_heif()
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise UserError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels") from None
    except FileNotFoundError:
        raise UserError(f"{path}: no such image") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise UserError(f"{path} is truncated or not an image ({error})") from None
