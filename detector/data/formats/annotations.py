"""What the label readers return, and how a file name in a label file finds its image."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from detector.data.formats.folder_names import path_words
from detector.data.images import SUFFIXES, visible_files
from detector.data.own_results import own_pictures
from owod_common.errors import UserError, listing

Box = tuple[float, float, float, float]  # x0, y0, x1, y1, counted from 0


class Label(NamedTuple):
    name: str
    box: Box  # its corners may come in either order
    difficult: bool = False
    crowd: bool = False


@dataclass(slots=True)
class Annotation:
    """One image's labels, as a file states them."""

    image: Path
    labels: list[Label] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the labels were made on
    relative: bool = False  # boxes are fractions of the image


def around_points(values: Sequence[float]) -> Box:
    """The box around x, y, x, y, ..."""
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def around_centre(x: float, y: float, width: float, height: float, degrees: float = 0) -> Box:
    """The upright box around one that may be turned about its centre."""
    if degrees:
        turn = math.radians(degrees % 360)
        cos, sin, width, height = map(abs, (math.cos(turn), math.sin(turn), width, height))
        width, height = round(width * cos + height * sin, 9), round(width * sin + height * cos, 9)
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def turned(box: Box, degrees: float) -> Box:
    x0, y0, x1, y1 = box
    return around_centre((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, degrees)


def first_bytes(file: Path, count: int = 4096) -> bytes:
    with file.open("rb") as opened:
        return opened.read(count)


def image_key(name: str) -> str:
    """A file's name less its folders and its image suffix, in one Unicode form."""
    name = unicodedata.normalize("NFC", name.replace("\\", "/").rpartition("/")[2])
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in SUFFIXES else name


class ImageFolder:
    """Finds images by name: exports often hold paths of the machine that they were made on."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise UserError(f"{folder}: no such folder of images")
        self.folder = folder
        written, found = cache(own_pictures), visible_files(folder, SUFFIXES)
        self.paths = [path for path in found if path.name not in written(path.parent)]
        self._by_key = defaultdict(list)
        for path in self.paths:
            self._by_key[image_key(path.name)].append(path)

    def named(self, name: str) -> list[Path]:
        """The images of that name, in any folder and of any type."""
        return self._by_key.get(image_key(name)) or self._by_key.get(image_key(unquote(name)), [])

    def find(self, name: str, preference: Callable[[Path], int] = lambda _: 0) -> Path:
        """The file that `name` means. One that is missing gets a path that says so when read."""
        name = name.replace("\\", "/").replace("\0", "")
        found = self.named(name)
        if len(found) == 1 and "/" not in name:
            return found[0]
        wanted, exact = PurePosixPath(name), Path(os.path.normpath(self.folder / name))
        if len(found) > 1 and "/" in name and exact in found:
            return exact
        if "/" in name and exact.is_relative_to(self.folder) and os.path.isdir(exact.parent):
            # The folder that it names is here, so a namesake in another folder is another image.
            found = [path for path in found if path.is_relative_to(exact.parent)]
        if len(found) > 1:
            ranks = [
                (
                    _shared_folders(path, wanted),
                    preference(path),
                    not path_words(path.parent.relative_to(self.folder)),
                    path.suffix == wanted.suffix,
                    -len(path.parts),
                )
                for path in found
            ]
            best = max(ranks)
            found = [path for path, rank in zip(found, ranks) if rank == best]
        if len(found) > 1:
            raise UserError(f"{name!r} could be any of {listing(found)}; rename one")
        return found[0] if found else exact


def _shared_folders(path: Path, wanted: PurePosixPath) -> int:
    pairs = zip(reversed(path.parent.parts), reversed(wanted.parent.parts))
    return next((i for i, (a, b) in enumerate([*pairs, (0, 1)]) if a != b))
