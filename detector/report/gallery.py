"""The report's page: photos, their boxes and each box's evidence, in one file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from PIL import Image

from detector.inference.api import Result
from detector.report.drawing import data_uri
from owod_common.pages import write_page

PHOTO_SIDE = 512
PHOTOS_PER_FILE = 1000


def photo_entry(name: str, image: Image.Image, result: Result) -> dict[str, Any]:
    boxes = [
        {
            "box": [round(100 * value / side, 2) for value, side in zip(box.xyxy, result.size * 2)],
            "label": box.label,
            "score": round(box.score, 3),
            "evidence": msgspec.to_builtins(box.evidence),
        }
        for box in result
    ]
    return {"name": name, "size": result.size, "image": data_uri(image, PHOTO_SIDE), "boxes": boxes}


def write_gallery(
    path: Path,
    title: str,
    photos: Sequence[dict[str, Any]],
    *,
    remarks: Sequence[str] = (),
    links: Sequence[str] = (),
    assessment: dict[str, Any] | None = None,
) -> None:
    template = Path(__file__).with_name("report.html")
    write_page(
        template,
        path,
        title=title,
        photos=photos,
        remarks=remarks,
        links=links,
        assessment=assessment,
    )
