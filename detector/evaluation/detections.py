"""Detections as columns, and the JSON file that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from concepts.benchmark import UNKNOWN, Benchmark
from owod_common.errors import UserError, suggestion
from owod_common.files import read_json, write_file

MAX_MEGABYTES = 2000


class Record(Struct, gc=False):
    image_id: str
    category: str
    bbox: tuple[float, float, float, float]  # x, y, width, height
    score: float


@dataclass(frozen=True)
class DetectionTable:
    images: np.ndarray  # (n,) position in the test set
    labels: np.ndarray  # (n,) a known class's index, or their count for unknown
    boxes: np.ndarray  # (n, 4) x0, y0, x1, y1
    scores: np.ndarray  # (n,)

    def __getitem__(self, rows: np.ndarray) -> "DetectionTable":
        return DetectionTable(*(column[rows] for column in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["DetectionTable"]) -> "DetectionTable":
        none = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros(0))
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in (none, *parts)))))


def read_detections(
    path: Path, image_ids: Sequence[str], benchmark: Benchmark, task: int
) -> DetectionTable:
    records = read_json(path, list[Record], MAX_MEGABYTES)
    images = {name: index for index, name in enumerate(image_ids)}
    labels = {name: index for index, name in enumerate((*benchmark.known(task), UNKNOWN))}
    labels |= {alias: labels[name] for alias, name in benchmark.aliases.items() if name in labels}
    for name in {record.category for record in records} - labels.keys():
        raise UserError(
            f"{path}: {name!r} is neither 'unknown' nor a class of tasks 1 to {task}"
            + suggestion(name, labels)
        )
    for name in {record.image_id for record in records} - images.keys():
        raise UserError(f"{path}: {name!r} is not the id of a test image, such as {image_ids[0]!r}")
    boxes = np.array([record.bbox for record in records], dtype=np.float64).reshape(-1, 4)
    scores = np.array([record.score for record in records], dtype=np.float64)
    if not np.isfinite(scores).all() or not np.isfinite(boxes).all() or (boxes[:, 2:] < 0).any():
        raise UserError(f"{path}: a box has a negative size, or a number that is not finite")
    boxes[:, 2:] += boxes[:, :2]
    return DetectionTable(
        np.array([images[record.image_id] for record in records], dtype=np.int64),
        np.array([labels[record.category] for record in records], dtype=np.int64),
        boxes,
        scores,
    )


def write_detections(
    path: Path, table: DetectionTable, image_ids: Sequence[str], classes: Sequence[str]
) -> None:
    names, boxes = (*classes, UNKNOWN), table.boxes.copy()
    boxes[:, 2:] -= boxes[:, :2]
    columns = (table.images, table.labels, boxes.round(2), table.scores)
    rows = zip(*(column.tolist() for column in columns))
    records = [
        Record(image_ids[image], names[label], box, score) for image, label, box, score in rows
    ]
    write_file(path, msgspec.json.encode(records))
