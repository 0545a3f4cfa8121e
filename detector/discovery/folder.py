"""A discovery's folder: the names of its files, and which run and photos it is about."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from detector.data.own_results import ORIGIN
from owod_common.errors import UserError
from owod_common.files import read_json, write_json

NAMES, PAGE = "names.yaml", "groups.html"
MARKS, POINTS, EDITS = "review.json", "points.yaml", "edits.yaml"


class Origin(Struct):
    """Paths from the discovery's folder."""

    run: str | None  # None is the starter model
    images: str


@dataclass(frozen=True)
class Discovery:
    path: Path
    run: Path | None  # None is the starter model
    images: Path

    @classmethod
    def of(cls, path: Path, run: Path | None, images: Path) -> "Discovery":
        return cls(path.resolve(), run.resolve() if run else None, images.resolve())

    def write_origin(self, draft: Path | None = None) -> None:
        run = os.path.relpath(self.run, self.path) if self.run else None
        write_json(
            (draft or self.path) / ORIGIN, Origin(run, os.path.relpath(self.images, self.path))
        )

    def name_of(self, photo: Path) -> str:
        """What the discovery's files call a photo."""
        return Path(os.path.relpath(photo, self.images)).as_posix()


def is_discovery(path: Path) -> bool:
    return (path / ORIGIN).is_file()


def open_discovery(path: Path) -> Discovery:
    if not is_discovery(path):
        raise UserError(f"{path} is not a discovery's folder: it has no {ORIGIN}")
    origin = read_json(path / ORIGIN, Origin, 1)
    found = Discovery.of(path, path / origin.run if origin.run else None, path / origin.images)
    if not found.images.is_dir():
        raise UserError(f"{found.images}: no such folder; correct 'images' in {path / ORIGIN}")
    return found
