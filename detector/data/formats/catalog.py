"""A data set that is registered in Detectron2's DatasetCatalog."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detector.data.formats.annotations import Annotation, Box, Label, around_centre
from detector.data.images import read_frame
from owod_common.errors import UserError, suggestion

PREFIX = "detectron2:"


def read_catalog(name: str, images: Path) -> tuple[list[Annotation], list[str]]:
    """The annotations and the class names. Relative file names start at `images`."""
    from detectron2.data import DatasetCatalog, MetadataCatalog

    if name not in DatasetCatalog:
        raise UserError(
            f"{name!r} is not in Detectron2's DatasetCatalog{suggestion(name, DatasetCatalog)}; "
            "register it in this process before the benchmark is read"
        )
    try:
        records = DatasetCatalog.get(name)  # some loaders only now fill in the metadata
    except OSError as error:
        raise UserError(f"{PREFIX}{name} cannot be loaded: {error}") from None
    classes = list(map(str, MetadataCatalog.get(name).get("thing_classes") or ()))
    if not classes:
        raise UserError(f"{PREFIX}{name} has no class names; set thing_classes in MetadataCatalog")
    annotations = []
    for number, record in enumerate(records):
        try:
            annotations.append(_annotation(record, classes, images))
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UserError(f"{PREFIX}{name}, record {number}: {cause}") from None
    return annotations, classes


def _annotation(record: dict[str, Any], classes: Sequence[str], images: Path) -> Annotation:
    image = Path(os.path.abspath(images / record["file_name"]))
    stated = record.get("width") and record.get("height")
    annotation = Annotation(image, size=(record["width"], record["height"]) if stated else None)
    for item in record.get("annotations") or ():
        if not 0 <= (index := int(item["category_id"])) < len(classes):
            raise ValueError(f"category_id {index} is not one of the {len(classes)} thing_classes")
        flags = (bool(int(item.get(key) or 0)) for key in ("difficult", "iscrowd"))
        annotation.labels.append(Label(classes[index], _box(item, annotation), *flags))
    return annotation


def _box(item: dict[str, Any], owner: Annotation) -> Box:
    """BoxMode.convert refuses the relative modes."""
    from detectron2.structures import BoxMode

    mode, values = BoxMode(item["bbox_mode"]), [float(value) for value in item["bbox"]]
    if len(values) != (5 if mode == BoxMode.XYWHA_ABS else 4):
        raise ValueError(f"{values} is no box in {mode.name}")
    if mode == BoxMode.XYWHA_ABS:
        return around_centre(*values)
    if mode in (BoxMode.XYXY_REL, BoxMode.XYWH_REL):
        if not owner.size:
            frame = read_frame(owner.image)
            owner.size = frame.width, frame.height
        values = [value * side for value, side in zip(values, owner.size * 2)]
    x, y, a, b = values
    return (x, y, a, b) if mode in (BoxMode.XYXY_ABS, BoxMode.XYXY_REL) else (x, y, x + a, y + b)
