"""How right the boxes are that `predict` shows, and how honest their scores."""

from typing import Any

import numpy as np

from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import MIN_IOU, Matches, Truth, match, paired_iou
from detector.evaluation.protocols import Protocol

EVERY_BOX = Protocol("shown", known_cut=0, cap=None)
HUGE = 0.5  # of the photo's area
BINS = 10


def shown_figures(table: DetectionTable, truth: Truth, areas: np.ndarray) -> dict[str, Any]:
    """The `shown_` fields of `Metrics`. `areas` are the images'."""
    matches, figures = match(table, truth, EVERY_BOX), {}
    found = matches.detections
    for name, unknown in (("known", False), ("unknown", True)):
        rows = (found.labels == truth.unknown) == unknown
        objects = ((truth.labels == truth.unknown) == unknown) & ~truth.ignored
        right = int(matches.true[rows].sum())
        figures[f"{name}_precision"] = _percent(right, right + int(matches.false[rows].sum()))
        figures[f"{name}_recall"] = _percent(right, int(objects.sum()))

    rows = np.flatnonzero((found.labels == truth.unknown) & matches.false)
    on_known, huge, count = 0, 0, int((found.labels == truth.unknown).sum())
    for image, box in zip(found.images[rows], found.boxes[rows]):
        own = slice(*np.searchsorted(truth.images, [image, image + 1]))
        under = truth.labels[own][paired_iou(box, truth.boxes[own]) > MIN_IOU]
        on_known += bool((under < truth.unknown).any())
        huge += not len(under) and bool((box[2:] - box[:2]).prod() >= HUGE * areas[image])
    figures |= {
        "unknown_on_known": _percent(on_known, count),
        "unknown_huge": _percent(huge, count),
    }
    return {f"shown_{name}": value for name, value in figures.items()} | {
        "shown_unknown_boxes": count,
        "calibration_error": calibration_error(matches, truth),
    }


def calibration_error(matches: Matches, truth: Truth) -> float | None:
    """The mean gap between a known box's score and how often boxes of such scores are right."""
    counted = (matches.detections.labels < truth.unknown) & (matches.true | matches.false)
    scores = matches.detections.scores[counted]
    bins = (scores * BINS).astype(int).clip(0, BINS - 1)
    gaps = np.bincount(bins, matches.true[counted] - scores)
    return float(np.abs(gaps).sum() / len(scores)) if len(scores) else None


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
