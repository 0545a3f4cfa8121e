"""Predicting on photos: detections with evidence, drawn images and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any

import msgspec

from concepts.benchmark import UNKNOWN
from detector.data.images import read_image
from detector.data.own_results import DRAWN, PREDICT
from detector.inference.api import Detector
from detector.inference.result import Box
from detector.report.drawing import drawn, jpeg
from detector.report.gallery import PHOTOS_PER_FILE, photo_entry, write_gallery
from detector.runs.folder import REPORT
from detector.workflows.given_boxes import Given
from detector.workflows.photos import public_names
from owod_common.command import note, progress
from owod_common.errors import UserError
from owod_common.files import write_file
from owod_common.outputs import Outputs
from owod_common.parallel import threaded

DETECTIONS = "detections.json"
DRAWN_SIDE = 1000  # a large JPEG is drawn at a fraction of its size, at least this long


@dataclass
class Outcome:
    detections: Path
    report: Path
    images: int = 0
    known: int = 0
    unknown: int = 0
    failed: list[str] = field(default_factory=list)


def predict(
    detector: Detector,
    paths: Sequence[Path],
    out: Path,
    given: Mapping[Path, list[Given]] | None = None,
) -> Outcome:
    """Unreadable images are reported and skipped. Memory holds one part of the report.

    With `given`, exactly those boxes are explained, in their order.
    """
    outcome, names = Outcome(out / DETECTIONS, out / REPORT), _drawn_names(paths)
    parts = [REPORT, *(f"report-{n + 1}.html" for n in range(1, -(-len(paths) // PHOTOS_PER_FILE)))]
    files = [DETECTIONS, *parts, *(f"{DRAWN}/{name}" for name in names.values())]
    with Outputs(out, PREDICT).replacing(files) as draft:
        _write(detector, names, parts, draft, outcome, given)
    return outcome


def _write(
    detector: Detector,
    names: dict[Path, str],
    parts: list[str],
    out: Path,
    outcome: Outcome,
    given: Mapping[Path, list[Given]] | None,
) -> None:
    paths = list(names)
    public = public_names(paths)

    def look(path: Path) -> tuple[list[dict[str, Any]], dict[str, Any]] | str:
        try:
            image = read_image(path, DRAWN_SIDE)
        except UserError as error:
            note(f"Skipped: {error}")
            # Less the path, and less the decoder's own words, which repeat it.
            cause = str(error).partition(str(path))[2].partition(" (")[0]
            return public[path] + (cause or " cannot be read")
        try:
            result = detector(path, [box.corners for box in given[path]] if given else None)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        records = [_record(path, public[path], box) for box in result]
        for record, box in zip(records, given[path] if given else ()):
            record |= {"image_id": box.image_id, "bbox": box.bbox, "given": box.category}
        picture = drawn(image, result, image.width / result.size[0])
        write_file(out / DRAWN / names[path], jpeg(picture), durable=False)
        return records, photo_entry(path.name, image, result)

    seen = iter(progress(threaded(look, paths), "predicting", total=len(paths)))
    with (out / DETECTIONS).open("wb") as file:
        file.write(b"[")
        for part in parts:
            photos, skipped = [], []
            for found in islice(seen, PHOTOS_PER_FILE):
                if isinstance(found, str):
                    skipped.append(f"Skipped: {found}")
                    outcome.failed.append(found)
                    continue
                photos.append(found[1])
                for record in found[0]:
                    file.write(b",\n" if outcome.known + outcome.unknown else b"\n")
                    file.write(msgspec.json.encode(record))
                    outcome.unknown += record["category"] == UNKNOWN
                    outcome.known += record["category"] != UNKNOWN
            if len(outcome.failed) == len(paths):
                raise UserError(f"no image could be read: {outcome.failed[0]}")
            outcome.images += len(photos)
            write_gallery(
                out / part, "Detections", photos, remarks=skipped, links=parts * (len(parts) > 1)
            )
        file.write(b"\n]\n")


def _record(path: Path, name: str, box: Box) -> dict[str, Any]:
    x0, y0, x1, y1 = box.xyxy
    return {
        "image_id": path.stem.encode(errors="replace").decode(),
        "file": name,
        "category": box.label,
        "bbox": [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)],
        "score": round(box.score, 6),
        "evidence": box.evidence,
    }


def _drawn_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Photos in different folders may have one name."""
    names, taken = {}, set()
    for path in paths:
        options = (f"{path.stem}.jpg" if n == 1 else f"{path.stem}-{n}.jpg" for n in count(1))
        names[path] = next(name for name in options if name.casefold() not in taken)
        taken.add(names[path].casefold())
    return names
