"""What COCO's tools go by and our labels do not keep: ids, and the areas of objects' masks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
from msgspec import Struct

from concepts.benchmark import Benchmark, clean_name
from detector.data.formats.annotations import image_key
from detector.data.labelled import LabelledImage
from owod_common.files import read_json

MAX_MEGABYTES = 2000
Id = int | str


@dataclass(frozen=True)
class CocoSource:
    image_ids: Sequence[Id]  # of each test image
    category_ids: Sequence[Id | None]  # of each known class that the file lists
    areas: Sequence[np.ndarray]  # of each image's objects

    @classmethod
    def plain(cls, images: Sequence[LabelledImage], classes: Sequence[str]) -> "CocoSource":
        """Without a file: our own image ids, the classes counted from 1, and the boxes' areas."""
        areas = [(image.boxes[:, 2:] - image.boxes[:, :2]).prod(1) for image in images]
        return cls([image.id for image in images], range(1, len(classes) + 1), areas)

    def image_ranks(self) -> np.ndarray:
        """pycocotools takes detections of equal score in the order of their images' ids."""
        return np.argsort(np.argsort(np.array(self.image_ids), kind="stable"))


class _Image(Struct, gc=False):
    id: Id
    file_name: str


class _Object(Struct, gc=False):
    image_id: Id
    bbox: list[float] | None = None
    area: float | None = None


class _Category(Struct):
    id: Id
    name: str | int


class _File(Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category]


def coco_source(
    benchmark: Benchmark, images: Sequence[LabelledImage], classes: Sequence[str]
) -> CocoSource:
    """The test file's own ids and areas, if the test set is one COCO file."""
    plain = CocoSource.plain(images, classes)
    path, *others = {Path(benchmark.root, source.annotations) for source in benchmark.test} or {
        Path()
    }
    if others or path.suffix.lower() != ".json" or not path.is_file():
        return plain
    file = read_json(path, _File, MAX_MEGABYTES)
    entries, objects = defaultdict(list), defaultdict(list)
    for entry in file.images:
        for key in {image_key(entry.file_name), image_key(unquote(entry.file_name))}:
            entries[key].append(entry)
    for item in file.annotations:
        if item.bbox and len(item.bbox) == 4:
            objects[str(item.image_id)].append((*item.bbox, item.area or 0))
    ids = [_image_id(image, entries[image_key(image.path.name)]) for image in images]
    areas = [_areas(i, objects[str(n)], own) for i, n, own in zip(images, ids, plain.areas)]
    categories: dict[str, Id] = {}
    for category in file.categories:
        name = clean_name(str(category.name))
        categories.setdefault(benchmark.aliases.get(name, name), category.id)
    return CocoSource(ids, [categories.get(name) for name in classes], areas)


def _image_id(image: LabelledImage, namesakes: Sequence[_Image]) -> Id:
    """Of the entries with the image's name, the one whose path ends most like the image's."""

    def rank(entry: _Image) -> tuple[int, int]:
        parts = entry.file_name.replace("\\", "/").split("/")
        same = [a == b for a, b in zip(reversed(parts), reversed(image.path.parts))]
        return [*same, False].index(False), -len(parts)

    return max(namesakes, key=rank).id if namesakes else image.id


def _areas(image: LabelledImage, stated: Sequence[Sequence[float]], own: np.ndarray) -> np.ndarray:
    """Reading drops and clips boxes, so each takes the area of the stated box nearest to it."""
    if not stated:
        return own
    table = np.array(stated, dtype=np.float64)
    table[:, 2:4] += table[:, :2]
    nearest = np.abs(image.boxes[:, None] - table[None, :, :4]).sum(2).argmin(1)
    return np.where(table[nearest, 4] > 0, table[nearest, 4], own)
