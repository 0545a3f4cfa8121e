"""COCO's measure by pycocotools itself, and detections in COCO's result format."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from detector.data.labelled import LabelledImage
from detector.evaluation.coco_source import CocoSource
from detector.evaluation.detections import DetectionTable
from owod_common.files import write_file
from owod_common.outputs import Outputs, replacing_file

COMMAND = "detector.evaluate"
# Where each figure lies in pycocotools' precisions: the IoU thresholds, and the range of sizes.
DETAILS = {
    "ap50": (0, 0),
    "ap75": (5, 0),
    "ap_small": (slice(None), 1),
    "ap_medium": (slice(None), 2),
    "ap_large": (slice(None), 3),
}


def reference_aps(
    table: DetectionTable,
    images: Sequence[LabelledImage],
    classes: Sequence[str],
    source: CocoSource,
) -> tuple[dict[str, float], dict[str, float | None]]:
    """AP 0.5:0.95 of each class that has an object, and the means named in `DETAILS`."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    ranks, index = source.image_ranks().tolist(), {name: i for i, name in enumerate(classes)}
    objects = [
        # pycocotools has no flag for a difficult object, but ignores an area outside every range.
        {"image_id": rank, "category_id": index[name], "bbox": [x0, y0, x1 - x0, y1 - y0]}
        | {"area": -1 if difficult else area, "iscrowd": int(crowd)}
        for image, rank, areas in zip(images, ranks, source.areas)
        for name, (x0, y0, x1, y1), area, difficult, crowd in zip(
            image.names, image.boxes.tolist(), areas, image.difficult, image.crowd
        )
        if name in index
    ]
    found = [
        record | {"area": record["bbox"][2] * record["bbox"][3]}
        for record in _results(table, ranks, range(len(classes)))
    ]

    def indexed(boxes: Sequence[dict[str, Any]]) -> COCO:
        coco = COCO()  # not loadRes, which fails on an empty list
        coco.dataset = {
            "images": [{"id": rank} for rank in ranks],
            "categories": [{"id": label} for label in index.values()],
            "annotations": [box | {"id": number} for number, box in enumerate(boxes, 1)],
        }
        coco.createIndex()
        return coco

    with redirect_stdout(io.StringIO()):
        evaluator = COCOeval(indexed(objects), indexed(found), "bbox")
        evaluator.params.maxDets = evaluator.params.maxDets[-1:]  # the others serve only recall
        evaluator.evaluate()
        evaluator.accumulate()
    precision = evaluator.eval["precision"][..., -1]  # (IoU, recall, class, size); -1 for none

    def mean(values: np.ndarray) -> float | None:
        return 100 * float(values[values >= 0].mean()) if (values >= 0).any() else None

    aps = {name: mean(precision[:, :, label, 0]) for name, label in index.items()}
    details = {key: mean(precision[..., size][iou]) for key, (iou, size) in DETAILS.items()}
    return {name: ap for name, ap in aps.items() if ap is not None}, details


def check_results_file(path: Path) -> None:
    Outputs.of_file(path, COMMAND).check([path.name])


def write_results(path: Path, table: DetectionTable, source: CocoSource) -> None:
    """COCO has no unknown category, so only the known classes' boxes are written."""
    records = _results(table, source.image_ids, source.category_ids)
    with replacing_file(path, COMMAND) as draft:
        write_file(draft, msgspec.json.encode(records))


def _results(
    table: DetectionTable, image_ids: Sequence[object], category_ids: Sequence[object]
) -> list[dict[str, Any]]:
    categories, boxes = (*category_ids, None), table.boxes.copy()
    boxes[:, 2:] -= boxes[:, :2]
    columns = (table.images, table.labels, boxes.round(9), table.scores)
    return [
        {
            "image_id": image_ids[image],
            "category_id": categories[label],
            "bbox": box,
            "score": score,
        }
        for image, label, box, score in zip(*(column.tolist() for column in columns))
        if categories[label] is not None
    ]
