"""VOC's matching of detections to objects, for the whole test set at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from detector.data.labelled import LabelledImage
from detector.evaluation.detections import DetectionTable
from detector.evaluation.protocols import Protocol

MIN_IOU = 0.5
CHUNK = 16_384  # detections at a time, so that their pairs stay in the processor's cache


@dataclass(frozen=True)
class Truth:
    """All test objects, sorted by image and then by label."""

    images: np.ndarray
    labels: np.ndarray  # a known class's index, or `unknown`
    boxes: np.ndarray
    ignored: np.ndarray  # difficult, or a crowd
    crowd: np.ndarray
    names: np.ndarray  # the real class, of unknown objects too
    unknown: int
    image_count: int

    @classmethod
    def of(cls, images: Sequence[LabelledImage], known: Sequence[str]) -> "Truth":
        index = {name: i for i, name in enumerate(known)}
        names = [name for image in images for name in image.names]
        labels = np.array([index.get(name, len(known)) for name in names], dtype=np.int64)
        owners = np.repeat(np.arange(len(images)), [len(image.names) for image in images])
        boxes = np.concatenate([np.zeros((0, 4)), *(image.boxes for image in images)])
        crowd = np.array([flag for image in images for flag in image.crowd], dtype=bool)
        difficult = np.array([flag for image in images for flag in image.difficult], dtype=bool)
        columns = (owners, labels, boxes, difficult | crowd, crowd, np.array(names, dtype=object))
        order = np.lexsort((labels, owners))
        a, b, c, d, e, f = (column[order] for column in columns)
        return cls(a, b, c, d, e, f, len(known), len(images))


@dataclass(frozen=True)
class Matches:
    """The detections that count, best score first, and what each one hit."""

    detections: DetectionTable
    rank: np.ndarray  # among its image's known boxes, or among its unknown ones
    target: np.ndarray  # the object of its label that it overlaps most, or -1
    true: np.ndarray
    false: np.ndarray  # neither true nor on an ignored object
    on_unknown: np.ndarray  # the unknown object that a known-class box covers, or -1


def match(detections: DetectionTable, truth: Truth, protocol: Protocol) -> Matches:
    is_unknown = detections.labels == truth.unknown
    cuts = np.where(is_unknown, protocol.unknown_cut, protocol.known_cut)
    order = np.flatnonzero(detections.scores >= cuts)
    order = order[np.argsort(-detections.scores[order], kind="stable")]
    rank = rank_within(2 * detections.images[order] + is_unknown[order])
    if protocol.cap:
        order, rank = order[rank < protocol.cap], rank[rank < protocol.cap]
    kept = detections[order]

    target = best_object(kept, kept.labels, truth)
    hits = np.flatnonzero(target >= 0)
    on_ignored, true = np.zeros((2, len(order)), dtype=bool)
    on_ignored[hits] = truth.ignored[target[hits]]
    true[hits[np.unique(target[hits], return_index=True)[1]]] = True  # the best box takes it
    true &= ~on_ignored
    on_unknown = best_object(kept, np.full_like(kept.labels, truth.unknown), truth)
    on_unknown[kept.labels == truth.unknown] = -1
    return Matches(kept, rank, target, true, ~true & ~on_ignored, on_unknown)


def pairs(
    detections: DetectionTable, labels: np.ndarray, truth: Truth
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In chunks, each detection's row beside each object of its image that has the given label."""
    stride = truth.unknown + 1
    sizes = np.bincount(truth.images * stride + truth.labels, minlength=truth.image_count * stride)
    starts = np.cumsum(sizes) - sizes
    groups = detections.images * stride + labels
    candidates = np.flatnonzero(sizes[groups])
    for begin in range(0, len(candidates), CHUNK):
        rows = candidates[begin : begin + CHUNK]
        counts = sizes[groups[rows]]
        objects = np.repeat(starts[groups[rows]] - np.cumsum(counts) + counts, counts)
        objects += np.arange(len(objects))
        yield np.repeat(rows, counts), objects


def best_object(detections: DetectionTable, labels: np.ndarray, truth: Truth) -> np.ndarray:
    """For each detection, the object with the given label that it overlaps most, or -1."""
    best = np.full(len(labels), -1)
    for rows, objects in pairs(detections, labels, truth):
        overlap = paired_iou(detections.boxes.take(rows, 0), truth.boxes.take(objects, 0))
        close = np.flatnonzero(overlap > MIN_IOU)
        close = close[np.lexsort((-overlap[close], rows[close]))]
        winners, first = np.unique(rows[close], return_index=True)
        best[winners] = objects[close[first]]
    return best


def paired_iou(a: np.ndarray, b: np.ndarray, crowd: np.ndarray | None = None) -> np.ndarray:
    """The IoU of boxes (..., 4) whose shapes broadcast. With a `crowd`, the share of `a` in it."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = np.moveaxis(a, -1, 0), np.moveaxis(b, -1, 0)
    width = np.maximum(np.minimum(ax1, bx1) - np.maximum(ax0, bx0), 0)
    shared = width * np.maximum(np.minimum(ay1, by1) - np.maximum(ay0, by0), 0)
    own = (ax1 - ax0) * (ay1 - ay0)
    union = own + (bx1 - bx0) * (by1 - by0) - shared
    if crowd is not None:
        union = np.where(crowd, own, union)
    return shared / np.maximum(union, 1e-12)


def grouped(keys: np.ndarray) -> np.ndarray:
    """The order that gathers equal keys and keeps their sequence. Small integers sort by radix."""
    return np.argsort(keys.astype(np.min_scalar_type(keys.max(initial=0))), kind="stable")


def rank_within(keys: np.ndarray) -> np.ndarray:
    sizes, rank = np.bincount(keys), np.empty(len(keys), dtype=np.int64)
    rank[grouped(keys)] = np.arange(len(keys)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return rank
