"""What the three label readers return, and how they find an annotation's image."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from detector.data.images import SUFFIXES, visible_files
from owod_common.errors import UserError, listing
from owod_common.files import read_lines


class Label(NamedTuple):
    name: str
    box: tuple[float, float, float, float]  # x0, y0, x1, y1, counted from 0
    difficult: bool = False
    crowd: bool = False


@dataclass(slots=True)
class Annotation:
    """One image's labels, as a file states them."""

    image: Path
    labels: list[Label] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the labels were made on
    relative: bool = False  # boxes are fractions of the image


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
        self.paths = visible_files(folder, SUFFIXES)
        self._by_key = defaultdict(list)
        for path in self.paths:
            self._by_key[image_key(path.name)].append(path)

    def find(self, name: str) -> Path:
        """The file that `name` means. One that is missing gets a path that says so when read."""
        name = name.replace("\\", "/")
        found = self._by_key.get(image_key(name)) or self._by_key.get(image_key(unquote(name)))
        if not found:
            return self.folder / PurePosixPath(name.replace("\0", "")).name
        if len(found) > 1:
            wanted = PurePosixPath(name)
            ranks = [
                (_shared_folders(p, wanted), p.suffix == wanted.suffix, -len(p.parts))
                for p in found
            ]
            found = [path for path, rank in zip(found, ranks) if rank == max(ranks)]
        if len(found) > 1:
            raise UserError(
                f"the labels of {name!r} could be those of {listing(found)}; rename one"
            )
        return found[0]


def _shared_folders(path: Path, wanted: PurePosixPath) -> int:
    pairs = zip(reversed(path.parent.parts), reversed(wanted.parent.parts))
    return next((i for i, (a, b) in enumerate([*pairs, (0, 1)]) if a != b))


def read_split(path: Path) -> list[str]:
    return read_lines(path, 100)
