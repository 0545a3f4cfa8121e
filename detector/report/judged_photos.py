"""A test photo for the report: the boxes as they were scored, and the true ones beside them."""

from typing import Any

import numpy as np
import torch

from detector.data.images import read_image
from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import paired_iou
from detector.evaluation.protocols import PROTOCOLS
from detector.inference.api import Detector
from detector.inference.colours import TRUE_COLOUR
from detector.inference.reader import read
from detector.inference.result import Result
from detector.inference.selection import Selected
from detector.report.faults import Faults
from detector.report.gallery import PHOTO_SIDE, in_percent, photo_entry

SAME_IOU = 0.9


def judged_photo(detector: Detector, faults: Faults, number: int) -> dict[str, Any]:
    """A wrong box has its `row` of the matches, and it and a missed object have a `fault`."""
    image, truth = faults.scored.images[number], faults.scored.truth
    rows, result = _explained(detector, faults, number)
    entry = photo_entry(image.path.name, read_image(image.path, PHOTO_SIDE), result)
    for box, row, wrong in zip(entry["boxes"], rows.tolist(), np.isin(rows, faults.wrong)):
        if wrong:
            box |= {"row": row, "fault": faults.why_wrong(row)}
    for index in np.flatnonzero(truth.images == number).tolist():
        corners = in_percent(truth.boxes[index], result.size)
        box = {"box": corners, "label": truth.names[index], "colour": TRUE_COLOUR}
        if truth.ignored[index]:
            box["ignored"] = True
        elif faults.missed[index]:
            box["fault"] = faults.why_missed(index)
        entry["boxes"].append(box)
    return entry


def _explained(detector: Detector, faults: Faults, number: int) -> tuple[np.ndarray, Result]:
    """What `predict` would show, and every other box that the page counts or lists.

    The evaluation keeps no evidence, so the same boxes are detected again.
    """
    scored, engine, display = faults.scored, detector.engine, detector.display
    image, protocol = scored.images[number], PROTOCOLS[scored.metrics.protocol]
    scene = engine.look(image.path)
    found = engine.select(scene.candidates, protocol.known_cut, protocol.cap)
    shown = engine.shown(scene.candidates, display)
    table = scored.matches.detections
    rows = np.flatnonzero(table.images == number)
    displayed = _likeness(table[rows], shown, scored.truth.unknown).max(1, initial=0) > SAME_IOU
    rows = rows[displayed | np.isin(rows, faults.wrong) | np.isin(rows, faults.covering)]
    twins = [own.argmax() for own in _likeness(table[rows], found, scored.truth.unknown)]
    found = found[torch.tensor(twins, dtype=torch.int64)]
    return rows, Result(detector, read(engine, scene, found))


def _likeness(table: DetectionTable, found: Selected, unknown: int) -> np.ndarray:
    """(table, found): the IoU of two boxes, or -1 where their labels differ."""
    same = table.labels[:, None] == found.labels.cpu().numpy() % (unknown + 1)
    return np.where(same, paired_iou(table.boxes[:, None], found.boxes.cpu().numpy()[None]), -1)
