"""What an evaluation adds to the report: curves, confusions, mistakes and the concepts learned."""

from pathlib import Path
from typing import Any

import numpy as np

from detector.evaluation.metrics import WI_RECALL, Curve, curves
from detector.evaluation.model_pass import Evaluation, concept_aucs
from detector.evaluation.protocols import PROTOCOLS
from detector.evaluation.table import columns, remarks
from detector.inference.api import Detector
from detector.report.faults import Faults
from detector.report.gallery import write_gallery
from detector.report.judged_photos import judged_photo
from owod_common.parallel import threaded

MEANINGS = {
    "mAP previous": "Mean average precision of the classes from earlier tasks.",
    "mAP current": "Mean average precision of this task's classes.",
    "mAP both": "Mean average precision of all known classes. 100 is best.",
    "AP 0.5:0.95": "Known classes' AP over IoU 0.5 to 0.95, which rewards tight boxes.",
    "U-Recall": "The percentage of unknown objects that got an unknown box.",
    "U-Recall@10": "The same, with only the ten best unknown boxes of each photo.",
    "U-AP": "Average precision of the unknown boxes. Unlike U-Recall, false ones lower it.",
    "WI": "Wilderness impact: the share of known-class boxes that lie on unknown objects, "
    f"at a recall of {WI_RECALL}. 0 is best.",
    "A-OSE": "Absolute open-set error: how many known-class boxes lie on unknown objects. "
    "0 is best.",
    "shown precision": "The percentage of the known boxes shown by default that are right.",
    "shown recall": "The percentage of known objects that are shown with their class by default.",
    "shown U-precision": "The percentage of the unknown boxes shown by default that are on a "
    "labelled object of an unknown class.",
    "shown U-recall": "The percentage of unknown objects that are shown as unknown by default.",
    "protocol": "The rules of scoring.",
    "left out": "Test images that were trained on, and so are not scored.",
}


def write_assessment(
    path: Path, detector: Detector, evaluation: Evaluation, benchmark: str
) -> None:
    scored, vocabulary = evaluation.scored, detector.vocabulary
    faults = Faults(scored, vocabulary.classes, detector.display)
    photos = list(threaded(lambda n: judged_photo(detector, faults, n), faults.photos()))
    eleven_point = PROTOCOLS[scored.metrics.protocol].eleven_point
    assessment = {
        "metrics": [
            (name, value, MEANINGS.get(name, ""))
            for name, value in columns(scored.metrics).items()
            if value
        ],
        "curves": [
            (name, curve.average_precision(eleven_point=eleven_point), _polyline(curve))
            for name, curve in zip(faults.labels, curves(scored.matches, scored.truth))
            if curve.objects
        ],
        "display": detector.display,
        "classes": faults.by_class(),
        "mistakes": _mistakes(photos, faults),
        "learned": _learned(detector, evaluation),
    }
    settings = detector.engine.run.settings
    remark = (
        f"{settings.config.method}, {settings.config.recipe} recipe, "
        f"{'with shipped weights' if settings.config.assisted else 'strict'}, "
        f"vocabulary {vocabulary.version}. "
        f"The figures are over {len(scored.images)} test images; {len(photos)} are shown."
    )
    write_gallery(
        path,
        f"{benchmark}, task {settings.task}",
        photos,
        remarks=[remark, *remarks(scored.metrics)],
        assessment=assessment,
    )


def _polyline(curve: Curve) -> str:
    rows = np.unique(np.searchsorted(curve.recall, np.linspace(0, curve.recall.max(initial=0), 50)))
    rows = rows[rows < len(curve.true)]
    points = list(zip(curve.recall[rows], curve.precision[rows]))
    start = [(0, precision) for _, precision in points[:1]]  # or a single point would draw nothing
    return " ".join(f"{100 * r:.1f},{100 - 100 * p:.1f}" for r, p in start + points)


def _mistakes(photos: list[dict[str, Any]], faults: Faults) -> list[dict[str, Any]]:
    """The surest wrong boxes, each with its place on the page."""
    drawn = {
        box["row"]: {"name": photo["name"], "photo": number, "index": index, "box": box}
        for number, photo in enumerate(photos)
        for index, box in enumerate(photo["boxes"])
        if "row" in box
    }
    return [drawn[row] for row in faults.listed]


def _learned(detector: Detector, evaluation: Evaluation) -> list[tuple[float, str, str]]:
    vocabulary = detector.vocabulary
    sight = detector.engine.sight
    kinds = (
        {"seen": sight.concepts}
        if sight
        else {k: getattr(vocabulary, k) for k in ("discriminative", "shared")}
    )
    learned = [
        (auc, text, kind)
        for kind, concepts in kinds.items()
        for text, auc in concept_aucs(
            evaluation.sightings, kind, concepts, vocabulary.classes
        ).items()
        if not sight or text in detector.seen_concepts
    ]
    return sorted(learned, reverse=True)
