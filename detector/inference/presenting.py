"""A result as a picture, as a notebook shows it, and as the records of a detections file."""

from collections import Counter
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from detector.data.views import read_view
from detector.inference.drawing import captions, data_uri, drawn
from owod_common.errors import UserError
from owod_common.files import write_json
from owod_common.outputs import replacing_file

if TYPE_CHECKING:
    from detector.inference.result import Result

NOTEBOOK_SIDE = 800
PICTURES = (".jpg", ".jpeg", ".png", ".webp")


def plot(result: "Result", side: int | None = None) -> Image.Image:
    """The upright image with its boxes drawn, reduced if it is longer than `side`."""
    assert result.photo is not None
    image = read_view(result.photo, side or max(result.size)).copy()
    if side:
        image.thumbnail((side, side))
    image.info = {}
    return drawn(image, result, image.width / result.size[0])


def save(result: "Result", path: str | Path) -> None:
    """Write the drawn image (.jpg, .png, .webp) or the detections (.json)."""
    path = Path(path)
    if (suffix := path.suffix.lower()) not in (*PICTURES, ".json"):
        raise UserError(f"{path}: a result is saved as {', '.join(PICTURES)} or .json")
    with replacing_file(path, "Result.save") as draft:
        if suffix == ".json":
            source = result.photo if isinstance(result.photo, Path) else None
            write_json(
                draft, records(result, (source or path).stem, source.name if source else None)
            )
        else:
            plot(result).save(draft, quality=90)


def records(result: "Result", image_id: str, file: str | None) -> list[dict[str, Any]]:
    names = {"image_id": image_id, "file": file}
    start = {key: text.encode(errors="replace").decode() for key, text in names.items() if text}
    found = []
    for row, box in enumerate(result):
        x0, y0, x1, y1 = box.xyxy
        record: dict[str, Any] = dict(start)
        if result.tracks is not None:
            record |= {"frame": result.frame, "time": result.time, "track": result.tracks[row]}
        record |= {
            "category": box.label,
            "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
            "score": round(box.score, 6),
            "evidence": box.evidence,
        }
        found.append(record)
    return found


def as_html(result: "Result") -> str:
    rows = "".join(
        f'<tr><th>{escape(caption)}</th><td style="text-align:left">'
        f"{escape(box.evidence.summary)}</td></tr>"
        for caption, box in zip(captions(result), result)
    )
    picture = data_uri(plot(result, NOTEBOOK_SIDE), NOTEBOOK_SIDE)
    return f'<img src="{picture}" alt="{escape(as_text(result))}"><table>{rows}</table>'


def as_text(result: "Result") -> str:
    counts = ", ".join(f"{n} {label}" for label, n in Counter(result.labels).items())
    frame = "" if result.frame is None else f"frame {result.frame}, "
    return f"<Result: {frame}{result.size[0]} × {result.size[1]}, {counts or 'no boxes'}>"
