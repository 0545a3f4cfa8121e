"""The report's page: photos, their boxes and each box's evidence, in one file."""

import base64
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from detector.inference.colours import box_colour
from detector.inference.drawing import data_uri
from detector.inference.explanation import Explanation
from detector.inference.result import Result
from owod_common.pages import write_page

PHOTO_SIDE = 512
PHOTOS_PER_FILE = 1000
FAINT = 0.1  # the page leaves out less likely parts, and smaller shares


def photo_entry(name: str, image: Image.Image, result: Result) -> dict[str, Any]:
    boxes = [box_entry(result, index) for index in range(len(result))]
    return {"name": name, "size": result.size, "image": data_uri(image, PHOTO_SIDE), "boxes": boxes}


def box_entry(result: Result, index: int) -> dict[str, Any]:
    box = result[index]
    return {
        "box": in_percent(box.xyxy, result.size),
        "label": box.label,
        "colour": box_colour(result, index),
        "score": round(box.score, 3),
        "evidence": _abridged(box.evidence),
        "glow": {text: _glow(result.concept_map(index, text)) for text in box.evidence.seen},
    }


def in_percent(corners: Iterable[float], size: tuple[int, int]) -> list[float]:
    return [round(100 * float(value) / side, 2) for value, side in zip(corners, size * 2)]


def _abridged(evidence: Explanation) -> dict[str, Any]:
    parts = {text: part for text, part in evidence.parts.items() if part.p >= FAINT}
    shares = {
        text: round(share, 2) for text, share in evidence.shares.items() if abs(share) >= FAINT
    }
    return dict(msgspec.to_builtins(msgspec.structs.replace(evidence, parts=parts, shares=shares)))


def _glow(strength: np.ndarray) -> dict[str, Any]:
    """The smallest window of a concept's map that holds all its bright patches, a byte each."""
    relative = strength / strength.max()  # the panel says how sure it is; this only says where
    levels = (255 * relative * (relative >= 1 / 3)).astype(np.uint8)
    rows, columns = levels.nonzero()
    top, left, bottom, right = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    return {
        "grid": strength.shape[::-1],
        "window": [int(edge) for edge in (left, top, right, bottom)],
        "levels": base64.b64encode(levels[top:bottom, left:right].tobytes()).decode(),
    }


def write_gallery(
    path: Path,
    title: str,
    photos: Sequence[dict[str, Any]],
    *,
    remarks: Sequence[str] = (),
    videos: Sequence[object] = (),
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
        videos=videos,
        links=links,
        assessment=assessment,
    )
