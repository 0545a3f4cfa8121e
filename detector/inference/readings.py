"""What a model says of an image, as plain arrays. From here to words, nothing needs PyTorch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from detector.modeling.common.zoom import Scale
from detector.modeling.sight.strength import calibrated
from detector.settings.flags import Thresholds

KNOWN_FACTOR, UNKNOWN_FACTOR, EVIDENCE = "known.", "unknown.", "evidence."  # columns' prefixes
Row = dict[str, Any]


class Seen(Struct, frozen=True):
    """A concept that a model can see."""

    text: str
    column: int
    holders: list[bool]  # by class
    usual: list[float]  # its mean probability on each class's training boxes


class Legend(Struct, frozen=True):
    """What holds for all of a model's readings."""

    thresholds: Thresholds
    scale: Scale | None
    seen: list[Seen] | None  # None for a model that has no sight
    deciding: list[tuple[str, str, int]]  # each concept's text, field of the evidence, and column
    nouns: list[str]  # the names that it may suggest


@dataclass(frozen=True)
class ConceptMap:
    """One box's maps, over the view that it was found in."""

    strength: np.ndarray  # (seen concepts, rows, columns)
    frame: np.ndarray  # (4,) the view, in the photo's pixels

    def over_photo(self, concept: int, size: tuple[int, int]) -> np.ndarray:
        """Probabilities, on a grid as fine as the view's."""
        own = self.strength[concept].astype(np.float32)
        cell = (self.frame[2:] - self.frame[:2]) / own.shape[::-1]
        columns, rows, left, top = np.r_[size / cell, self.frame[:2] / cell].round().astype(int)
        grid = np.pad(calibrated(own) * (own > 0), ((top, rows), (left, columns)))
        return grid[:rows, :columns].copy()


@dataclass(frozen=True)
class Readings:
    size: tuple[int, int]  # of the photo
    columns: dict[str, np.ndarray]  # a row for each box; `reader.columns` says which there are
    maps: list[ConceptMap]  # none where no concept can be seen

    def row(self, index: int) -> Row:
        return {name: values[index] for name, values in self.columns.items()}


def under[T](prefix: str, columns: dict[str, T]) -> dict[str, T]:
    return {n.removeprefix(prefix): own for n, own in columns.items() if n.startswith(prefix)}
