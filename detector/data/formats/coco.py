"""COCO labels: one JSON file. Classes go by name, and annotation ids are not read."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Raw, Struct

from detector.data.formats.annotations import Annotation, ImageFolder, Label, first_bytes, turned
from owod_common.errors import UserError
from owod_common.files import read_json, write_json

MAX_MEGABYTES = 2000
Id = int | str


class _Image(Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Attributes(Struct, gc=False):
    rotation: Any = 0  # CVAT's, in degrees; other tools' attributes may hold anything


class _Object(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False
    attributes: _Attributes | list[Any] | str | None = None


class _Category(Struct):
    id: Id
    name: str | int


class _Images(Struct):
    images: list[_Image]


class _File(_Images):
    annotations: list[_Object]
    categories: list[_Category]


def is_coco(path: Path) -> bool:
    """Told from the file's two ends, so that a broken one still counts and gets its error."""
    start = first_bytes(path, 2**20)
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**20), os.SEEK_SET)
        ends = start + file.read()
    keys = set(re.findall(rb'"(images|annotations|categories)"\s*:\s*\[', ends))
    boxes = b'"bbox"' in ends or (b'"file_name"' in ends and b"categories" in keys)
    whole = len(start) < 2**20  # in a larger file, any one list may lie between the ends
    named = len(keys) > 1 and b"annotations" in keys if whole else bool(keys)
    return boxes and named and not start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")


def check_syntax(path: Path) -> None:
    read_json(path, Raw, MAX_MEGABYTES)


def image_names(path: Path) -> list[str]:
    return [image.file_name for image in read_json(path, _Images, MAX_MEGABYTES).images]


def read_coco(path: Path, images: ImageFolder) -> list[Annotation]:
    return read_with_classes(path, images)[0]


def read_with_classes(path: Path, images: ImageFolder) -> tuple[list[Annotation], list[str]]:
    file = read_json(path, _File, MAX_MEGABYTES)
    names: dict[str, str] = {}
    for category in file.categories:
        if names.setdefault(str(category.id), str(category.name)) != str(category.name):
            raise UserError(f"{path}: two categories have the id {category.id}")
    found: dict[str, Annotation] = {}
    first_names: dict[Path, str] = {}
    for image in file.images:
        size = (image.width, image.height) if image.width and image.height else None
        annotation = Annotation(images.find(image.file_name), size=size)
        if found.setdefault(str(image.id), annotation).image != annotation.image:
            raise UserError(f"{path}: two images have the id {image.id}")
        other = first_names.setdefault(annotation.image, image.file_name)
        if other != image.file_name and not _one_file(other, image.file_name):
            raise UserError(
                f"{path} lists {other} and {image.file_name}, but only {annotation.image} is there"
            )
    for item in file.annotations:
        owner, name = found.get(str(item.image_id)), names.get(str(item.category_id))
        if owner is None or name is None:
            what = f"image {item.image_id}" if owner is None else f"category {item.category_id}"
            raise UserError(f"{path}: a box refers to {what}, which the file does not list")
        x, y, width, height = item.bbox
        box = x, y, x + width, y + height
        if isinstance(item.attributes, _Attributes) and item.attributes.rotation:
            box = turned(box, _degrees(item.attributes.rotation))
        owner.labels.append(Label(name, box, False, bool(item.iscrowd)))
    if file.annotations and all(item.iscrowd for item in file.annotations):
        raise UserError(f"{path} holds only crowd boxes (iscrowd 1), which mark no single object")
    return list(found.values()), list(names.values())


def _one_file(first: str, second: str) -> bool:
    """Whether one path is the end of the other."""
    parts = (reversed(PurePosixPath(name.replace("\\", "/")).parts) for name in (first, second))
    return all(ours == theirs for ours, theirs in zip(*parts))


def _degrees(rotation: object) -> float:
    try:
        return float(str(rotation))
    except ValueError:
        return 0  # a user's own attribute of that name, such as "left"


def write_coco(
    path: Path, images: Sequence[tuple[str, tuple[int, int], Sequence[tuple[str, Sequence[float]]]]]
) -> None:
    """Each image is its file name, its size and its objects: a class and x0, y0, x1, y1."""
    names = sorted({name for _, _, objects in images for name, _ in objects})
    ids = {name: number for number, name in enumerate(names, 1)}
    entries, annotations = [], list[dict[str, object]]()
    for number, (file_name, (width, height), objects) in enumerate(images, 1):
        entries.append({"id": number, "file_name": file_name, "width": width, "height": height})
        for name, (x0, y0, x1, y1) in objects:
            box = [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": number, "category_id": ids[name]}
                | {"bbox": box, "area": round(box[2] * box[3], 1), "iscrowd": 0, "segmentation": []}
            )
    categories = [{"id": number, "name": name, "supercategory": ""} for name, number in ids.items()]
    content = {"images": entries, "annotations": annotations, "categories": categories}
    write_json(path, {"info": {}, "licenses": []} | content)
