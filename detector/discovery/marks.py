"""What has been said of each box: in the label files, and then in the review page."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from concepts.benchmark import UNKNOWN, Benchmark, Task, checked, clean_name
from detector.data.formats.annotations import Annotation, Box
from detector.data.formats.coco import read_coco
from detector.data.labelled import resolve
from detector.data.own_results import ANNOTATIONS
from detector.data.problems import Problems
from detector.discovery.exports import exports_in, read_export
from detector.discovery.folder import MARKS, NAMES, Discovery
from detector.discovery.names_file import read_names
from detector.discovery.tool_formats import UploadedPhotos
from owod_common.errors import UserError, suggestion
from owod_common.files import digest, read_json

NOT_AN_OBJECT = "not an object"
JUNK = (NOT_AN_OBJECT, "background", "junk")  # unless the run has a class of that name
GROUP = re.compile(r"group-(\d+)")


class Mark(Struct, frozen=True, omit_defaults=True):
    photo: str  # from the photos' folder
    size: tuple[int, int]
    box: Box
    label: str = ""  # a class or NOT_AN_OBJECT; empty while nothing is decided
    pile: str = ""  # the group that a person put it in, which regrouping leaves alone
    dropped: bool = False
    over: tuple[str, ...] = ()  # the files' versions of its photo that the page had seen


Marks = dict[str, Mark]  # by `box_key` of where each box was at first


def box_key(photo: str, box: Iterable[float]) -> str:
    place = ",".join(f"{value:.1f}" for value in box)
    return hashlib.sha256(f"{photo}:{place}".encode(errors="replace")).hexdigest()[:12]


def rounded(box: Iterable[float]) -> Box:
    x0, y0, x1, y1 = (round(float(value), 1) for value in box)
    return x0, y0, x1, y1


class Spelling:
    """One spelling for each class: a known class's own, or else the first that is met."""

    def __init__(self, known: Iterable[str]) -> None:
        self._by_plain = {self._plain(name): NOT_AN_OBJECT for name in JUNK}
        self._by_plain |= {self._plain(name): name for name in known}
        self._exact = {*known}

    def __call__(self, name: str, where: Path) -> str:
        name = clean_name(name)
        if name in self._exact:
            return name
        if GROUP.fullmatch(name) or name.casefold() in ("", UNKNOWN):
            return ""
        if self._plain(name) not in self._by_plain:
            checked(Benchmark(tasks=(Task((name,)),)), where)
        return self._by_plain.setdefault(self._plain(name), name)

    @staticmethod
    def _plain(name: str) -> str:
        return re.sub(r"(?<=[^\W_])[ _-](?=[^\W_])", " ", name.casefold())


@dataclass(frozen=True)
class Given:
    """The boxes of the pre-annotations and the exports, under the names file's classes."""

    marks: Marks
    versions: dict[str, tuple[str, ...]]  # for each photo, in each file; the last one counts
    exported: frozenset[str]  # the photos whose boxes are an export's
    last_group: int  # the highest number that a group has in those files

    def under(self, reviewed: Mapping[str, Mark]) -> Marks:
        """With the page's marks on top, save where a file has had its say on the photo since."""

        def stands(key: str, mark: Mark) -> bool:
            versions = self.versions.get(mark.photo)
            if not versions or versions[-1] in mark.over:
                return True
            return not self.marks[key].label if key in self.marks else not mark.label

        return self.marks | {key: mark for key, mark in reviewed.items() if stands(key, mark)}


def read_reviewed(discovery: Path) -> Marks:
    return read_json(discovery / MARKS, Marks, 1000) if (discovery / MARKS).exists() else {}


def read_given(discovery: Discovery, spelled: Spelling, exports: Sequence[Path] = ()) -> Given:
    """An export replaces all the boxes of the photos that it lists, and `exports` come last."""
    photos, first = UploadedPhotos(discovery), discovery.path / ANNOTATIONS
    named = [export.resolve() for export in exports]
    dropped_in = [export for export in exports_in(discovery.path) if export not in named]
    files = {first: read_coco(first, photos)} if first.exists() else {}
    files |= {export: read_export(export, photos) for export in (*dropped_in, *named)}
    labels = {label.name for own in files.values() for a in own for label in a.labels}
    names = read_names(discovery.path)
    for key in sorted(names.keys() - labels):
        if key not in _categories(first):
            raise UserError(
                f"{discovery.path / NAMES}: there is no {key!r}{suggestion(key, labels)}"
            )

    latest: dict[str, tuple[Path, Annotation]] = {}
    versions: dict[str, tuple[str, ...]] = {}
    for file, annotations in files.items():
        for annotation in annotations:
            photo, version = discovery.name_of(annotation.image), _version(annotation)
            if photo in latest and version != versions[photo][-1]:
                other, before = latest[photo]
                if other == file:  # listed twice, as by two annotators
                    annotation.labels[:0] = before.labels
                elif other in dropped_in and file in dropped_in:
                    raise UserError(f"{other} and {file.name} disagree on {photo}; move one away")
            latest[photo], versions[photo] = (file, annotation), (*versions.get(photo, ()), version)

    classes = {key: spelled(name, discovery.path / NAMES) for key, name in names.items()}
    marks: Marks = {}
    for file, annotation in latest.values():
        marks |= marks_of(annotation, discovery, spelled, file, classes)
    numbers = (int(found[1]) for name in (*labels, *names) if (found := GROUP.fullmatch(name)))
    exported = frozenset(photo for photo, (file, _) in latest.items() if file != first)
    return Given(marks, versions, exported, max(numbers, default=0))


def marks_of(
    annotation: Annotation,
    discovery: Discovery,
    spelled: Spelling,
    file: Path,
    names: Mapping[str, str],
) -> Marks:
    """Checked against the photo, which may be missing only if nothing on it is decided."""
    labels = {clean_name(label.name) for label in annotation.labels}
    classes = {name: names[name] if name in names else spelled(name, file) for name in labels}
    problems = Problems()
    if not labels or not (image := resolve(annotation, {}, problems)):
        if any(classes.values()):
            raise UserError(f"{file}: {problems.errors[0]}")
        return {}
    photo, size = discovery.name_of(image.path), (image.width, image.height)
    marks: Marks = {}
    for name, box, crowd in zip(image.names, map(rounded, image.boxes), image.crowd):
        key = box_key(photo, box)
        if not crowd and (classes[name] or key not in marks):
            marks[key] = Mark(photo, size, box, classes[name])
    return marks


def _version(annotation: Annotation) -> str:
    digits = 4 if annotation.relative else 1
    boxes = ((own.name, [round(value, digits) for value in own.box]) for own in annotation.labels)
    return digest(sorted(boxes))[:8]


def _categories(file: Path) -> set[str]:
    """A group whose boxes were all deleted is still listed."""
    listed = read_json(file, dict, 2000).get("categories", ()) if file.exists() else ()
    return {str(category["name"]) for category in listed}
