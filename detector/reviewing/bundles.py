"""A round's boxes as ZIPs that CVAT and Label Studio import."""

import json
import tempfile
import zipfile
from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote
from xml.sax.saxutils import quoteattr

from concepts.benchmark import UNKNOWN
from detector.data.formats.annotations import Box
from detector.data.formats.coco import write_coco
from detector.discovery.folder import Discovery
from detector.discovery.marks import NOT_AN_OBJECT
from detector.reviewing.board import Board
from detector.reviewing.pictures import Pictures

Photo = tuple[str, tuple[int, int], list[tuple[str, Box]]]


def labelled(board: Board, distance: float, smallest: int, pictures: Pictures) -> list[Photo]:
    """Groups get numbers that the names file does not use."""
    numbers, photos = count(board.given.last_group + 1), defaultdict(list)
    for pile in board.piles(distance, smallest):
        fixed = {"class": pile["name"], "junk": NOT_AN_OBJECT, "rest": UNKNOWN, "dropped": UNKNOWN}
        label = fixed.get(pile["kind"]) or f"group-{next(numbers):02}"
        for mark in board.chosen(pile["ids"]).values():
            if mark.photo in pictures.paths and not mark.dropped:
                photos[mark.photo, mark.size].append((label, mark.box))
    return [(*photo, objects) for photo, objects in sorted(photos.items())]


def for_cvat(photos: list[Photo], pictures: Pictures, target: IO[bytes]) -> None:
    """A COCO 1.0 data set, from which CVAT makes a task and its labels."""
    with tempfile.TemporaryDirectory() as place, zipfile.ZipFile(target, "w") as archive:
        write_coco(Path(place, "labels.json"), photos)
        archive.write(Path(place, "labels.json"), "annotations/instances_default.json")
        for name, *_ in photos:
            archive.writestr(f"images/default/{name}", pictures.path(name).read_bytes())


def for_label_studio(photos: list[Photo], discovery: Discovery, target: IO[bytes]) -> None:
    """Tasks that refer to the photos as local files, and the labelling set-up that they need."""

    def local(name: str) -> str:
        is_frame = discovery.photo(name).parent == discovery.frames
        top = discovery.frames.parent if is_frame else discovery.images
        return f"{top.name}/{name}"

    names = sorted({NOT_AN_OBJECT, *(name for *_, objects in photos for name, _ in objects)})
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in names)
    tasks = [
        {
            "data": {"image": "/data/local-files/?d=" + quote(local(name))},
            "annotations": [{"result": [_region(*own, size) for own in objects]}],
        }
        for name, size, objects in photos
    ]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("tasks.json", json.dumps(tasks))
        archive.writestr(
            "label-config.xml",
            '<View>\n  <Image name="image" value="$image"/>\n'
            f'  <RectangleLabels name="label" toName="image">\n{labels}  </RectangleLabels>\n'
            "</View>\n",
        )


def _region(name: str, box: Box, size: tuple[int, int]) -> dict[str, Any]:
    x0, y0, x1, y1 = (100 * value / side for value, side in zip(box, size * 2))
    value = {"x": x0, "y": y0, "width": x1 - x0, "height": y1 - y0, "rotation": 0}
    return {
        "type": "rectanglelabels",
        "from_name": "label",
        "to_name": "image",
        "original_width": size[0],
        "original_height": size[1],
        "value": value | {"rectanglelabels": [name]},
    }
