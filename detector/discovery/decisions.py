"""Everything that a person has decided in a discovery, whichever way they said it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from detector.data.formats.annotations import Box
from detector.data.images import read_frame
from detector.discovery.folder import EDITS, MARKS, POINTS, open_discovery
from detector.discovery.marks import NOT_AN_OBJECT, Mark, Spelling, read_given, read_reviewed
from owod_common.command import note
from owod_common.errors import UserError
from owod_common.yaml_files import read_yaml


@dataclass(frozen=True)
class Decided:
    box: Box  # x0, y0, x1, y1 in pixels of the upright photo, and inside it
    name: str | None  # a new or a known class; None is "not an object"


@dataclass(frozen=True)
class DecidedPhoto:
    """It may show other objects, of any class, that have no box."""

    path: Path
    size: tuple[int, int]  # width, height
    boxes: tuple[Decided, ...]


@dataclass(frozen=True)
class Decisions:
    run: Path | None  # the one that made the discovery; None is the starter model
    images: Path  # the photos' folder; videos' frames may lie outside it
    photos: tuple[DecidedPhoto, ...]  # those with a decided box
    points: Path | None  # clicked concepts, in the format of detector.point
    edits: Path | None  # vocabulary cells, in the format of concepts.build --edits

    @property
    def classes(self) -> tuple[str, ...]:
        """Known or new, in the order in which they are met."""
        return tuple(dict.fromkeys(b.name for p in self.photos for b in p.boxes if b.name))

    def __bool__(self) -> bool:
        return bool(self.photos or self.points or self.edits)


def read_decisions(
    discovery: Path, known: Sequence[str] = (), exports: Sequence[Path] = ()
) -> Decisions:
    """From the names file, the pre-annotations, labelling tools' exports and the review page.

    A name that differs from one of `known` only in case or spacing takes its spelling. `exports`
    are read besides those that lie in the folder.
    """
    folder, spelled = open_discovery(discovery), Spelling(known)
    marks = read_given(folder, spelled, exports).under(read_reviewed(folder.path))
    by_photo: dict[str, list[Mark]] = defaultdict(list)
    for mark in marks.values():
        if mark.label and not mark.dropped:
            by_photo[mark.photo].append(mark)
    photos = []
    for photo, own in sorted(by_photo.items()):
        if size := _present_size(folder.photo(photo), own):
            labels = ((mark.box, spelled(mark.label, folder.path / MARKS)) for mark in own)
            boxes = (Decided(box, None if n == NOT_AN_OBJECT else n) for box, n in labels if n)
            photos.append(DecidedPhoto(folder.photo(photo), size, tuple(dict.fromkeys(boxes))))
    points, edits = (_if_filled(folder.path / name) for name in (POINTS, EDITS))
    return Decisions(folder.run, folder.photo_folder, tuple(photos), points, edits)


def _present_size(photo: Path, marks: Sequence[Mark]) -> tuple[int, int] | None:
    """A photo may have been deleted or replaced since it was reviewed."""
    try:
        frame = read_frame(photo)
        if any(mark.size != (frame.width, frame.height) for mark in marks):
            raise UserError(f"{photo} had another size when its boxes were made")
    except UserError as error:
        note(f"Skipped: {error}")
        return None
    return frame.width, frame.height


def _if_filled(file: Path) -> Path | None:
    content = read_yaml(file, dict) if file.exists() else {}
    return file if any(value for key, value in content.items() if key != "source") else None
