"""The only way from a request to a user's file: a photo that was listed, in a chosen folder."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from detector.data.formats.annotations import Box
from detector.data.images import read_frame, read_image
from detector.discovery.crops import in_context
from detector.discovery.folder import Discovery
from detector.inference.drawing import jpeg
from owod_common.errors import UserError, listing

CROP_SIDE, MOST_CROPS = 200, 4000


class Pictures:
    def __init__(self, discovery: Discovery, paths: Sequence[Path], also: Sequence[Path]) -> None:
        """Links may lead into the photos' folder and into those of `also`, and nowhere else."""
        self._folders = [discovery.images, discovery.frames, *(folder.resolve() for folder in also)]
        names = {discovery.name_of(path): path for path in paths}
        outside = {name for name, path in names.items() if not self._allowed(path)}
        garbled = {name for name in names if name.encode(errors="replace").decode() != name}
        self.paths = {n: path for n, path in names.items() if n not in outside and n not in garbled}
        reasons = {
            "links that lead out of the folder (allow where they lead with --also)": outside,
            "files whose names are not UTF-8": {ascii(name) for name in garbled},
        }
        self.remarks = [
            f"Left out {k}: {listing(sorted(own))}" for k, own in reasons.items() if own
        ]
        if not self.paths:
            raise UserError(f"no photo is left. {' '.join(self.remarks)}")
        self._crop = lru_cache(MOST_CROPS)(_crop)

    def path(self, name: str) -> Path:
        if name not in self.paths or not self._allowed(self.paths[name]):
            raise UserError(f"{name!r} is not one of the photos")
        return self.paths[name]

    def size(self, name: str) -> tuple[int, int]:
        frame = read_frame(self.path(name))
        return frame.width, frame.height

    def photo(self, name: str, side: int) -> bytes:
        """Upright, in a form that any browser shows, and without its metadata."""
        image = read_image(self.path(name), side)
        image.thumbnail((side, side))
        return jpeg(image)

    def crop(self, name: str, size: tuple[int, int], box: Box) -> bytes:
        return self._crop(self.path(name), size, box)

    def _allowed(self, path: Path) -> bool:
        return any(map(path.resolve().is_relative_to, self._folders))


def _crop(path: Path, size: tuple[int, int], box: Box) -> bytes:
    return jpeg(in_context(path, size, box, CROP_SIDE), 85)
