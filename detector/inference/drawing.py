"""Boxes drawn onto pictures, and pictures made small enough to embed."""

import base64
import io
from functools import cache
from typing import TYPE_CHECKING

from PIL import Image, ImageDraw, ImageFont

from detector.inference.colours import box_colour

if TYPE_CHECKING:
    from detector.inference.result import Result

_font = cache(ImageFont.load_default)


def drawn(image: Image.Image, result: "Result", scale: float) -> Image.Image:
    """`scale` takes the boxes to the pixels of `image`."""
    image, size = image.copy(), max(12, max(image.size) // 45)
    draw, font = ImageDraw.Draw(image), _font(size)
    for index, caption in reversed(list(enumerate(captions(result)))):
        colour = box_colour(result, index)
        x0, y0, x1, y1 = (value * scale for value in result[index].xyxy)
        draw.rectangle((x0, y0, x1, y1), outline=colour, width=max(2, size // 6))
        length = font.getlength(caption) + 6
        x, y = max(0, min(x0, image.width - length)), max(0, y0 - size - 4)
        draw.rectangle((x, y, x + length, y + size + 4), fill=colour)
        draw.text((x + 3, y + 1), caption, "black", font)
    return image


def captions(result: "Result") -> list[str]:
    numbers = [f" #{track}" for track in result.tracks] if result.tracks else [""] * len(result)
    return [f"{box.label}{number} {box.score:.2f}" for box, number in zip(result, numbers)]


def jpeg(image: Image.Image, quality: int = 88) -> bytes:
    """The pixels alone. Pillow would pass on a photo's comment and other metadata."""
    content, bare = io.BytesIO(), image.copy()
    bare.info = {}
    bare.save(content, "JPEG", quality=quality)
    return content.getvalue()


def data_uri(image: Image.Image, side: int) -> str:
    small = image.copy()
    small.thumbnail((side, side), Image.Resampling.BILINEAR)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg(small, 70)).decode()
