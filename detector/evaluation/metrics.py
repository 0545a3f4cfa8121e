"""Known mAP, unknown recall and AP, wilderness impact and the absolute open-set error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from detector.evaluation.matching import Matches, Truth, grouped
from detector.evaluation.protocols import Protocol

WI_RECALL = 0.8


class Metrics(Struct, frozen=True):
    """APs and recalls run from 0 to 100. None stands where the test set has no such object."""

    map_known: float | None
    map_previous: float | None
    map_current: float | None
    u_recall: float | None
    u_recall_10: float | None
    u_ap: float | None
    wi: float
    a_ose: int
    ap: dict[str, float]
    protocol: str
    map_coco: float | None = None  # AP 0.5:0.95 of the known classes, under every protocol
    ap50: float | None = None  # this and the next four under the coco protocol alone
    ap75: float | None = None
    ap_small: float | None = None
    ap_medium: float | None = None
    ap_large: float | None = None
    # Of the boxes that predict shows at the run's thresholds; a file of detections has none.
    shown_known_precision: float | None = None
    shown_known_recall: float | None = None
    shown_unknown_precision: float | None = None
    shown_unknown_recall: float | None = None
    shown_unknown_boxes: int | None = None
    shown_unknown_on_known: float | None = None  # the share of them on an object of a known class
    shown_unknown_huge: float | None = None  # on no object, and over half of the photo
    calibration_error: float | None = None  # from 0 to 1
    left_out: int = 0  # test images that were trained on, and so are not scored
    unrecorded_tasks: tuple[int, ...] = ()  # whose training images are not known for certain


@dataclass(frozen=True)
class Curve:
    """Running totals down one label's ranking."""

    objects: int
    true: np.ndarray
    false: np.ndarray
    open_set: np.ndarray

    @property
    def recall(self) -> np.ndarray:
        return self.true / max(self.objects, 1)

    @property
    def precision(self) -> np.ndarray:
        return self.true / np.maximum(self.true + self.false, 1)

    def average_precision(self, *, eleven_point: bool = False) -> float:
        envelope = np.maximum.accumulate(self.precision[::-1])[::-1]
        if eleven_point:
            ranks = np.searchsorted(self.recall, np.arange(0, 1.1, 0.1))
            return 100 * float(np.append(envelope, 0)[ranks].mean())
        return 100 * float((np.diff(self.recall, prepend=0) * envelope).sum())


def curves(matches: Matches, truth: Truth) -> list[Curve]:
    """One for each known class, then one for the unknown objects."""
    labels, count = matches.detections.labels, truth.unknown + 1
    objects = np.bincount(truth.labels[~truth.ignored], minlength=count)
    groups = np.split(grouped(labels), np.cumsum(np.bincount(labels, minlength=count))[:-1])
    events = (matches.true, matches.false, matches.on_unknown >= 0)
    return [Curve(int(n), *(e[rows].cumsum() for e in events)) for n, rows in zip(objects, groups)]


def wilderness_impact(known: Sequence[Curve]) -> float:
    """Open-set errors per known-class detection, each class cut where its recall is nearest 0.8."""
    errors = total = 0
    for curve in known:
        if len(curve.true) and curve.objects:
            cut = np.abs(curve.recall - WI_RECALL).argmin()
            errors += curve.open_set[cut]
            total += curve.true[cut] + curve.false[cut]
    return float(errors / total) if total else 0.0


def mean_ap(ap: dict[str, float], names: Sequence[str]) -> float | None:
    values = [ap[name] for name in names if name in ap]
    return float(np.mean(values)) if values else None


def known_aps(ap: dict[str, float], classes: Sequence[str], previous: int) -> dict[str, Any]:
    """The fields of `Metrics` that follow from each class's AP."""
    return {
        "map_known": mean_ap(ap, classes),
        "map_previous": mean_ap(ap, classes[:previous]),
        "map_current": mean_ap(ap, classes[previous:]),
        "ap": ap,
    }


def summarise(
    matches: Matches, truth: Truth, classes: Sequence[str], previous: int, protocol: Protocol
) -> Metrics:
    """`previous` is how many of `classes` earlier tasks brought."""
    *known, unknown = curves(matches, truth)
    ap = {
        name: curve.average_precision(eleven_point=protocol.eleven_point)
        for name, curve in zip(classes, known)
        if curve.objects
    }
    found = matches.rank[matches.true & (matches.detections.labels == truth.unknown)]
    there = unknown.objects
    return Metrics(
        **known_aps(ap, classes, previous),
        u_recall=100 * len(found) / there if there else None,
        u_recall_10=100 * int((found < 10).sum()) / there if there else None,
        u_ap=unknown.average_precision(eleven_point=protocol.eleven_point) if there else None,
        wi=wilderness_impact(known),
        a_ose=int((matches.on_unknown >= 0).sum()),
        protocol=protocol.name,
    )
