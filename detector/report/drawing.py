"""Boxes drawn onto pictures, and pictures made small enough to embed."""

import base64
import io
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from detector.inference.result import Result
from detector.report.colours import box_colours

_font = cache(ImageFont.load_default)


def drawn(image: Image.Image, result: Result, scale: float) -> Image.Image:
    """`scale` takes the boxes to the pixels of `image`."""
    image, size = image.copy(), max(12, max(image.size) // 45)
    draw, font = ImageDraw.Draw(image), _font(size)
    for box, colour in reversed(list(zip(result, box_colours(result)))):
        x0, y0, x1, y1 = (value * scale for value in box.xyxy)
        draw.rectangle((x0, y0, x1, y1), outline=colour, width=max(2, size // 6))
        caption = f"{box.label} {box.score:.2f}"
        length = font.getlength(caption) + 6
        x, y = max(0, min(x0, image.width - length)), max(0, y0 - size - 4)
        draw.rectangle((x, y, x + length, y + size + 4), fill=colour)
        draw.text((x + 3, y + 1), caption, "black", font)
    return image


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
