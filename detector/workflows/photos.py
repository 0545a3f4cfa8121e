"""Which files are a user's photos, and what they are called in results that are passed on."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from detector.data import images, videos
from detector.data.own_results import own_pictures
from owod_common.errors import UserError, listing


def find_photos(places: Sequence[Path], suffixes: Iterable[str] = images.SUFFIXES) -> list[Path]:
    """The given files and the images under the given folders, less drawn copies and sheets."""
    written = cache(own_pictures)
    found = ((path, path.resolve()) for path in images.find_images(places, suffixes))
    paths = [path for path, real in found if real.name not in written(real.parent)]
    if not paths:
        raise UserError(f"found no photo in {listing(places)}, only drawn copies or sheets")
    return paths


def find_sources(places: Sequence[Path]) -> list[Path]:
    """The same with videos too, or else one camera."""
    if not any(map(videos.is_camera, places)):
        return find_photos(places, images.SUFFIXES | videos.SUFFIXES)
    if len(places) > 1:
        raise UserError(f"a camera has no end, so give it alone, not among {listing(places)}")
    return list(places)


def public_names(paths: Sequence[Path]) -> dict[Path, str]:
    """A relative path as it was given; an absolute one from the folder that all of them share."""
    folders = [path.parent for path in paths if path.is_absolute()]
    shared = Path(os.path.commonpath(folders)) if folders else Path()

    def public(path: Path) -> Path:
        if not path.is_absolute():
            return path
        # Photos that share only the root would show their whole path.
        return path.relative_to(shared) if shared.name else Path(path.parent.name, path.name)

    return {path: str(public(path)).encode(errors="replace").decode() for path in paths}
