"""AP 0.5:0.95 as pycocotools gives it, but quickly enough for every evaluation."""

from collections.abc import Sequence

import numpy as np

from detector.evaluation.detections import DetectionTable
from detector.evaluation.matching import Truth, grouped, paired_iou, pairs, rank_within

THRESHOLDS, RECALLS = np.linspace(0.5, 0.95, 10), np.linspace(0, 1, 101)
CAP = 100  # boxes of a class in an image


def quick_aps(
    table: DetectionTable, truth: Truth, classes: Sequence[str], image_ranks: np.ndarray
) -> dict[str, float]:
    """For each class that has an object. `image_ranks` orders detections of equal score."""
    order = np.flatnonzero(table.labels < truth.unknown)
    order = order[grouped(image_ranks[table.images[order]])]
    order = order[np.argsort(-table.scores[order], kind="stable")]
    order = order[grouped(table.labels[order])]
    order = order[rank_within(table.images[order] * truth.unknown + table.labels[order]) < CAP]
    found = table[order]  # class by class, each from its best score down
    rows, true, ignored = _match(found, truth)
    objects = np.bincount(truth.labels[~truth.ignored], minlength=truth.unknown)
    starts = np.searchsorted(found.labels, np.arange(truth.unknown + 1))
    aps = {}
    for label in np.flatnonzero(objects[: truth.unknown]).tolist():
        own = slice(*np.searchsorted(rows, starts[label : label + 2]))
        counted = (rows[own] - starts[label] + 1)[:, None] - ignored[own].cumsum(0)
        each = [_ap(at[hit], int(objects[label])) for at, hit in zip(counted.T, true[own].T)]
        aps[classes[label]] = 100 * float(np.mean(each))
    return aps


def _ap(places: np.ndarray, objects: int) -> float:
    """`places` are those of the true boxes in the ranking, counted from 1."""
    hits = np.arange(1, len(places) + 1)
    envelope = np.maximum.accumulate((hits / places)[::-1])[::-1]
    return float(np.append(envelope, 0)[np.searchsorted(hits / objects, RECALLS)].mean())


def _match(found: DetectionTable, truth: Truth) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The detections near an object, and at each threshold whether they are true or ignored.

    Unlike in VOC, a box takes the best object that is still free. So boxes take turns, but the
    n-th boxes of all images and classes can take theirs together.
    """
    rows, objects, overlap = _close_pairs(found, truth)
    near, owner = np.unique(rows, return_inverse=True)
    turn = rank_within(found.images[near] * truth.unknown + found.labels[near])[owner]
    order = np.lexsort((-objects, -overlap, truth.ignored[objects], owner, turn))
    true, ignored = np.zeros((2, len(near), len(THRESHOLDS)), dtype=bool)
    taken = np.zeros((len(truth.labels), len(THRESHOLDS)), dtype=bool)
    for now in np.split(order, np.cumsum(np.bincount(turn))[:-1]):  # each box's best pair first
        level, pair = np.nonzero(((overlap[now, None] >= THRESHOLDS) & ~taken[objects[now]]).T)
        box = owner[now[pair]]
        first = np.diff(level * len(near) + box, prepend=-1) != 0
        level, box, chosen = level[first], box[first], objects[now[pair[first]]]
        taken[chosen, level] = ~truth.crowd[chosen]
        true[box, level], ignored[box, level] = ~truth.ignored[chosen], truth.ignored[chosen]
    return near, true, ignored


def _close_pairs(found: DetectionTable, truth: Truth) -> tuple[np.ndarray, ...]:
    parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for rows, objects in pairs(found, found.labels, truth):
        boxes, crowd = found.boxes.take(rows, 0), truth.crowd[objects]
        overlap = paired_iou(boxes, truth.boxes.take(objects, 0), crowd)
        close = overlap >= THRESHOLDS[0]
        parts.append((rows[close], objects[close], overlap[close]))
    return tuple(map(np.concatenate, zip(*parts)))
