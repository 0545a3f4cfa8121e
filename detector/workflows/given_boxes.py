"""The boxes of a detections file, sorted out by photo."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from detector.data.videos import is_video
from detector.evaluation.detections import MAX_MEGABYTES
from detector.workflows.photos import public_names
from owod_common.command import note
from owod_common.errors import UserError, listing
from owod_common.files import read_json


class Given(Struct, gc=False):
    image_id: str
    bbox: tuple[float, float, float, float]  # x, y, width, height
    category: str | None = None
    file: str | None = None
    frame: int | None = None  # a video's, which may have the name of a photo beside it

    @property
    def corners(self) -> list[float]:
        x, y, width, height = self.bbox
        return [x, y, x + width, y + height]


def read_given(path: Path, photos: Sequence[Path]) -> dict[Path, list[Given]]:
    """An id is a photo's name less its suffix, behind as many of its folders as it needs."""
    if videos := [source for source in photos if is_video(source)]:
        note(f"note: --boxes explains photos, so these are left out: {listing(videos)}")
        photos = [source for source in photos if not is_video(source)]
    if not photos:
        raise UserError("--boxes explains boxes on photos, and no photo was given")
    by_id, public = defaultdict(list), public_names(photos)
    for photo in photos:
        parts = (*photo.parent.parts, photo.stem)
        for name in {photo.name, *("/".join(parts[start:]) for start in range(len(parts)))}:
            by_id[name].append(photo)
    found: dict[Path, list[Given]] = {photo: [] for photo in photos}
    elsewhere: dict[str, None] = {}
    for box in read_json(path, list[Given], MAX_MEGABYTES):
        named = by_id.get(box.image_id, []) if box.frame is None else []
        named = [photo for photo in named if public[photo] == box.file] or named
        if len(named) > 1:
            raise UserError(f"{path}: the id {box.image_id!r} could be any of {listing(named)}")
        if named:
            found[named[0]].append(box)
        else:
            elsewhere[box.image_id] = None
    if elsewhere and not any(found.values()):
        raise UserError(f"no box of {path} is on these photos; its ids are {listing(elsewhere, 3)}")
    if elsewhere:
        note(f"note: left out the boxes of photos that were not given: {listing(elsewhere)}")
    return found
