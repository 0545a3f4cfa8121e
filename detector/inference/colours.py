"""A colour for each class, the same in the report and in the drawn photos."""

import colorsys
from typing import TYPE_CHECKING

from concepts.benchmark import UNKNOWN

if TYPE_CHECKING:
    from detector.inference.result import Result

UNKNOWN_COLOUR, TRUE_COLOUR = "#ff7a1a", "#ffffff"
FIRST_HUE, HUES = 50 / 360, 300 / 360  # orange is kept for unknown boxes
GOLDEN = (5**0.5 - 1) / 2  # steps of this share keep any number of hues apart
SHADES = ((0.5, 1.0), (0.8, 1.0), (0.45, 0.55))  # lightness and saturation
LEAST_LUMA = 0.5  # captions are black


def class_colour(index: int) -> str:
    """By its place in the vocabulary, which a class keeps from task to task."""
    hue = FIRST_HUE + HUES * ((0.5 + index * GOLDEN) % 1)
    lightness, saturation = SHADES[index % len(SHADES)]
    rgb = colorsys.hls_to_rgb(hue, lightness, saturation)
    luma = colorsys.rgb_to_yiq(*rgb)[0]
    white = max(0, (LEAST_LUMA - luma) / (1 - luma))
    return "#" + bytes(round(255 * (value + white * (1 - value))) for value in rgb).hex()


def box_colour(result: "Result", index: int) -> str:
    unknown = result.labels[index] == UNKNOWN
    return UNKNOWN_COLOUR if unknown else class_colour(int(result.class_ids[index]))
