"""A discovery's folder: the names of its files, and which run and photos it is about."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from detector.data.own_results import FRAMES, ORIGIN
from owod_common.errors import UserError
from owod_common.files import read_json, write_json

NAMES, PAGE = "names.yaml", "groups.html"
MARKS, POINTS, EDITS = "review.json", "points.yaml", "edits.yaml"


class Origin(Struct, omit_defaults=True):
    """Paths from the discovery's folder."""

    run: str | None  # None is the starter model
    images: str
    frames: str = FRAMES


@dataclass(frozen=True)
class Discovery:
    path: Path
    run: Path | None  # None is the starter model
    images: Path  # a folder of photos and videos, or one video
    frames: Path  # where the videos' chosen frames are kept

    @classmethod
    def of(
        cls, path: Path, run: Path | None, images: Path, frames: Path | None = None
    ) -> "Discovery":
        frames = (frames or path / FRAMES).resolve()
        return cls(path.resolve(), run.resolve() if run else None, images.resolve(), frames)

    @property
    def photo_folder(self) -> Path:
        return self.images if self.images.is_dir() else self.frames

    def write_origin(self, draft: Path | None = None) -> None:
        run = os.path.relpath(self.run, self.path) if self.run else None
        places = (os.path.relpath(place, self.path) for place in (self.images, self.frames))
        write_json((draft or self.path) / ORIGIN, Origin(run, *places))

    def name_of(self, photo: Path) -> str:
        """What the discovery's files call a photo."""
        if photo.parent == self.frames:
            return f"{FRAMES}/{photo.name}"
        return Path(os.path.relpath(photo, self.images)).as_posix()

    def photo(self, name: str) -> Path:
        """The inverse of `name_of`."""
        frame = self.frames / name.removeprefix(f"{FRAMES}/")
        return frame if name.startswith(f"{FRAMES}/") and frame.exists() else self.images / name


def is_discovery(path: Path) -> bool:
    return (path / ORIGIN).is_file()


def open_discovery(path: Path) -> Discovery:
    if not is_discovery(path):
        raise UserError(f"{path} is not a discovery's folder: it has no {ORIGIN}")
    origin = read_json(path / ORIGIN, Origin, 1)
    run = path / origin.run if origin.run else None
    found = Discovery.of(path, run, path / origin.images, path / origin.frames)
    if not found.images.exists():
        raise UserError(
            f"{found.images}: no such folder or video; correct 'images' in {path / ORIGIN}"
        )
    return found
