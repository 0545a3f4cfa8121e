"""COCO labels: one JSON file. Classes go by name, and annotation ids are not read."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from detector.data.formats.annotations import Annotation, ImageFolder, Label
from owod_common.errors import UserError
from owod_common.files import read_json, write_json

MAX_MEGABYTES = 2000
Id = int | str


class _Image(Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False


class _Category(Struct):
    id: Id
    name: str | int


class _File(Struct):
    images: list[_Image]
    annotations: list[_Object]
    categories: list[_Category]


def read_coco(path: Path, images: ImageFolder) -> list[Annotation]:
    file = read_json(path, _File, MAX_MEGABYTES)
    names: dict[str, str] = {}
    for category in file.categories:
        if names.setdefault(str(category.id), str(category.name)) != str(category.name):
            raise UserError(f"{path}: two categories have the id {category.id}")
    found: dict[str, Annotation] = {}
    for image in file.images:
        size = (image.width, image.height) if image.width and image.height else None
        annotation = Annotation(images.find(image.file_name), size=size)
        if found.setdefault(str(image.id), annotation).image != annotation.image:
            raise UserError(f"{path}: two images have the id {image.id}")
    for item in file.annotations:
        owner, name = found.get(str(item.image_id)), names.get(str(item.category_id))
        if owner is None or name is None:
            what = f"image {item.image_id}" if owner is None else f"category {item.category_id}"
            raise UserError(f"{path}: a box refers to {what}, which the file does not list")
        x, y, width, height = item.bbox
        owner.labels.append(Label(name, (x, y, x + width, y + height), False, bool(item.iscrowd)))
    if file.annotations and all(item.iscrowd for item in file.annotations):
        raise UserError(f"{path} holds only crowd boxes (iscrowd 1), which mark no single object")
    return list(found.values())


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
